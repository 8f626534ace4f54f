/* Writing events to the log. System calls are made directly, so that no hook sees them. */
#include "watch/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROOM_FOR_OTHERS = 1 << 20 /* for what other processes may append at the same moment */
};

struct message {
    struct event event;
    char text[PATH_MAX];
};

/* Copied from the environment, which the program is free to clear. */
static char log_path[64];
static ino_t log_inode;
static bool is_quiet, is_git;

static bool find_log(void)
{
    const char *setting = log_path[0] ? NULL : variables_find(EVENT_LOG_VARIABLE);
    if (setting) {
        char *path;
        log_inode = strtoull(setting, &path, 10);
        if (*path == ' ' && strlen(path) < sizeof log_path)
            memcpy(log_path, path + 1, strlen(path + 1) + 1);
    }
    return log_path[0];
}

static bool status_of(int directory, const char *path, int flags, struct stat *status)
{
    return syscall(SYS_newfstatat, directory, path, status, flags) == 0;
}

/* A process may outlive `expid run`, whose number may then be another process's. */
static bool is_log(int directory, const char *path)
{
    struct stat status;
    return status_of(directory, path, AT_EMPTY_PATH, &status) && status.st_ino == log_inode;
}

bool report_is_heard(void)
{
    return find_log() && is_log(AT_FDCWD, log_path);
}

/* To write past the job's limit on the size of files would kill it. */
static bool has_room(int log, size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
           (rlim_t)lseek(log, 0, SEEK_END) + size + ROOM_FOR_OTHERS <= limit.rlim_cur;
}

static void append(struct message *message)
{
    if (!find_log())
        return;
    message->event.size = (uint16_t)(strlen(message->text) + 1);
    const size_t size = sizeof message->event + message->event.size;
    const int how = O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    const int log = (int)syscall(SYS_openat, AT_FDCWD, log_path, how);
    const bool is_written = log >= 0 && is_log(log, "") && has_room(log, size) &&
                            syscall(SYS_write, log, message, size) == (long)size;
    if (log >= 0)
        syscall(SYS_close, log);
    if (!is_written && report_is_heard())
        chmod(log_path, EVENT_LOG_INCOMPLETE);
}

/* Writes the path of a descriptor, or of the working directory. Returns its length, or -1. */
static long path_of_directory(int directory, char *out)
{
    if (directory == AT_FDCWD)
        return syscall(SYS_getcwd, out, PATH_MAX) - 1;
    char link[32] = "/proc/self/fd/";
    char *digit = link + strlen(link);
    for (int rest = directory; rest >= 10; rest /= 10)
        digit++;
    for (int rest = directory; *digit != '/'; rest /= 10)
        *digit-- = (char)('0' + rest % 10);
    return syscall(SYS_readlinkat, AT_FDCWD, link, out, PATH_MAX);
}

static bool make_absolute(int directory, const char *path, char *out)
{
    long size = 0;
    if (path[0] != '/') {
        size = path_of_directory(directory, out);
        if (size <= 0 || size >= PATH_MAX || out[0] != '/')
            return false;
        out[size++] = '/';
    }
    if ((size_t)size + strlen(path) >= PATH_MAX) {
        report_unseen();
        return false;
    }
    memcpy(out + size, path, strlen(path) + 1);
    return true;
}

/* Most of what a program opens is installed software, which never counts. */
static bool may_count(const char *path)
{
    return !strstr(path, "/site-packages/") && !strstr(path, "/dist-packages/") &&
           strncmp(path, "/sys/", strlen("/sys/")) != 0;
}

static bool names_commit(const char *path)
{
    const char *inside = strstr(path, ".git/"), *name = basename(path);
    return inside && (strstr(inside, "/refs/") || strcmp(name, "HEAD") == 0 ||
                      strcmp(name, "packed-refs") == 0 || strcmp(name, "index") == 0);
}

static bool has_suffix(const char *path, const char *wanted)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, wanted) == 0;
}

