/* The fields that a launcher adds to a model's config, so that they count in its ID. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define COUNTED_OPTIONS \
    {"code", "LABEL|PATH", "the code's version, or a file or directory to hash; repeatable"}, \
    {"replicate", "N", "train the same thing again on purpose, as repeat number N"}
/* clang-format on */

/* Gives the values of --code as an array, and fails if there are none. */
bool counted_parts(const struct invocation *call, json_t **parts, struct error *err);

/* Gives {"code", "replicate"}, as the Python client makes them. */
bool counted_fields(const struct invocation *call, json_t *code, json_t **fields,
                    struct error *err);

/* Sets each member of `fields`, and fails if the config gives one of them another value. */
bool counted_set_all(json_t *config, json_t *fields, struct error *err);
