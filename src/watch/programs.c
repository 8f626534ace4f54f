/*
 * Following the job from program to program. A process announces each program that it runs, and
 * the library in that program answers. A program that never answers is static, or was started
 * without our variables, so `expid run` knows that it has not seen all of the job.
 */
#include "watch/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These hand their work to another machine, a container or another user. */
static const char delegates[] =
    " srun sbatch salloc mpirun mpiexec mpiexec.hydra orterun prterun jsrun aprun qsub bsub ssh "
    "pdsh docker podman apptainer singularity enroot shifter ch-run kubectl ray sudo su runuser "
    "setpriv unshare nsenter bwrap chroot ";

/* Trackers run these to note the commit, and git then looks at every file of the project. */
static const char git_notes[] = " rev-parse rev-list describe status diff diff-index log branch "
                                "symbolic-ref merge-base config remote version ";

/* These ask for many variables, none of which is a setting of the job. */
static const char plain_tools[] =
    " expid git cat cp mv rm ln ls mkdir touch chmod mktemp head tail cut tr tee wc sed grep find "
    "xargs sort uniq seq env date sleep timeout stat du df basename dirname readlink realpath curl "
    "make ";

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; *name && (at = strstr(at, name)); at++)
        if (at > list && at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static bool compares_commits(char *const *words)
{
    int commits = 0;
    for (; *words && strcmp(*words, "--") != 0; words++)
        commits += (**words != '-') + (strstr(*words, "..") != NULL);
    return commits > 1;
}

/* Any other use of git, such as archive or apply, may give the job files to work with. */
static bool git_only_takes_notes(char *const *words)
{
    for (words += *words != NULL; *words && **words == '-'; words++)
        words += is_listed(" -C -c ", *words) && words[1];
    if (*words && strcmp(*words, "diff") == 0 && compares_commits(words + 1))
        return false;
    if (!*words || is_listed(git_notes, *words))
        return true;
    /* `show -s` prints no file, and GitPython reads commits through `cat-file --batch`. */
    return is_listed(" show cat-file ", *words) && words[1] &&
           is_listed(" -s --no-patch --batch --batch-check ", words[1]);
}

/*
 * Our path means nothing on another machine, or once `expid run` has gone, and the loader would
 * complain of it. It is first in the list.
 */
static void leave_preload_list(char *const *variables)
{
    static const char start[] = "LD_PRELOAD=/proc/";
    for (; variables && *variables; variables++)
        if (strncmp(*variables, start, strlen(start)) == 0) {
            char *list = strchr(*variables, '=') + 1;
            const char *rest = list + strcspn(list, ":");
            memmove(list, rest, strlen(rest) + 1);
        }
}

/* The C library searches for programs and libraries without calling any hook. Inlined, this
 * would keep dlopen from ending in a jump. */
__attribute__((noinline)) static void report_search(const char *variable, const char *name,
                                                    int mode)
{
    const int saved = errno;
    char path[PATH_MAX];
    for (const char *at = variables_find(variable); at && *at; at += *at == ':') {
        const size_t size = strcspn(at, ":");
        if (size && size + 1 + strlen(name) < sizeof path) {
            stpcpy(stpcpy(mempcpy(path, at, size), "/"), name);
            report_path(EVENT_PROBE, AT_FDCWD, path);
            if (syscall(SYS_faccessat, AT_FDCWD, path, mode) == 0)
                break;
        }
        at += size;
    }
    errno = saved;
}

static void prepare_to_run(bool searches, const char *path, char *const *variables)
{
    if (!report_is_heard())
        leave_preload_list(variables);
    else if (!searches || strchr(path, '/'))
        report_path(EVENT_READ, AT_FDCWD, path);
    else
        report_search("PATH", path, X_OK);
}

static int report_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    if (strchr(object->dlpi_name, '/'))
        report_path(EVENT_READ, AT_FDCWD, object->dlpi_name);

    /* Go makes its own system calls, even in a program that loads the C library. */
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (part->p_type == PT_NOTE && memmem((const char *)(object->dlpi_addr + part->p_vaddr),
                                              part->p_memsz, "\4\0\0\0Go\0\0", 8))
            report_unseen();
    return 0;
}

/* Looked up at the start, since after vfork that would not be safe. */
static __typeof__(execve) *real_execve, *real_execvpe;

static void find_real_exec(void)
{
    real_execve = REAL(execve);
    real_execvpe = REAL(execvpe);
}

