#include "base/file.h"

#include "base/buffer.h"

#include <fcntl.h>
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
