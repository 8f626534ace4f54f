/*
 * Inputs that are environment variables.
 *
 * Python, Perl, make and the shells copy the whole environment when they start, so watching a job
 * does not show which variables it reads. But to read a variable, some file must spell its name:
 * a script, a Makefile, a config with ${oc.env:NAME}, or a compiled program. So the variables that
 * a file mentions count with that file, whatever its language.
 */
#pragma once

#include "cli/project/project.h"

/* The digest of env:NAME. The name "*" stands for all that may count. */
const char *variables_digest_one(struct scope *scope, const struct project *project,
                                 const char *name);

/* One digest of the variables whose names match an fnmatch pattern. */
const char *variables_digest_matching(struct scope *scope, const char *pattern);

/* The digest of variables:PATH, which covers those that are set and that the file mentions. */
const char *variables_digest_mentioned(struct scope *scope, const struct project *project,
                                       const char *path);

/* The digest of settings:PATH, which covers a .env file's lines but for credentials and hosts. */
const char *variables_digest_settings(struct scope *scope, const struct project *project,
                                      const char *path);

/* The digest of machine:settings, which covers those that change what libraries compute. */
const char *variables_digest_library_settings(struct scope *scope, const struct project *project);

/* The digest of machine:libraries, which covers the same and the search paths. */
const char *variables_digest_for_libraries(struct scope *scope, const struct project *project);

/* Whether a file is a program or a small text, and so not data. */
bool variables_may_be_read_by(const char *path);

/* Appends variables:PATH to `inputs` if the file may read any, and env:NAME for those that can be
 * told, so that a miss can name them. */
void variables_add_inputs(const struct project *project, const char *path, json_t *inputs);

/* Adds to the set `names` each variable that is set, may count, and is mentioned in the text. */
void variables_add_mentioned(const struct project *project, struct bytes text, json_t *names);

/* Whether a variable never counts for being mentioned, as those of credentials and hosts do not. */
bool variables_is_exempt(const struct project *project, const char *name);

/* Whether a variable that installed software asks for counts by its own name. */
bool variables_may_be_setting(const struct project *project, const char *name);

/* The set of those that are set, and that a job which cannot be seen may take a setting from. */
json_t *variables_list_settings(struct scope *scope, const struct project *project);

/* The digest of machine:variables, which is of their names alone. */
const char *variables_digest_names(struct scope *scope, const struct project *project);

/* Whether a file of this name in a home directory is one that a shell reads as it starts. */
bool variables_is_startup_file(const char *name);

/* The digest of startup:NAME, which is of the lines that set the variable in those files. */
const char *variables_digest_startup(struct scope *scope, const char *name);
