/* A command is data: parsing, checking and --help all come from its description. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* How an option is put in the body of a request, by cli/input/fields.h. */
enum field_type {
    FIELD_NONE, /* it is not: the command reads it */
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_DURATION,     /* seconds, or a number and one of s, m, h and d */
    FIELD_TRUE,         /* a flag that sets the member */
    FIELD_FALSE,        /* a flag that clears it */
    FIELD_LOCATION,     /* a URI, or a path, which is resolved in full if it exists */
    FIELD_METRICS,      /* NAME=NUMBER, repeated */
    FIELD_FINGERPRINTS, /* SCHEME:VALUE, repeated */
};

/* A row in a table of options stops after the last thing that it has. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct command_option {
    const char *name;        /* without the dashes */
    const char *placeholder; /* "URL"; NULL for a flag that takes no value */
    const char *help;
    enum field_type field;
    const char *member;   /* of the body; NULL if it is named as the option is */
    const char *variable; /* stands in for an option that is not given; may be NULL */
};

/* One run of a command. */
struct invocation {
    struct scope *scope;
    const struct command *command;
    const char *const *operands; /* ended by NULL; everything after "--" is one */
    size_t operand_count;
    size_t before_dashes; /* how many operands came before any "--" */
    json_t *given;        /* each option's values, by its name; they need not be UTF-8 */
    int status;           /* the exit status, if the command succeeds */
};

enum {
    COMMAND_MAX_GROUPS = 4
};

struct command {
    const char *name;     /* one word, or two: "profile put" */
    const char *operands; /* "RUN [FILE...]", which also says how many there may be; or NULL */
    const char *summary;  /* one short line */
    const char *details;  /* may be NULL */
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

/* Whether the option was typed, whatever its variable says. */
bool option_is_typed(const struct invocation *call, const char *name);

/* A flag's variable sets it with "1" or "true". */
bool option_flag(const struct invocation *call, const char *name);

/* Leaves `number` as it is if the option is not given. */
bool option_number(const struct invocation *call, const char *name, double *number,
                   struct error *err);

/* The same for a whole number above 0. */
bool option_count(const struct invocation *call, const char *name, size_t *count,
                  struct error *err);

/* An environment variable's value, or NULL if it is unset or empty. */
const char *variable_text(const char *name);
