/*
 * Reading Python source. Only Python can parse it, and both launchers must give a file the same
 * digest, so we carry a copy of the Python client's reader and run that.
 */
#pragma once

#include "cli/project/project.h"

#define SOURCE_CLIENT "clients/python/"
#define SOURCE_PACKAGES SOURCE_CLIENT "expid/"
#define SOURCE_READER SOURCE_PACKAGES "source/"

/* The reader's own test: by the file's extension, or else by its #! line. */
bool source_is_python(const char *path);

/* Whether it is a script for sh, bash or the like, by the same signs. */
bool source_is_shell(const char *path);

/* Asks the question that source/__main__.py describes. This adds `output_dir` and `cache` to it. */
bool source_ask(struct scope *scope, const struct project *project, json_t *question,
                json_t **reply, struct error *err);

/* Asks the __main__.py of any package that we carry. A reply with `error` is a failure. */
bool source_ask_package(struct scope *scope, const struct project *project, const char *package,
                        const json_t *question, json_t **reply, struct error *err);

/* Replaces this process with the function `main` of one of the client's modules, which reads the
 * question from its standard input. Returns only on failure. */
bool source_hand_over(const char *module, const json_t *question, struct error *err);
