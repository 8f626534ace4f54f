/* The decompressed bytes of a file, with every checksum of its compression verified. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct archive;
struct stream;

/* Leaves `*stream` NULL if the file is not compressed. The scope closes it. */
bool stream_open(struct scope *scope, const char *path, struct stream **stream, struct error *err);

/* A read callback for libarchive, whose context is the stream. It gives 0 at the end, or -1 and
 * sets the error of `reader`. */
ssize_t stream_read(struct archive *reader, void *context, const void **data);

/* How many of the file's own bytes have been read. */
uint64_t stream_consumed(const struct stream *stream);
