#include "base/clock.h"

#include <stdio.h>

double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct timespec clock_timespec(double seconds)
{
    const time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

void clock_sleep(double seconds)
{
    const struct timespec duration = clock_timespec(seconds);
    nanosleep(&duration, NULL);
}

struct timestamp clock_timestamp(struct timespec time)
{
    struct timestamp stamp;
    struct tm parts;
    const size_t size =
        strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    snprintf(stamp.text + size, sizeof stamp.text - size, ".%03ldZ", time.tv_nsec / 1000000);
    return stamp;
}
