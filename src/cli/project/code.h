/* What the parts given as --code count for. */
#pragma once

#include "cli/project/project.h"

struct code {
    json_t *field;     /* for the model's config: a lone label, or digests by name */
    json_t *files;     /* the digest of each file, by its absolute path */
    json_t *variables; /* the set of those that the code reads */
    bool reads_any_variable;
    json_t *texts; /* the set of its strings that may be paths */
};

/*
 * `parts` is an array of labels, files and directories. Files are named from the project's root.
 * If that is NULL, they are named as the Python client would name them.
 */
bool code_read(struct scope *scope, const struct project *project, const json_t *parts,
               struct code *code, struct error *err);

/*
 * Moves FILE, whose path is `config`, and the configs that a directory has brought in, from the
 * code to the set `dropped`. They count as inputs of the jobs that read them. In the ID, each new
 * config of a sweep would make every other one a new model.
 */
void code_drop_configs(const struct project *project, const json_t *parts, const char *config,
                       struct code *code, json_t *dropped);

/* Counts what a shell script, or a word of the command, reads and names. */
void code_add_script(struct scope *scope, const struct project *project, const char *text,
                     struct code *code);
