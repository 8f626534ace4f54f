/* All the commands, from which come dispatch, --help, the manual and shell completion. */
#pragma once

#include "cli/command.h"

#define MENU_PURPOSE "Stable IDs and lineage for experiments, and the checkpoint to resume from"
#define MENU_EXAMPLE "expid register --content-id \"$(expid hash data/)\" model.json"
#define MENU_EXIT_STATUS                                                                           \
    "0 success, 1 failure, 2 bad input, 3 not found, 4 conflict,\n"                                \
    "5 token refused, 6 service unavailable."

/* A heading or a command. */
struct menu_entry {
    const char *topic;
    const struct command *command;
};

extern const struct menu_entry menu[];
extern const size_t menu_size;

/* The command that `words`, ended by NULL, begin with, or NULL. Its name takes `used` of them. */
const struct command *menu_find(const char *const *words, size_t *used);

/* What follows `word` in a command's name: "" or a second word. NULL if it begins otherwise. */
const char *menu_after(const struct command *command, const char *word);
