/* Time for deadlines and durations. */
#pragma once

#include <time.h>

/* Seconds on a clock that never jumps. */
double clock_now(void);

/* A reading of clock_now, as pthread_cond_clockwait takes it with CLOCK_MONOTONIC. */
struct timespec clock_timespec(double seconds);

/* Returns early if a signal is handled. */
void clock_sleep(double seconds);

struct timestamp {
    char text[32];
};

/* A time of day in RFC 3339's form, in UTC, to the millisecond. */
struct timestamp clock_timestamp(struct timespec time);
