/* Threads, and monitors: a mutex paired with one condition variable. */
#pragma once

#include "base/clock.h"
#include "base/common.h"

#include <pthread.h>
#include <stdlib.h>

struct monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

#define MONITOR_INIT ((struct monitor){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER})

static inline void monitor_enter(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

static inline void monitor_leave(struct monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

static inline void monitor_signal(struct monitor *monitor)
{
    pthread_cond_signal(&monitor->changed);
}

static inline void monitor_wait(struct monitor *monitor)
{
    pthread_cond_wait(&monitor->changed, &monitor->lock);
}

/* `deadline` is a reading of clock_now. */
static inline void monitor_wait_until(struct monitor *monitor, double deadline)
{
    const struct timespec until = clock_timespec(deadline);
    pthread_cond_clockwait(&monitor->changed, &monitor->lock, CLOCK_MONOTONIC, &until);
}

/* Sets a flag that the monitor guards, and wakes every waiter. Call it without the lock. */
static inline void monitor_set(struct monitor *monitor, bool *flag)
{
    monitor_enter(monitor);
    *flag = true;
    pthread_cond_broadcast(&monitor->changed);
    monitor_leave(monitor);
}

/* Aborts on failure, as allocation does: a server starts only a few threads. */
static inline pthread_t thread_start(void *(*run)(void *), void *context)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, context) != 0)
        abort();
    return thread;
}
