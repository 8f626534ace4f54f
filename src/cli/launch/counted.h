/* The fields that a launcher adds to a model's config, so that they count in its ID. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define COUNTED_OPTIONS \
    {"code", "LABEL|PATH", "the code's version, or a file or directory to hash; repeatable"}, \
    {"replicate", "N", "train the same thing again on purpose, as repeat number N"}
/* clang-format on */

/*
 * Gives {"code", "replicate"}, as clients/python/expid/content.py and launcher.py make them.
 * `more_files`, an array, is hashed along with --code, and `output_dir` must lie outside all of
 * that. Either may be NULL.
 */
bool counted_read(const struct invocation *call, const json_t *more_files, const char *output_dir,
                  json_t **fields, struct error *err);

/* Sets each member of `fields`. */
bool counted_set_all(json_t *config, json_t *fields, struct error *err);

/* "sha256:" and the digest: for text that must count but may be a secret. */
const char *counted_digest(struct scope *scope, struct bytes text);
