/* A command is data: parsing, checking and --help all come from its description. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* How an option becomes a member of a request's body. cli/input/fields.h does the conversion. */
enum field_type {
    FIELD_NONE, /* not sent: the command reads the option itself */
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_DURATION,     /* seconds, or a number and one of s, m, h and d */
    FIELD_TRUE,         /* a flag that sets the member to true */
    FIELD_FALSE,        /* a flag that sets the member to false */
    FIELD_LOCATION,     /* a URI, or a path, which is resolved in full if it exists */
    FIELD_METRICS,      /* NAME=NUMBER, repeated */
    FIELD_FINGERPRINTS, /* SCHEME:VALUE, repeated */
};

/* In a table of options, a row may leave out the trailing members that it does not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct command_option {
    const char *name;        /* without the dashes */
    const char *placeholder; /* "URL"; NULL for a flag that takes no value */
    const char *help;
    enum field_type field;
    const char *member;   /* its name in the body; NULL if that is the option's name */
    const char *variable; /* the environment variable used if it is not given; may be NULL */
};

/* One run of a command. */
struct invocation {
    struct scope *scope;
    const struct command *command;
    const char *const *operands; /* ended by NULL; includes everything after "--" */
    size_t operand_count;
    size_t before_dashes; /* how many operands came before any "--" */
    json_t *given;        /* each option's values, by its name; they need not be UTF-8 */
    json_t
        *data;  /* has `gaps` once --data is hashed, if that found any, so that one walk will do */
    int status; /* the exit status, if the command succeeds */
};

enum {
    COMMAND_MAX_GROUPS = 5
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

/* For iteration over all of a command's tables: the option at `index`, or NULL past the last. */
const struct command_option *command_option(const struct command *command, size_t index);

/* Parses the arguments that follow the command's name and runs it, or prints its help. */
bool command_run(const struct command *command, char **arguments, int *status, struct error *err);

/* The option's value, or else that of its environment variable, or NULL. If the option is repeated,
 * the last value counts. */
const char *option_text(const struct invocation *call, const char *name);

/* For iteration over a repeated option: the value at `index`, or NULL past the last. */
const char *option_nth(const struct invocation *call, const char *name, size_t index);

/* Whether the option is on the command line. Its environment variable is ignored. */
bool option_is_typed(const struct invocation *call, const char *name);

/* Whether the flag is given, or its environment variable is "1" or "true". */
bool option_flag(const struct invocation *call, const char *name);

/* Leaves `number` as it is if the option is not given. */
bool option_number(const struct invocation *call, const char *name, double *number,
                   struct error *err);

/* The same for a whole number above 0. */
bool option_count(const struct invocation *call, const char *name, size_t *count,
                  struct error *err);

/* An environment variable's value, or NULL if it is unset or empty. */
const char *variable_text(const char *name);
