/* A command is data: parsing, checking and --help all come from its description. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct command_option {
    const char *name;        /* without the dashes */
    const char *placeholder; /* "URL"; NULL for a flag that takes no value */
    const char *help;
    const char *variable; /* stands in for an option that is not given; may be NULL */
};

/* One run of a command. */
struct invocation {
    struct scope *scope;
    const struct command *command;
    const char *const *operands; /* ended by NULL; everything after "--" is one */
    size_t operand_count;
    json_t *given; /* each option's name, and where its values are in `arguments` */
    char **arguments;
    int status; /* the exit status, if the command succeeds */
};

enum {
    COMMAND_MAX_GROUPS = 4
};

struct command {
    const char *name;     /* one word, or two: "profile put" */
    const char *operands; /* as --help shows them: "RUN [FILE]" */
    size_t min_operands;
    size_t max_operands;
    const char *summary; /* one short line */
    const char *details; /* may be NULL */
    const char *example;
    /* Tables that end with `{0}`, so that commands can share some. */
    const struct command_option *options[COMMAND_MAX_GROUPS];
    bool (*run)(struct invocation *call, struct error *err);
};

/* Each of a command's options, through all its tables, and then NULL. */
const struct command_option *command_option(const struct command *command, size_t index);

/* Parses the arguments that follow the command's name and runs it, or prints its help. */
bool command_run(const struct command *command, char **arguments, int *status, struct error *err);

/* The value of an option or else of its variable, or NULL. If it is repeated, the last. */
const char *option_text(const struct invocation *call, const char *name);

/* Each value of an option that may be repeated, and then NULL. */
const char *option_nth(const struct invocation *call, const char *name, size_t index);

/* A flag's variable sets it with "1" or "true". */
bool option_flag(const struct invocation *call, const char *name);

/* Leaves `number` as it is if the option is not given. */
bool option_number(const struct invocation *call, const char *name, double *number,
                   struct error *err);
