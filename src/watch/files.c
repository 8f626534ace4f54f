/*
 * Hooks for the C library's calls on files. The library's calls to itself bypass them, so each
 * entry point needs its own. A call that is missing here is a read that nobody counts.
 */
#include "watch/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The hooks follow the C library's declarations, reserved names and all. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*,bugprone-macro-parentheses)

/* Defines `name` to call the real one, and then to run `report`, which may look at `result`. */
#define HOOK(type, name, parameters, arguments, report)                                            \
    EXPORTED type name parameters;                                                                 \
    EXPORTED type name parameters                                                                  \
    {                                                                                              \
        type result = REAL(name) arguments;                                                        \
        report;                                                                                    \
        return result;                                                                             \
    }

/* The same, for a call that also has a name for large files. */
#define HOOKS(type, name, ...) HOOK(type, name, __VA_ARGS__) HOOK(type, name##64, __VA_ARGS__)

/* clang-format off */

/* Opening. */

#define MODE_AFTER(flags)                                                                          \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const bool has_mode = (flags) & O_CREAT || ((flags) & O_TMPFILE) == O_TMPFILE;             \
        const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                                   \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

static void report_stream(const char *path, const char *mode, FILE *stream, const void *caller)
{
    const int access = strchr(mode, '+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
    const int making = mode[0] == 'r' ? 0 : O_CREAT | (mode[0] == 'a' ? O_APPEND : O_TRUNC);
    report_open(AT_FDCWD, path, access | making | (strchr(mode, 'x') ? O_EXCL : 0),
                stream ? fileno(stream) : -1);
    if (stream)
        report_text(AT_FDCWD, path, access, caller, python_is_caller);
}

/* A thread that crashes leaves the exit status alone, but its traceback quotes this file. */
static void report_lost_thread(const char *path, const void *caller)
{
    if (strcmp(basename(path), "threading.py") == 0 && python_is_losing_thread(caller))
        report_program(EVENT_SIGNALLED, getpid(), program_invocation_short_name);
}

#define OPENED(directory)                                                                          \
    report_open(directory, path, flags, result);                                                   \
    if (result >= 0) report_lost_thread(path, __builtin_return_address(0));                        \
    if (result >= 0) report_text(directory, path, flags, __builtin_return_address(0), python_is_importing)

HOOKS(int, open, (const char *path, int flags, ...), (path, flags, MODE_AFTER(flags)), OPENED(AT_FDCWD))
HOOKS(int, openat, (int at, const char *path, int flags, ...), (at, path, flags, MODE_AFTER(flags)), OPENED(at))
HOOK(int, __open_2, (const char *path, int flags), (path, flags), OPENED(AT_FDCWD))
HOOK(int, __open64_2, (const char *path, int flags), (path, flags), OPENED(AT_FDCWD))
HOOK(int, __openat_2, (int at, const char *path, int flags), (at, path, flags), OPENED(at))
HOOK(int, __openat64_2, (int at, const char *path, int flags), (at, path, flags), OPENED(at))
HOOKS(FILE *, fopen, (const char *path, const char *mode), (path, mode), report_stream(path, mode, result, __builtin_return_address(0)))
HOOKS(FILE *, freopen, (const char *path, const char *mode, FILE *old), (path, mode, old), report_stream(path, mode, result, __builtin_return_address(0)))

/* Shared memory is a file, in which another process may have left a data set. */
static void report_shared(const char *name, int flags, int fd)
{
    char path[PATH_MAX] = "/dev/shm/";
    const int saved = errno;
    strncat(path, name + strspn(name, "/"), NAME_MAX);
    const bool is_new = fd >= 0 && flags & O_CREAT && lseek(fd, 0, SEEK_END) == 0;
    if (fd >= 0)
        lseek(fd, 0, SEEK_SET);
    errno = saved;
    report_open(AT_FDCWD, path, is_new ? flags | O_TRUNC : flags, fd);
}

HOOK(int, shm_open, (const char *name, int flags, mode_t mode), (name, flags, mode), report_shared(name, flags, result))

/* Asking whether something is there. */

#define PROBED(directory) report_path(EVENT_PROBE, directory, path)
#define FOLLOWED(directory) PROBED(directory); if (result >= 0) report_path(EVENT_LINK, directory, path)

HOOK(int, stat, (const char *path, struct stat *out), (path, out), PROBED(AT_FDCWD))
HOOK(int, stat64, (const char *path, struct stat64 *out), (path, out), PROBED(AT_FDCWD))
HOOK(int, lstat, (const char *path, struct stat *out), (path, out), PROBED(AT_FDCWD))
HOOK(int, lstat64, (const char *path, struct stat64 *out), (path, out), PROBED(AT_FDCWD))
HOOK(int, fstatat, (int at, const char *path, struct stat *out, int flags), (at, path, out, flags), PROBED(at))
HOOK(int, fstatat64, (int at, const char *path, struct stat64 *out, int flags), (at, path, out, flags), PROBED(at))
HOOK(int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *out), (at, path, flags, mask, out), PROBED(at))
HOOK(int, access, (const char *path, int mode), (path, mode), PROBED(AT_FDCWD))
HOOK(int, eaccess, (const char *path, int mode), (path, mode), PROBED(AT_FDCWD))
HOOK(int, euidaccess, (const char *path, int mode), (path, mode), PROBED(AT_FDCWD))
HOOK(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags), PROBED(at))
HOOK(ssize_t, readlink, (const char *path, char *out, size_t size), (path, out, size), FOLLOWED(AT_FDCWD))
HOOK(ssize_t, readlinkat, (int at, const char *path, char *out, size_t size), (at, path, out, size), FOLLOWED(at))
HOOK(char *, __realpath_chk, (const char *path, char *out, size_t size), (path, out, size), PROBED(AT_FDCWD))
HOOK(char *, realpath, (const char *path, char *out), (path, out), PROBED(AT_FDCWD))
HOOK(char *, canonicalize_file_name, (const char *path), (path), PROBED(AT_FDCWD))

