/* All the commands, from which come dispatch, --help, the manual and shell completion. */
#pragma once

#include "cli/command.h"

#define MENU_PURPOSE "Skip a training that is done, and resume one that is partly done"
#define MENU_EXAMPLE "expid run --data data/ --code train.py -- python3 train.py --out {output_dir}"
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

/* Finds the command that `words`, a list ended by NULL, begins with; or returns NULL. `used` gets
 * the number of words in its name. */
const struct command *menu_find(const char *const *words, size_t *used);

/* If the command's name begins with `word`, returns the rest: its second word, or "". Otherwise
 * returns NULL. */
const char *menu_after(const struct command *command, const char *word);
