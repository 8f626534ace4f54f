#include "cli/project/helper.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Its standard streams are files in memory, so that neither side can block the other. */
static int run_with(const int streams[3], const char *const *words, int *status)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);

    /* Ctrl-C is meant for the job, whose last checkpoint still needs its inputs digested. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    pid_t child;
    const int failure =
        posix_spawnp(&child, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    while (!failure && waitpid(child, status, 0) < 0 && errno == EINTR)
        ;
    return failure;
}

static struct bytes read_and_close(struct scope *scope, int fd)
{
    const off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    char *data = scope_alloc(scope, (size_t)size + 1);
    const bool is_read = size > 0 && pread(fd, data, (size_t)size, 0) == size;
    if (fd >= 0)
        close(fd);
    return (struct bytes){data, is_read ? (size_t)size : 0};
}

static struct bytes last_line(struct bytes text)
{
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    const char *newline = memrchr(text.data, '\n', text.size);
    const size_t start = newline ? (size_t)(newline - text.data) + 1 : 0;
    return (struct bytes){text.data + start, text.size - start};
}

bool helper_run(struct scope *scope, const char *const *words, struct bytes input,
                struct bytes *output, struct error *err)
{
    int streams[3], failure = 0, status = 0;
    for (int i = 0; i < 3; i++)
        if ((streams[i] = memfd_create("expid-helper", MFD_CLOEXEC)) < 0)
            failure = errno;
    if (!failure && pwrite(streams[0], input.data, input.size, 0) != (ssize_t)input.size)
        failure = ENOSPC;
    if (!failure)
        failure = run_with(streams, words, &status);

    read_and_close(scope, streams[0]);
    *output = read_and_close(scope, streams[1]);
    const struct bytes complaint = last_line(read_and_close(scope, streams[2]));
    errno = failure;
    if (failure)
        return error_errno(err, ERROR_INPUT, "cannot run %s", words[0]);
    return status == 0 ||
           error_set(err, ERROR_INPUT, "%s failed: %.*s", words[0], BYTES_ARGS(complaint));
}
