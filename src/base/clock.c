#include "base/clock.h"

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

/* Successive times in a log or a list often fall in the same second. So each thread keeps its last
 * text, and rewrites only the milliseconds. */
struct timestamp clock_timestamp(struct timespec time)
{
    static _Thread_local time_t second;
    static _Thread_local struct timestamp last;
    static _Thread_local size_t size;
    if (!size || second != time.tv_sec) {
        struct tm parts;
        second = time.tv_sec;
        size = strftime(last.text, sizeof last.text, "%FT%T.000Z", gmtime_r(&second, &parts));
    }
    for (long rest = time.tv_nsec / 1000000, place = 2; size && place <= 4; rest /= 10, place++)
        last.text[size - (size_t)place] = (char)('0' + rest % 10);
    return last;
}

bool clock_parse(const char *text, struct timespec *time)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%FT%T", &parts);
    if (!rest)
        return false;
    *time = (struct timespec){.tv_sec = timegm(&parts)};
    if (*rest == '.')
        for (long unit = 100000000; *++rest >= '0' && *rest <= '9'; unit /= 10)
            time->tv_nsec += (*rest - '0') * unit;
    return rest[0] == 'Z' && !rest[1];
}
