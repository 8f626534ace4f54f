/* What `expid search` and `expid results` have in common. */
#pragma once

#include "cli/remote/remote.h"

enum {
    SEARCH_TABLE_ROWS = 100
};

extern const struct command_option search_filters[];

/* `path` with the options, and with each operand as a condition. */
const char *search_path(const struct remote *remote, const char *path);

/* `path` with each value of an option as a query parameter. */
const char *search_add_repeated(const struct invocation *call, const char *path, const char *option,
                                const char *parameter);

/* A note for each condition that names no field, with what may have been meant. */
void search_print_hints(const json_t *reply);
