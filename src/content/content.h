/* Content IDs of files, directories and archives. docs/files.md defines them. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct content_options {
    const char *scheme; /* "expid", which NULL also means, or "clgen" */
    bool unpack;        /* take an archive for the directory that it would be extracted into */
    bool show_progress; /* if standard error is a terminal */
    const char *const *skipped; /* names to leave out at any depth, and then NULL; may be NULL */
};

struct content {
    const char *id; /* in the scope */
    size_t files;
    uint64_t bytes;
};

/* Uses every core. An error names the file at fault. */
bool content_identify(struct scope *scope, const char *path, const struct content_options *options,
                      struct content *content, struct error *err);
