#include "cli/watcher/watcher.h"

#include "base/asset.h"
#include "base/buffer.h"
#include "base/thread.h"
#include "cli/command.h"
#include "cli/watcher/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 100,
    /* A new program answers within milliseconds, unless the machine is busy. */
    ANSWER_POLLS = 10,
    LOG_BLOCK = 1 << 20,
    BILLION = 1000000000,
};

/* The build makes this table, whose one entry is the library. */
extern const struct asset watch_library[];

struct watcher {
    struct trace *trace;
    int library;
    int log;
    int listener;
    off_t position; /* in the log, of the first event that has not been read */
    const char *variables[3];
    pthread_t thread;
    bool is_running;
    _Atomic int64_t last_record;
};

/* An abstract address leaves no file behind. Anyone may use one, so both ends check the other. */
static socklen_t address_of(const char *claim, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "expid/%.64s", claim);
    return sizeof *address;
}

/* The process at the other end, or -1 if it is another user's. */
static pid_t peer_of(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()
               ? peer.pid
               : -1;
}

/* Returns how many bytes the whole events at the start of `block` take. */
static size_t add_events(struct trace *trace, struct bytes block)
{
    struct event event;
    size_t used = 0;
    while (block.size - used >= sizeof event) {
        memcpy(&event, block.data + used, sizeof event);
        if (block.size - used - sizeof event < event.size)
            break;
        const char *text = block.data + used + sizeof event;
        if (event.size && text[event.size - 1] == '\0')
            trace_add(trace, &event, text);
        used += sizeof event + event.size;
    }
    return used;
}

/* Reads as far as the log reached when it was called, however fast the job adds to it. */
static void follow_log(struct watcher *watcher)
{
    SCOPE(scope);
    const off_t end = lseek(watcher->log, 0, SEEK_END);
    char *block = watcher->position < end ? scope_alloc(&scope, LOG_BLOCK) : NULL;
    for (size_t used = 1; used && watcher->position < end;) {
        const ssize_t size = pread(watcher->log, block, LOG_BLOCK, watcher->position);
        used = add_events(watcher->trace, (struct bytes){block, size > 0 ? (size_t)size : 0});
        watcher->position += (off_t)used;
    }
    /* What has been read gives its memory back, so that a long job's log stays small. */
    if (block)
        fallocate(watcher->log, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, watcher->position);
    struct stat log;
    if (fstat(watcher->log, &log) == 0 && (log.st_mode & ACCESSPERMS) == EVENT_LOG_INCOMPLETE)
        trace_add(watcher->trace, &(struct event){.kind = EVENT_UNSEEN},
                  "a process at its limit of open files or of file size");
    trace_settle(watcher->trace);
}

static void answer(struct watcher *watcher, int asker)
{
    SCOPE(scope);
    follow_log(watcher);
    for (int i = 0; i < ANSWER_POLLS && trace_awaits_program(watcher->trace); i++) {
        clock_sleep(0.02);
        follow_log(watcher);
    }
    const json_t *report = scope_json(&scope, trace_report(watcher->trace));
    const char *text = scope_dump(&scope, report, JSON_COMPACT);
    setsockopt(asker, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 10},
               sizeof(struct timeval));
    if (text)
        send(asker, text, strlen(text), MSG_NOSIGNAL);
}

static void *watch(void *context)
{
    struct watcher *watcher = context;
    struct pollfd listener = {.fd = watcher->listener, .events = POLLIN};
    while (poll(&listener, 1, POLL_MILLISECONDS) <= 0 || !(listener.revents & POLLHUP)) {
        const int asker = accept4(watcher->listener, NULL, NULL, SOCK_CLOEXEC);
        const pid_t peer = asker >= 0 ? peer_of(asker) : -1;
        struct timespec now;
        /* Files get their times from the coarse clock. */
        if (peer >= 0 && peer != getpid() && clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0)
            watcher->last_record = now.tv_sec * BILLION + now.tv_nsec;
        if (peer >= 0)
            answer(watcher, asker);
        else
            follow_log(watcher);
        if (asker >= 0)
            close(asker);
    }
    return NULL;
}

static void close_watcher(void *object)
{
    struct watcher *watcher = object;
    if (watcher->is_running) {
        shutdown(watcher->listener, SHUT_RDWR);
        pthread_join(watcher->thread, NULL);
    }
    close(watcher->listener);
    close(watcher->log);
    close(watcher->library);
}

bool watcher_open(struct scope *scope, const struct watch_plan *plan, const char *claim,
                  struct watcher **opened, struct error *err)
{
    struct watcher *watcher = *opened = SCOPE_NEW(scope, struct watcher);
    *watcher = (struct watcher){
        .trace = trace_open(scope, plan),
        .library = memfd_create("expid-watch.so", MFD_CLOEXEC),
        .log = memfd_create("expid-watch.log", MFD_CLOEXEC),
        .listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
    };
    scope_adopt(scope, watcher, close_watcher);

    const struct bytes library = watch_library[0].content;
    struct sockaddr_un address;
    struct stat log;
    const socklen_t size = address_of(claim, &address);
    if (write(watcher->library, library.data, library.size) != (ssize_t)library.size ||
        fstat(watcher->log, &log) != 0 ||
        bind(watcher->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(watcher->listener, SOMAXCONN) != 0)
        return error_errno(err, ERROR_SYSTEM, "cannot watch the command");

    const char *others = variable_text("LD_PRELOAD");
    watcher->variables[0] = scope_format(scope, "LD_PRELOAD=/proc/%d/fd/%d%s%s", getpid(),
                                         watcher->library, others ? ":" : "", others ? others : "");
    watcher->variables[1] = scope_format(scope, EVENT_LOG_VARIABLE "=%ju /proc/%d/fd/%d",
                                         (uintmax_t)log.st_ino, getpid(), watcher->log);
    return true;
}

const char *const *watcher_variables(const struct watcher *watcher)
{
    return watcher->variables;
}

struct timespec watcher_last_record(const struct watcher *watcher)
{
    const int64_t time = watcher->last_record;
    return (struct timespec){time / BILLION, time % BILLION};
}

void watcher_start(struct watcher *watcher, pid_t leader, const char *program)
{
    trace_expect(watcher->trace, leader, basename(program));

    /* Signals are for the main thread, whose sleep they must cut short. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    watcher->thread = thread_start(watch, watcher);
    watcher->is_running = true;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

json_t *watcher_ask(struct scope *scope, const char *claim, double seconds)
{
    SCOPE(scratch);
    struct sockaddr_un address;
    const socklen_t size = address_of(claim, &address);
    const double deadline = clock_now() + seconds;
    struct pollfd watcher = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                             POLLIN};
    struct buffer text = {.scope = &scratch};
    bool is_open =
        connect(watcher.fd, (struct sockaddr *)&address, size) == 0 && peer_of(watcher.fd) >= 0;
    while (is_open && clock_now() < deadline) {
        poll(&watcher, 1, POLL_MILLISECONDS);
        const ssize_t got = read(watcher.fd, buffer_reserve(&text, 64 * KIB), 64 * KIB);
        text.size += got > 0 ? (size_t)got : 0;
        is_open = got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
    }
    close(watcher.fd);
    return scope_json(scope, json_loads(buffer_text(&text), 0, NULL));
}
