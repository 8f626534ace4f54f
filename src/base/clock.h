/* Time for deadlines and durations. */
#pragma once

#include <stdbool.h>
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

/* Formats a calendar time as RFC 3339, in UTC, to the millisecond. */
struct timestamp clock_timestamp(struct timespec time);

/* Reads a time in UTC as the service shows it, such as 2027-01-02T10:00:00.125Z. */
bool clock_parse(const char *text, struct timespec *time);
