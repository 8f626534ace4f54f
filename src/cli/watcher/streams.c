#include "cli/watcher/streams.h"

#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "config/members.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* After Ctrl-Z the shell reads the terminal, and we learn of that only once we are continued. */
static atomic_bool was_stopped;

static void note_continued(int number)
{
    (void)number;
    was_stopped = true;
}

static void close_descriptor(void *descriptor)
{
    close(*(int *)descriptor);
}

/* In the background, whatever reads the terminal is the shell or another job. */
static bool has_terminal(void)
{
    const pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

/* Devices such as /dev/null are read by every process, and the job's own logs are only written. */
static bool may_bring_input(int fd)
{
    struct stat status;
    /* A parallel make hands out turns through a pipe. */
    const char *make = getenv("MAKEFLAGS");
    SCOPE(scope);
    if (make && name_matches(make, scope_format(&scope, "*--jobserver-*=%d,*", fd)))
        return false;
    return fstat(fd, &status) == 0 && !(fcntl(fd, F_GETFD) & FD_CLOEXEC) &&
           (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY &&
           (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode) ||
            (fd == STDIN_FILENO && (S_ISSOCK(status.st_mode) || isatty(fd))));
}

static void watch(struct streams *streams, int fd, struct ledger *ledger)
{
    SCOPE(scope);
    const char *name = fd == STDIN_FILENO ? "stdin:" : scope_format(&scope, "descriptor:%d", fd);
    const int number =
        inotify_add_watch(streams->events, scope_format(&scope, "/proc/self/fd/%d", fd), IN_ACCESS);
    const char *key = scope_format(&scope, "%d", number);
    if (number < 0)
        ledger_add_name(ledger, name);
    else if (!json_object_get(streams->names, key))
        json_object_set_new(streams->names, key, json_string(name));
    if (isatty(fd)) {
        streams->terminal = number;
        signal(SIGCONT, note_continued);
    }
}

void streams_open(struct scope *scope, struct streams *streams, struct ledger *ledger)
{
    *streams = (struct streams){.events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                                .names = scope_json(scope, json_object()),
                                .terminal = -1,
                                .had_terminal = has_terminal()};
    scope_adopt(scope, &streams->events, close_descriptor);
    /* No event tells of a read that finds nothing, so the code's own words count too. */
    if (script_reads_stdin(ledger->plan->spelling.data))
        ledger_add_name(ledger, "stdin:");

    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        const int fd = *entry->d_name == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
        if (fd != STDOUT_FILENO && fd != STDERR_FILENO && may_bring_input(fd))
            watch(streams, fd, ledger);
    }
    if (descriptors)
        closedir(descriptors);
}

void streams_settle(struct streams *streams, struct ledger *ledger)
{
    SCOPE(scope);
    const bool had_terminal = streams->had_terminal && !atomic_exchange(&was_stopped, false);
    streams->had_terminal = has_terminal();
    for (struct inotify_event event; read(streams->events, &event, sizeof event) > 0;) {
        const char *name = member_text(streams->names, scope_format(&scope, "%d", event.wd));
        if (name && (event.wd != streams->terminal || (had_terminal && streams->had_terminal))) {
            inotify_rm_watch(streams->events, event.wd);
            ledger_add_name(ledger, name);
        }
    }
}
