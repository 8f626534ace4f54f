/* What the commands that call the service have in common. */
#pragma once

#include "cli/input/fields.h"
#include "cli/output/table.h"
#include "cli/remote/pages.h"

/* Rows for a command's table of options. */
/* clang-format off */
#define JSON_OPTION {"json", NULL, "print the reply as JSON"}
#define CSV_OPTION {"csv", NULL, "print CSV"}
#define LAYOUT_OPTION {"layout", "TEXT", "resume no checkpoint of another shard layout", FIELD_TEXT}
#define WAIT_OPTION {"wait", "SECONDS", "while another holds the run, wait up to this long"}
/* clang-format on */

extern const struct command_option json_options[]; /* --json alone */
extern const struct command_option list_options[]; /* --limit, --csv and --json */

/* One run of such a command. */
struct remote {
    const struct invocation *call;
    struct scope *scope;
    struct client client;
    json_t *body;    /* what will be sent; a command may replace it */
    json_t *reply;   /* the latest */
    size_t most;     /* the most items to list, unless --limit is given */
    const char *csv; /* under --csv, the latest list */
};

typedef void printer(const json_t *reply);

/* Fills `body` from the options that have a field type, and does not yet connect. */
bool remote_open(const struct invocation *call, struct remote *remote, struct error *err);

/* The same with a client that is offline, and so needs no token. */
bool remote_open_offline(const struct invocation *call, struct remote *remote, struct error *err);

/* Calls `pattern`, whose `{}` stands for `id` unless that is NULL. A GET has no body. */
bool remote_call(struct remote *remote, const char *method, const char *pattern, const char *id,
                 struct error *err);

/* `path` with each member of `body` as a query parameter. */
const char *remote_with_query(const struct remote *remote, const char *path);

/* Calls a path whose reply says what to do next. Repeats the call while the answer is "wait", for
 * up to --wait seconds. */
bool remote_await(struct remote *remote, const char *method, const char *path, struct error *err);

/* Fetches a list, up to --limit. */
bool remote_list(struct remote *remote, const char *path, struct error *err);

/* Adds names to the IDs in a list that lacks them, as in "77e0 (best)". Does nothing under --json
 * or --csv. */
bool remote_add_names(struct remote *remote, struct error *err);

/* If that member of `object` is a node's name or a prefix of its ID, makes it the whole ID. */
bool remote_complete(struct remote *remote, json_t *object, const char *name, struct error *err);

/* These print the reply, following --json or --csv. They always return true, so that a command can
 * return their result. */
bool remote_print(const struct remote *remote, printer *print);
bool remote_print_record(const struct remote *remote, const struct column *columns);
bool remote_print_list(const struct remote *remote, const struct column *columns);

/* The only operand, or else the value of an environment variable. */
bool remote_operand(const struct invocation *call, const char *variable, const char **value,
                    struct error *err);
