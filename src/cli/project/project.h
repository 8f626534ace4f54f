/*
 * The project of a launch: the directory that its inputs are named from, and what never counts in
 * it. Inputs are named by relative path, so that a result still serves when the checkout has moved.
 * Threads may share a project once it is open.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"

#define DEFAULT_OUTPUT_DIR "runs"

/* The paths are absolute, with their links resolved. */
struct project {
    const char *root;
    const char *cwd;
    const char *output_dir; /* holds the directories of all attempts */
    const char *python;     /* the job's own interpreter, or NULL */
    json_t *uncounted;      /* the lists in uncounted.json, which the Python client reads too */

    /* Only `expid run` has these, and each may be NULL. */
    json_t *config;          /* FILE, as it is written */
    const char *config_name; /* its path, named as an input is */
    const char *data_name;   /* the same for --data */
    const char *data_gaps;   /* the digest of the empty directories in that, if it has any */
    json_t *corpus;          /* the file of --corpus, as it is written */
    json_t *parents; /* by where it lies here, the ID of each checkpoint that --parent gives */
    json_t *vouched; /* the set of hosts that --ignore network:HOST gives */
};

/* `code` is an array of what --code gives. It may be NULL, for the project of the directory. */
bool project_open(struct scope *scope, const json_t *code, const char *output_dir,
                  struct project *project, struct error *err);

/* Whether `name` matches a pattern in one of the lists of what is never counted. */
bool project_lists(const struct project *project, const char *list, const char *name);

/* Whether a path is, or lies in, something that never counts: a swap file, .git, a job's log. */
bool project_never_counts(const struct project *project, const char *path);

/* Whether a path outside the project belongs to the system or to installed software, with their
 * settings and caches. Anything else that a job reads may be its data or its weights. */
bool project_is_software(const struct project *project, const char *path);

/* Whether a directory holds everybody's files or all of one user's, as /tmp and $HOME do. */
bool project_is_shared_place(const char *directory);

/* The name that an absolute path has as an input, and the path that such a name stands for. */
const char *project_name_of(struct scope *scope, const struct project *project, const char *path);
const char *project_path_of(struct scope *scope, const struct project *project, const char *name);