__attribute__((constructor)) static void start(int count, char **words)
{
    (void)count;
    const int saved = errno;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const char *path = (const char *)getauxval(AT_EXECFN);
    find_real_exec();
    report_program(EVENT_WATCHED, getpid(), path);
    report_path(EVENT_READ, AT_FDCWD, path);
    dl_iterate_phdr(report_object, NULL);
    if (strcmp(basename(path), "git") == 0)
        (git_only_takes_notes(words) ? report_only_state : report_commits)();
    else if (is_listed(" git-upload-pack git-upload-archive ", basename(path)))
        report_commits();
    if (!is_listed(plain_tools, basename(path)) && !is_listed(delegates, basename(path)))
        variables_listen();
    if (is_listed(delegates, basename(path))) {
        report_program(EVENT_UNSEEN, getpid(), path);
        leave_preload_list(environ);
    }
    errno = saved;
}

/* The loader opens libraries without calling any hook, so we look at what it has loaded. */
__attribute__((destructor)) static void finish(void)
{
    dl_iterate_phdr(report_object, NULL);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*)

/* A program that was built with AddressSanitizer otherwise refuses to start after a preload. */
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* The real call must be a jump: the loader searches for the library as its caller would. */
EXPORTED void *dlopen(const char *path, int flags)
{
    if (path && strchr(path, '/'))
        report_path(EVENT_READ, AT_FDCWD, path);
    else if (path)
        report_search("LD_LIBRARY_PATH", path, R_OK);
    return REAL(dlopen)(path, flags);
}

static int execute(bool searches, const char *path, char *const *words, char *const *variables)
{
    if (!real_execve)
        find_real_exec();
    prepare_to_run(searches, path, variables);
    report_program(EVENT_EXEC, getpid(), path);
    (searches ? real_execvpe : real_execve)(path, words, variables);
    if (errno == EACCES)
        report_path(EVENT_DENIED, AT_FDCWD, path);
    report_program(EVENT_WATCHED, getpid(), path);
    return -1;
}

EXPORTED int execve(const char *path, char *const words[], char *const variables[])
{
    return execute(false, path, words, variables);
}

EXPORTED int execv(const char *path, char *const words[])
{
    return execute(false, path, words, environ);
}

EXPORTED int execvpe(const char *path, char *const words[], char *const variables[])
{
    return execute(true, path, words, variables);
}

EXPORTED int execvp(const char *path, char *const words[])
{
    return execute(true, path, words, environ);
}

EXPORTED int fexecve(int fd, char *const words[], char *const variables[])
{
    report_unseen();
    return REAL(fexecve)(fd, words, variables);
}

#define EXEC_LIST(name, searches, has_variables)                                                   \
    EXPORTED int name(const char *path, const char *first, ...)                                    \
    {                                                                                              \
        va_list rest;                                                                              \
        size_t count = 1;                                                                          \
        va_start(rest, first);                                                                     \
        while (va_arg(rest, char *))                                                               \
            count++;                                                                               \
        char *const *variables = (has_variables) ? va_arg(rest, char *const *) : environ;          \
        va_end(rest);                                                                              \
                                                                                                   \
        char **words = __builtin_alloca((count + 1) * sizeof *words);                              \
        words[0] = (char *)first;                                                                  \
        va_start(rest, first);                                                                     \
        for (size_t i = 1; i <= count; i++)                                                        \
            words[i] = va_arg(rest, char *);                                                       \
        va_end(rest);                                                                              \
        return execute(searches, path, words, variables);                                          \
    }

EXEC_LIST(execl, false, false)
EXEC_LIST(execle, false, true)
EXEC_LIST(execlp, true, false)

#define SPAWN(name)                                                                                \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const words[],                    \
                      char *const variables[])                                                     \
    {                                                                                              \
        pid_t child;                                                                               \
        prepare_to_run(true, path, variables);                                                     \
        const int failure = REAL(name)(&child, path, actions, attributes, words, variables);       \
        if (!failure)                                                                              \
            report_program(EVENT_SPAWN, child, path);                                              \
        if (failure == EACCES)                                                                     \
            report_path(EVENT_DENIED, AT_FDCWD, path);                                             \
        if (!failure && pid)                                                                       \
            *pid = child;                                                                          \
        return failure;                                                                            \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

/* The child opens this file before the library is in it. */
EXPORTED int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t *actions, int fd,
                                              const char *path, int flags, mode_t mode)
{
    if ((flags & O_ACCMODE) != O_WRONLY && !(flags & O_TRUNC))
        report_path(EVENT_READ, AT_FDCWD, path);
    return REAL(posix_spawn_file_actions_addopen)(actions, fd, path, flags, mode);
}

/* These two start a shell without calling any hook. It is watched if it inherits our variables. */
static void check_variables(void)
{
    if (!report_is_heard())
        leave_preload_list(environ);
    const char *list = variables_find("LD_PRELOAD");
    if (!list || !strstr(list, "/proc/") || !variables_find(EVENT_LOG_VARIABLE))
        report_unseen();
}

EXPORTED int system(const char *command)
{
    check_variables();
    return REAL(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    check_variables();
    return REAL(popen)(command, mode);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*)