/* `opened` is the file that the job has, or NULL to look at what is at the path now. */
static void report(enum event_kind kind, int directory, const char *path, const struct stat *opened)
{
    struct message message;
    struct stat status;
    if ((is_quiet && kind != EVENT_READ) || !path || !*path ||
        !make_absolute(directory, path, message.text) || (is_quiet && !names_commit(message.text)))
        return;
    if (!may_count(message.text)) {
        message.event = (struct event){.kind = EVENT_MODULE};
        if (has_suffix(message.text, ".py") || has_suffix(message.text, ".pth"))
            append(&message);
        return;
    }
    if (is_git && kind <= EVENT_PROBE && names_commit(message.text))
        kind = is_quiet ? EVENT_STATE : EVENT_COMMIT;
    bool exists = status_of(directory, path, AT_SYMLINK_NOFOLLOW, &status);
    message.event =
        (struct event){.kind = kind, .pid = getpid(), .is_link = exists && S_ISLNK(status.st_mode)};
    if (message.event.is_link)
        exists = status_of(directory, path, 0, &status);
    if (exists && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) &&
        !(S_ISFIFO(status.st_mode) && (kind == EVENT_PIPE || kind == EVENT_WRITE)))
        return;
    if (opened ? kind != EVENT_APPEND || opened->st_size : exists)
        message.event.version = file_version(opened ? opened : &status);
    append(&message);
}

void report_path(enum event_kind kind, int directory, const char *path)
{
    const int saved = errno;
    report(kind, directory, path, NULL);
    errno = saved;
}

static enum event_kind kind_of_open(int flags, const struct stat *status)
{
    if (flags & O_PATH || S_ISDIR(status->st_mode))
        return EVENT_PROBE;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT))
        return EVENT_READ;
    if (flags & (O_EXCL | O_TRUNC))
        return flags & O_EXCL ? EVENT_CREATE : EVENT_WRITE;
    if (status->st_size == 0 || flags & O_APPEND)
        return EVENT_APPEND;
    return (flags & O_ACCMODE) == O_WRONLY ? EVENT_TOUCH : EVENT_READ;
}

/* A pipe without a name, as /dev/fd/63 is, was made by the job or is among what it inherited. */
static bool has_name(int pipe)
{
    char path[PATH_MAX];
    return path_of_directory(pipe, path) > 0 && path[0] == '/';
}

void report_open(int directory, const char *path, int flags, int fd)
{
    const int saved = errno;
    struct stat status;
    if (path && !is_quiet && (strcmp(path, "/dev/nvidiactl") == 0 || strcmp(path, "/dev/kfd") == 0))
        report_program(EVENT_GPU, getpid(), program_invocation_short_name);
    if (fd < 0 && (saved == ENOENT || saved == ENOTDIR) && !(flags & O_CREAT))
        report(EVENT_PROBE, directory, path, NULL);
    const bool is_open =
        fd >= 0 && (flags & O_TMPFILE) != O_TMPFILE && status_of(fd, "", AT_EMPTY_PATH, &status);
    if (is_open && S_ISFIFO(status.st_mode) && (flags & O_ACCMODE) != O_WRONLY && has_name(fd))
        report(EVENT_PIPE, directory, path, &status);
    if (is_open && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        const enum event_kind kind = kind_of_open(flags, &status);
        report(kind, directory, path, &status);
        if (kind == EVENT_APPEND && (flags & O_ACCMODE) != O_WRONLY)
            report(EVENT_READ, directory, path, &status);
    }
    errno = saved;
}

void report_text(int directory, const char *path, int flags, const void *caller,
                 bool (*runs_it)(const void *))
{
    if (has_suffix(path, ".py") && (flags & (O_ACCMODE | O_PATH)) == O_RDONLY && may_count(path) &&
        !runs_it(caller))
        report_path(EVENT_TEXT, directory, path);
}

static void report_named(struct event event, const char *path)
{
    const int saved = errno;
    struct message message;
    const char *name = basename(path);
    const size_t size = strnlen(name, NAME_MAX);
    message.event = event;
    memcpy(message.text, name, size);
    message.text[size] = '\0';
    append(&message);
    errno = saved;
}

void report_program(enum event_kind kind, pid_t pid, const char *path)
{
    report_named((struct event){.kind = kind, .pid = pid}, path);
}

void report_end(enum event_kind kind, pid_t child, int status)
{
    report_named((struct event){.kind = kind, .pid = child, .version = (uint64_t)status},
                 program_invocation_short_name);
}

void report_words(enum event_kind kind, const char *text)
{
    struct message message;
    message.event = (struct event){.kind = kind};
    memcpy(message.text, text, strlen(text) + 1);
    append(&message);
}

void report_unseen(void)
{
    report_program(EVENT_UNSEEN, getpid(), program_invocation_short_name);
}

void report_commits(void)
{
    is_git = true;
}

void report_only_state(void)
{
    is_git = is_quiet = true;
}
