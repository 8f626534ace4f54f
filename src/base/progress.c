#include "base/progress.h"

#include "base/clock.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.2

struct progress {
    const char *label;
    _Atomic uint64_t total;
    _Atomic uint64_t done;
    sem_t finished;
    pthread_t painter;
};

static void draw(const struct progress *progress, double elapsed)
{
    static const char full[] = "####################";
    const int width = sizeof full - 1;
    const double done = (double)progress->done;
    const double total = (double)progress->total;
    const double part = done < total ? done / total : total > 0;

    char line[160];
    snprintf(line, sizeof line, "%s [%-*.*s] %3.0f%%  %.0f of %.0f MB  %.0f MB/s", progress->label,
             width, (int)(part * width), full, 100 * part, done / 1e6, total / 1e6,
             done / 1e6 / elapsed);

    /* Cut the line to the window, because a carriage return cannot erase a wrapped line. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, line);
}

static void *paint(void *context)
{
    struct progress *progress = context;
    const double began = clock_now();
    for (bool has_drawn = false;; has_drawn = true) {
        const struct timespec next = clock_timespec(clock_now() + REDRAW_SECONDS);
        if (sem_clockwait(&progress->finished, CLOCK_MONOTONIC, &next) == 0) {
            fputs(has_drawn ? "\r\033[K" : "", stderr);
            return NULL;
        }
        draw(progress, clock_now() - began);
    }
}

static void finish(void *context)
{
    struct progress *progress = context;
    sem_post(&progress->finished);
    pthread_join(progress->painter, NULL);
}

struct progress *progress_start(struct scope *scope, const char *label)
{
    if (!isatty(STDERR_FILENO))
        return NULL;
    struct progress *progress = SCOPE_NEW(scope, struct progress);
    progress->label = label;
    sem_init(&progress->finished, 0, 0);
    if (pthread_create(&progress->painter, NULL, paint, progress) != 0)
        return NULL;
    return scope_adopt(scope, progress, finish);
}

void progress_expect(struct progress *progress, uint64_t bytes)
{
    if (progress)
        progress->total += bytes;
}

void progress_advance(struct progress *progress, uint64_t bytes)
{
    if (progress)
        progress->done += bytes;
}