/* Programs that were built for a C library before 2.33, as conda's are, call these in place of stat. */
#define OLD_STAT(name, parameters, directory, flags)                                               \
    EXPORTED int name parameters;                                                                  \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        (void)layout;                                                                              \
        return fstatat(directory, path, out, flags);                                               \
    }

OLD_STAT(__xstat, (int layout, const char *path, struct stat *out), AT_FDCWD, 0)
OLD_STAT(__xstat64, (int layout, const char *path, struct stat *out), AT_FDCWD, 0)
OLD_STAT(__lxstat, (int layout, const char *path, struct stat *out), AT_FDCWD, AT_SYMLINK_NOFOLLOW)
OLD_STAT(__lxstat64, (int layout, const char *path, struct stat *out), AT_FDCWD, AT_SYMLINK_NOFOLLOW)
OLD_STAT(__fxstatat, (int layout, int at, const char *path, struct stat *out, int flags), at, flags)
OLD_STAT(__fxstatat64, (int layout, int at, const char *path, struct stat *out, int flags), at, flags)

/* The directory may be a link, and afterwards the job's paths no longer show that. */
EXPORTED int chdir(const char *path)
{
    PROBED(AT_FDCWD);
    return REAL(chdir)(path);
}

/* Listing. */

#define LISTED(directory, path) report_path(EVENT_LIST, directory, path)

static void report_glob(const char *pattern)
{
    char directory[PATH_MAX] = ".";
    const size_t size = (size_t)(basename(pattern) - pattern);
    const char *wildcard = strpbrk(pattern, "*?[{~\\");
    if (!wildcard) {
        report_path(EVENT_PROBE, AT_FDCWD, pattern);
    } else if (wildcard < pattern + size || size >= sizeof directory) {
        report_unseen();
    } else {
        memcpy(directory, pattern, size);
        LISTED(AT_FDCWD, directory);
    }
}

#define SCANNING(type) struct type ***out, int (*keeps)(const struct type *), int (*order)(const struct type **, const struct type **)

HOOK(DIR *, opendir, (const char *path), (path), report_path(python_is_importing(__builtin_return_address(0)) ? EVENT_SEARCH : EVENT_LIST, AT_FDCWD, path))
HOOK(DIR *, fdopendir, (int fd), (fd), LISTED(fd, "."))
HOOK(int, scandir, (const char *path, SCANNING(dirent)), (path, out, keeps, order), LISTED(AT_FDCWD, path))
HOOK(int, scandir64, (const char *path, SCANNING(dirent64)), (path, out, keeps, order), LISTED(AT_FDCWD, path))
HOOK(int, scandirat, (int at, const char *path, SCANNING(dirent)), (at, path, out, keeps, order), LISTED(at, path))
HOOK(int, scandirat64, (int at, const char *path, SCANNING(dirent64)), (at, path, out, keeps, order), LISTED(at, path))
HOOK(int, ftw, (const char *path, __ftw_func_t visit, int depth), (path, visit, depth), report_unseen())
HOOK(int, ftw64, (const char *path, __ftw64_func_t visit, int depth), (path, visit, depth), report_unseen())
HOOK(FTSENT *, fts_read, (FTS *walk), (walk), if (result && result->fts_info == FTS_D) LISTED(AT_FDCWD, result->fts_accpath))
HOOK(FTSENT64 *, fts64_read, (FTS64 *walk), (walk), if (result && result->fts_info == FTS_D) LISTED(AT_FDCWD, result->fts_accpath))
HOOK(int, glob, (const char *pattern, int flags, int (*fail)(const char *, int), glob_t *out), (pattern, flags, fail, out), report_glob(pattern))
HOOK(int, glob64, (const char *pattern, int flags, int (*fail)(const char *, int), glob64_t *out), (pattern, flags, fail, out), report_glob(pattern))
HOOK(int, nftw, (const char *path, __nftw_func_t visit, int depth, int flags), (path, visit, depth, flags), report_unseen())
HOOK(int, nftw64, (const char *path, __nftw64_func_t visit, int depth, int flags), (path, visit, depth, flags), report_unseen())

