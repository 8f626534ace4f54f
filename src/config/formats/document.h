/* From a file or a request's body, in any format that expid reads, to one tree. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

enum document_format {
    DOCUMENT_JSON,
    DOCUMENT_YAML,
    DOCUMENT_TOML, /* known only so that it can be refused with advice */
};

/* By a file's extension, and by a Content-Type or NULL. JSON unless it says otherwise. */
enum document_format document_format_of_path(const char *path);
enum document_format document_format_of_media_type(const char *media_type);

/* The scope owns the tree. */
bool document_read(struct scope *scope, struct bytes text, enum document_format format,
                   json_t **value, struct error *err);

/* Reads `path`, or standard input for "-". With no extension, the text tells YAML from JSON. */
bool document_load(struct scope *scope, const char *path, json_t **value, struct error *err);
