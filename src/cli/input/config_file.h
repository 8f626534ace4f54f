/* A config's or a profile's file, as a request carries it. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* Whether the file's name says that it takes a schema to read: .pbtxt, .pb, params.txt, ... */
bool config_file_needs_schema(const char *path);

/* Such a file becomes a string, as proto_read takes it. Any other is read by document_load. */
bool config_file_load(struct scope *scope, const char *path, json_t **config, struct error *err);

/* Whether, unlike a pipe, it can be read again. */
bool config_file_is_regular(const char *path);

/* If `descriptors` names a file, relative to the profile's, that file's content takes its place. */
bool profile_file_load(struct scope *scope, const char *path, json_t **document, struct error *err);
