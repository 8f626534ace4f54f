#include "content/bundle.h"

#include "base/buffer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fnmatch.h>

enum {
    BLOCK = 64 << 10
};

static void add_member(struct archive *archive, size_t limit, struct buffer *text)
{
    for (la_ssize_t got = 1; got > 0 && text->size < limit;) {
        got = archive_read_data(archive, buffer_reserve(text, BLOCK), BLOCK);
        text->size += got > 0 ? (size_t)got : 0;
    }
    buffer_add_char(text, '\n');
}

struct bytes bundle_read(struct scope *scope, const char *path, const char *pattern, size_t limit)
{
    struct buffer text = {.scope = scope};
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    if (archive && archive_read_support_format_zip_seekable(archive) == ARCHIVE_OK &&
        archive_read_open_filename(archive, path, BLOCK) == ARCHIVE_OK)
        for (int status; text.size < limit &&
                         (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF &&
                         status >= ARCHIVE_WARN;) {
            const char *name = archive_entry_pathname(entry);
            if (name && fnmatch(pattern, name, FNM_EXTMATCH) == 0)
                add_member(archive, limit, &text);
        }
    archive_read_free(archive);
    const char *all = buffer_text(&text);
    return (struct bytes){all, text.size};
}
