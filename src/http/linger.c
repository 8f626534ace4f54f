#include "http/linger.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_SOCKETS = 256,
    READS_PER_TURN = 64
};
static const double patience = 5;
static const double turn = 0.002;

struct lingerer {
    struct monitor monitor;
    pthread_t thread;
    bool is_stopping;
    size_t count;
    struct {
        int fd;
        double deadline;
    } sockets[MAX_SOCKETS];
};

/* Returns whether more may come. */
static bool discard_input(int fd)
{
    char input[64 * KIB];
    ssize_t size = 1;
    for (int i = 0; i < READS_PER_TURN && size > 0; i++)
        size = recv(fd, input, sizeof input, MSG_DONTWAIT);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void *run(void *context)
{
    struct lingerer *linger = context;
    monitor_enter(&linger->monitor);
    while (!linger->is_stopping || linger->count) {
        monitor_wait_until(&linger->monitor, clock_now() + (linger->count ? turn : patience));
        for (size_t i = linger->count; i--;) {
            const int fd = linger->sockets[i].fd;
            monitor_leave(&linger->monitor);
            const bool is_open = discard_input(fd);
            monitor_enter(&linger->monitor);
            if (is_open && !linger->is_stopping && clock_now() < linger->sockets[i].deadline)
                continue;
            close(fd);
            linger->sockets[i] = linger->sockets[--linger->count];
        }
    }
    monitor_leave(&linger->monitor);
    return NULL;
}

static void stop(void *context)
{
    struct lingerer *linger = context;
    monitor_set(&linger->monitor, &linger->is_stopping);
    pthread_join(linger->thread, NULL);
}

struct lingerer *linger_start(struct scope *scope)
{
    struct lingerer *linger = SCOPE_NEW(scope, struct lingerer);
    linger->monitor = MONITOR_INIT;
    linger->thread = thread_start(run, linger);
    return scope_adopt(scope, linger, stop);
}

void linger_add(struct lingerer *linger, int socket)
{
    monitor_enter(&linger->monitor);
    const int fd = linger->count < MAX_SOCKETS ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd >= 0) {
        linger->sockets[linger->count].fd = fd;
        linger->sockets[linger->count++].deadline = clock_now() + patience;
        monitor_signal(&linger->monitor);
    }
    monitor_leave(&linger->monitor);
}
