/* Loads a config or a profile from a file, in the form that a request needs. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* Whether the file's extension, such as .pbtxt, .pb or .txt, means that it needs a schema to be
 * read. */
bool config_file_needs_schema(const char *path);

/* A file that needs a schema becomes a string, as proto_read takes it. Any other is parsed by
 * document_load. */
bool config_file_load(struct scope *scope, const char *path, json_t **config, struct error *err);

/* Whether it is a regular file, which unlike a pipe can be read twice. */
bool config_file_is_regular(const char *path);

/* Loads a profile. If its `descriptors` names a file, relative to the profile's own, the name is
 * replaced with that file's content. */
bool profile_file_load(struct scope *scope, const char *path, json_t **document, struct error *err);
