#include "base/file.h"

#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_all(int fd, const char *path, size_t limit, struct buffer *content,
                     struct error *err)
{
    while (content->size <= limit) {
        const ssize_t size = read(fd, buffer_reserve(content, 64 * KIB), 64 * KIB);
        if (size < 0)
            return error_errno(err, ERROR_INPUT, "cannot read %s", path);
        if (size == 0)
            return true;
        content->size += (size_t)size;
    }
    return error_set(err, ERROR_TOO_LARGE, "%s is larger than the limit of %zu bytes", path, limit);
}

bool file_read(struct scope *scope, const char *path, size_t limit, struct bytes *content,
               struct error *err)
{
    const int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, ERROR_INPUT, "cannot read %s", path);

    struct buffer buffer = {.scope = scope};
    const bool ok = read_all(fd, path, limit, &buffer, err);
    close(fd);
    *content = (struct bytes){buffer_text(&buffer), buffer.size};
    return ok;
}

bool file_make_directory(const char *path, mode_t mode, struct error *err)
{
    SCOPE(scope);
    char *partial = scope_format(&scope, "%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return error_errno(err, ERROR_INPUT, "cannot make the directory %s", partial);
    }
    return true;
}

bool file_replace(const char *path, struct bytes content, struct error *err)
{
    SCOPE(scope);
    if (!file_make_directory(dirname(scope_text(&scope, bytes_of(path))), 0700, err))
        return false;
    char *draft = scope_format(&scope, "%s.XXXXXX", path);
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, ERROR_SYSTEM, "cannot write %s", path);
    const bool is_written = write(fd, content.data, content.size) == (ssize_t)content.size;
    if (close(fd) == 0 && is_written && rename(draft, path) == 0)
        return true;
    error_errno(err, ERROR_SYSTEM, "cannot write %s", path);
    unlink(draft);
    return false;
}
