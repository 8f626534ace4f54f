#include "localdb/datadir.h"

#include "base/scope.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_one(const char *path, struct error *err)
{
    /* Root runs PostgreSQL as another user, who has to pass through, whatever the umask. */
    const mode_t mode = geteuid() == 0 ? 0711 : 0700;
    if (mkdir(path, mode) == 0 ? chmod(path, mode) == 0 : errno == EEXIST)
        return true;
    return error_errno(err, ERROR_INPUT, "cannot make the directory %s", path);
}

static bool make_all(const char *path, struct error *err)
{
    SCOPE(scope);
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (!make_one(scope_text(&scope, (struct bytes){path, (size_t)(end - path)}), err))
            return false;
    }
    return true;
}

/* The token is matched by prefix, because it is first written under a longer, temporary name. */
static bool is_ours(const char *name)
{
    return strncmp(name, DATADIR_TOKEN, strlen(DATADIR_TOKEN)) == 0 ||
           strcmp(name, DATADIR_LOCK) == 0;
}

static bool is_in_any_volume(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0;
}

bool datadir_prepare(const char *path, struct error *err)
{
    if (!make_all(path, err))
        return false;
    DIR *directory = opendir(path);
    if (!directory)
        return error_errno(err, ERROR_INPUT, "cannot use %s as the data directory", path);

    SCOPE(scope);
    const char *foreign = NULL;
    bool marked = false;
    for (const struct dirent *entry; !marked && (entry = readdir(directory));) {
        marked = is_ours(entry->d_name);
        if (!foreign && !is_in_any_volume(entry->d_name))
            foreign = scope_text(&scope, bytes_of(entry->d_name));
    }
    closedir(directory);
    if (marked || !foreign)
        return true;
    return error_set(err, ERROR_INPUT,
                     "%s holds other things, such as '%s'; give --data-dir a new or empty "
                     "directory",
                     path, foreign);
}

bool datadir_open(const char *path, int flags, int *fd, struct error *err)
{
    *fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (*fd < 0)
        return error_errno(err, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_INPUT, "cannot open %s",
                           path);

    struct stat status;
    if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid())
        return true;
    close(*fd);
    *fd = -1;
    return error_set(err, ERROR_INPUT,
                     "%s is not a file of this user's; run expid as its owner, or give another "
                     "--data-dir",
                     path);
}

long datadir_number(int fd)
{
    char text[32] = "";
    return pread(fd, text, sizeof text - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
}

long datadir_number_at(int directory, const char *name)
{
    const int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const long number = datadir_number(fd);
    close(fd);
    return number;
}

bool datadir_sync(const char *path, struct error *err)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool ok =
        (fd >= 0 && fsync(fd) == 0) || error_errno(err, ERROR_SYSTEM, "cannot sync %s", path);
    if (fd >= 0)
        close(fd);
    return ok;
}
