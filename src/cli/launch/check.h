/*
 * The check loop. A result serves only a launcher whose files match its inputs, but only the
 * service knows which inputs the stored results have. So it replies with their names, as `check`,
 * and we digest those and ask again.
 */
#pragma once

#include "cli/project/project.h"
#include "cli/remote/remote.h"

/* clang-format off */
#define EXACTNESS_OPTIONS \
    {"exact", NULL, "reuse only what is known to equal an unbroken run", FIELD_TRUE}, \
    {"accept-lossy", NULL, "resume this budget even if that changes the recipe", FIELD_TRUE, "lossy"}
/* clang-format on */

struct checker {
    struct scope *scope;
    struct client *client;
    const struct project *project;
};

/* POSTs `body`, adding to its object `inputs`, until the reply has nothing left to check. */
bool check_ask(const struct checker *checker, const char *path, json_t *body, json_t **reply,
               struct error *err);

/* The same for a command's `body` and `reply`, in the project of the working directory. */
bool check_remote(struct remote *remote, const char *path, struct error *err);

/*
 * Makes a question skip the places in the array `unseen`. It is then never held back, because the
 * holder that it waits for may meanwhile fill those very places. If it is told to wait, call
 * check_pause with the seconds that it was to wait, and start again from the plain question.
 */
void check_skip(json_t *question, json_t *unseen);
void check_pause(double wait);

/* Asks which output of a stage serves a consumer, waiting up to `wait` seconds for a live claim. */
bool check_stage(const struct checker *checker, const char *stage, double wait, json_t **next,
                 struct error *err);

/* The digest of the input output:STAGE, given the output that serves. NULL if it is unreadable.
 * `gaps` is that of gaps:STAGE, for its empty directories. */
const char *check_output_digest(struct scope *scope, const json_t *output, const char **gaps);

/* Remembers how this project last launched a stage, so that its consumers find the same output. */
void check_remember_recipe(const struct project *project, const char *stage, const char *recipe);

/* What was remembered, or NULL. */
const char *check_recall_recipe(struct scope *scope, const struct project *project,
                                const char *stage);
