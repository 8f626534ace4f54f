/* Content IDs of files, directories and archives. docs/reference/files.md defines them. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct content_options {
    const char *scheme; /* "expid", which NULL also means, or "clgen" */
    bool unpack;        /* take an archive for the directory that it would be extracted into */
    bool show_progress; /* if standard error is a terminal */
    /* Whether to leave out a file or directory on disk, by its path below the root. May be NULL. */
    bool (*skips)(const char *path, void *context);
    void *context;
    bool may_be_empty; /* otherwise a tree without files is an error */
};

struct content {
    const char *id; /* in the scope */
    const char
        *gaps; /* a digest of a directory's empty directories, which `id` leaves out, or NULL */
    size_t files;
    uint64_t bytes;
};

/* Where launchers keep what they can work out again. NULL if the environment names no place. */
const char *content_cache_directory(struct scope *scope);

/* Uses every core, and reads only what has changed since last time. An error names the file. */
bool content_identify(struct scope *scope, const char *path, const struct content_options *options,
                      struct content *content, struct error *err);