/* Making and removing. */

#define WROTE(directory, path) if (result >= 0) report_path(EVENT_WRITE, directory, path)
#define REMOVED(directory) if (result >= 0 || errno == ENOENT) report_path(result >= 0 ? EVENT_WRITE : EVENT_PROBE, directory, path)
#define MADE(directory) report_path(result == 0 ? EVENT_WRITE : EVENT_TOUCH, directory, path)

HOOKS(int, creat, (const char *path, mode_t mode), (path, mode), WROTE(AT_FDCWD, path))
HOOKS(int, mkstemp, (char *path), (path), WROTE(AT_FDCWD, path))
HOOKS(int, mkostemp, (char *path, int flags), (path, flags), WROTE(AT_FDCWD, path))
HOOKS(int, mkstemps, (char *path, int suffix), (path, suffix), WROTE(AT_FDCWD, path))
HOOKS(int, mkostemps, (char *path, int suffix, int flags), (path, suffix, flags), WROTE(AT_FDCWD, path))
HOOK(char *, mkdtemp, (char *path), (path), report_path(EVENT_WRITE, AT_FDCWD, result))
HOOK(int, mkdir, (const char *path, mode_t mode), (path, mode), MADE(AT_FDCWD))
HOOK(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), MADE(at))
HOOK(int, mkfifo, (const char *path, mode_t mode), (path, mode), WROTE(AT_FDCWD, path))
HOOK(int, mkfifoat, (int at, const char *path, mode_t mode), (at, path, mode), WROTE(at, path))
HOOK(int, unlink, (const char *path), (path), REMOVED(AT_FDCWD))
HOOK(int, unlinkat, (int at, const char *path, int flags), (at, path, flags), REMOVED(at))
HOOK(int, remove, (const char *path), (path), REMOVED(AT_FDCWD))
HOOK(int, rmdir, (const char *path), (path), WROTE(AT_FDCWD, path))

/* Under its new name a file passes for the job's own, so it is read under its old one. */
#define RENAMING(name, parameters, arguments, from_directory, to_directory)                        \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        report_path(EVENT_READ, from_directory, from);                                             \
        const int result = REAL(name) arguments;                                                   \
        if (result == 0)                                                                           \
            report_path(EVENT_MOVE, to_directory, to);                                             \
        return result;                                                                             \
    }

RENAMING(rename, (const char *from, const char *to), (from, to), AT_FDCWD, AT_FDCWD)
RENAMING(renameat, (int at, const char *from, int into, const char *to), (at, from, into, to), at, into)
RENAMING(renameat2, (int at, const char *from, int into, const char *to, unsigned flags), (at, from, into, to, flags), at, into)
RENAMING(link, (const char *from, const char *to), (from, to), AT_FDCWD, AT_FDCWD)
RENAMING(linkat, (int at, const char *from, int into, const char *to, int flags), (at, from, into, to, flags), at, into)

/* clang-format on */

#if defined(__x86_64__) || defined(__aarch64__)

/* Allocators call syscall as they start, when looking up the real one may call them in turn. */
static long call_kernel(long number, const long given[6])
{
#ifdef __x86_64__
    register long d __asm__("r10") = given[3], e __asm__("r8") = given[4],
                    f __asm__("r9") = given[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(given[0]), "S"(given[1]), "d"(given[2]), "r"(d), "r"(e), "r"(f)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long a __asm__("x0") = given[0], b __asm__("x1") = given[1],
                    c __asm__("x2") = given[2], d __asm__("x3") = given[3],
                    e __asm__("x4") = given[4], f __asm__("x5") = given[5],
                    call __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(a)
                     : "r"(b), "r"(c), "r"(d), "r"(e), "r"(f), "r"(call)
                     : "memory");
    return a;
#endif
}

/* Programs such as Node.js make the calls by number that older C libraries have no function for. */
EXPORTED long syscall(long number, ...)
{
    enum {
        OPENAT2 = 437,
        LAST_ERROR = 4095
    };
    long given[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++)
        given[i] = va_arg(rest, long);
    va_end(rest);

    long result = call_kernel(number, given);
    if (result < 0 && result >= -LAST_ERROR) {
        errno = (int)-result;
        result = -1;
    }
    // NOLINTBEGIN(performance-no-int-to-ptr)
    if (result < 0 && errno != ENOENT && errno != ENOTDIR)
        return result;
    if (number == SYS_statx)
        report_path(EVENT_PROBE, (int)given[0], (const char *)given[1]);
    else if (number == OPENAT2)
        report_open((int)given[0], (const char *)given[1], (int)*(const uint64_t *)given[2],
                    (int)result);
    // NOLINTEND(performance-no-int-to-ptr)
    return result;
}

#endif
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*,bugprone-macro-parentheses)
