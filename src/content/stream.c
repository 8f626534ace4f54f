/*
 * libarchive does not verify gzip's checksum, so zlib reads the file first. It passes on whatever
 * is not gzip as it is, and libarchive then undoes the other compressions.
 */
#include "content/stream.h"

#include "content/listing.h"

#include <archive.h>
#include <errno.h>
#include <zlib.h>

struct stream {
    gzFile file;
    struct archive *filters;
    char block[LISTING_BLOCK];
};

static void close_stream(void *context)
{
    struct stream *stream = context;
    archive_read_free(stream->filters);
    gzclose(stream->file);
}

static ssize_t read_file(struct archive *filters, void *context, const void **data)
{
    struct stream *stream = context;
    *data = stream->block;
    const int size = gzread(stream->file, stream->block, sizeof stream->block);
    int status;
    gzerror(stream->file, &status);
    if (status == Z_OK)
        return size;
    archive_set_error(filters, EIO, "%s",
                      status == Z_ERRNO       ? strerror(errno)
                      : status == Z_BUF_ERROR ? "the gzip data is truncated"
                                              : "the gzip data is damaged, or fails its checksum");
    return -1;
}

bool stream_open(struct scope *scope, const char *path, struct stream **opened, struct error *err)
{
    struct stream *stream = SCOPE_NEW(scope, struct stream);
    if (!(stream->file = gzopen(path, "rbe")))
        return error_errno(err, ERROR_INPUT, "cannot be opened");
    gzbuffer(stream->file, LISTING_BLOCK);
    stream->filters = archive_read_new();
    scope_adopt(scope, stream, close_stream);
    archive_read_support_filter_bzip2(stream->filters);
    archive_read_support_filter_xz(stream->filters);
    archive_read_support_filter_zstd(stream->filters);
    archive_read_support_format_raw(stream->filters);

    struct archive_entry *only;
    if (archive_read_open(stream->filters, stream, NULL, read_file, NULL) != ARCHIVE_OK ||
        archive_read_next_header(stream->filters, &only) != ARCHIVE_OK)
        return error_set(err, ERROR_INPUT, "cannot be read as a tar or zip archive: %s",
                         archive_error_string(stream->filters) ?: "it is damaged");
    *opened = gzdirect(stream->file) && archive_filter_count(stream->filters) == 1 ? NULL : stream;
    return true;
}

ssize_t stream_read(struct archive *reader, void *context, const void **data)
{
    struct stream *stream = context;
    size_t size;
    int64_t offset;
    const int status = archive_read_data_block(stream->filters, data, &size, &offset);
    if (status == ARCHIVE_OK || status == ARCHIVE_EOF)
        return status == ARCHIVE_OK ? (ssize_t)size : 0;
    archive_set_error(reader, EIO, "%s",
                      archive_error_string(stream->filters) ?: "the archive is damaged");
    return -1;
}

uint64_t stream_consumed(const struct stream *stream)
{
    return (uint64_t)gzoffset(stream->file);
}
