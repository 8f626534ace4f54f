/* From a file or a request's body, in any format that expid reads, to one tree. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

enum document_format {
    DOCUMENT_JSON,
    DOCUMENT_YAML,
    DOCUMENT_TOML,
};

/* The format that a file's extension, or a Content-Type, stands for. The default is JSON, and
 * `media_type` may be NULL. */
enum document_format document_format_of_path(const char *path);
enum document_format document_format_of_media_type(const char *media_type);

/* The scope owns the tree. */
bool document_read(struct scope *scope, struct bytes text, enum document_format format,
                   json_t **value, struct error *err);

/* Reads `path`, or standard input for "-". If the name has no extension, the content decides
 * its format. */
bool document_load(struct scope *scope, const char *path, json_t **value, struct error *err);
