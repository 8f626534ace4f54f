/*
 * The present digest of an input, by its name. docs/reference/inputs-run.md lists the names, and
 * tests/vectors/inputs.jsonl pins those that the Python client knows too.
 *
 * A result serves only if each of its inputs has the digest now that it had then. So the digest
 * that is recorded and the digest that is checked must both come from here.
 */
#pragma once

#include "cli/project/project.h"

#include <time.h>

#define INPUT_PRESENT "present"
#define INPUT_ABSENT "absent"
#define INPUT_DIRECTORY "directory"
#define INPUT_CHANGED "changed" /* it changed while it was in use, and so matches nothing */
/* Of a pipe, a terminal or a host. No launcher can tell it, but a stage's consumers need not. */
#define INPUT_STREAM "stream"

enum {
    INPUT_MANY_FILES = 256 /* past this, a directory is one input */
};

/* NULL if it cannot be told. */
const char *inputs_digest(struct scope *scope, const struct project *project, const char *name);

/* Sets the digest, or null, of each name in an array. Python is run once for all of them. */
void inputs_digest_all(const struct project *project, const json_t *names, json_t *inputs);

/*
 * A new array of the names in `recorded`, an object of digests, that are known to differ here.
 * Names that concern how a launch is started, such as its directory, are passed over.
 */
json_t *inputs_differing(const struct project *project, const json_t *recorded);

/* The digest of a directory as one input, or INPUT_CHANGED if a file in it was written after
 * `since`. */
const char *inputs_tree_digest(struct scope *scope, const struct project *project,
                               const char *directory, const struct timespec *since);

/* "sha256:" and the digest. It also stands in for text that must count but may be a secret. */
const char *inputs_text_digest(struct scope *scope, struct bytes text);

bool inputs_is_after(const struct timespec *time, const struct timespec *other);
