/* Absolute paths. Unless it says otherwise, each function takes them without ".", ".." or "//". */
#pragma once

#include "base/scope.h"

#include <fnmatch.h>

/*
 * Any `path`, taken from `base` if it is relative. Links are kept, since a link that is pointed
 * elsewhere is a changed input. Only those before a ".." are resolved, as the kernel would.
 */
const char *path_absolute(struct scope *scope, const char *base, const char *path);

/* The same, but with every link resolved. The path need not exist. */
const char *path_resolve(struct scope *scope, const char *base, const char *path);

const char *path_join(struct scope *scope, const char *directory, const char *name);

/* NULL for "/". */
const char *path_parent(struct scope *scope, const char *path);

/* Whether `path` is `directory` or lies below it. */
bool path_is_within(const char *path, const char *directory);

/* The key of `directories` that is `path` or the nearest one above it, or NULL. */
const char *path_find_above(const json_t *directories, const char *path);

/* The set of the directories in a variable such as PATH. Relative ones are taken from `base`. */
json_t *path_list(struct scope *scope, const char *variable, const char *base);

bool path_is_directory(const char *path);
bool path_is_file(const char *path);

/* Whether it is a virtual or conda environment, whose files are installed software. */
bool path_is_environment(const char *directory);

/* Whether it is expid's own Python client, which is no part of a job even if it is a checkout. */
bool path_is_client(const char *directory);

/* Whether it is the bin, lib or the like of a place where software has been installed. */
bool path_is_installation(const char *directory);

/* As file_version gives it, following links; VERSION_ABSENT if nothing is there. */
uint64_t path_version(const char *path);

/* Whether a name or a path matches a shell pattern, which may have groups such as @(a|b). */
static inline bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Adds a key, which need not be UTF-8, to an object that serves as a set. */
static inline void path_set_add(json_t *set, const char *path)
{
    json_object_set_nocheck(set, path, json_true());
}
