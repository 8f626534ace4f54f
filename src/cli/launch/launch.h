/*
 * One use of `expid run`. commands/run.c takes it through these steps, each of which has a file.
 * A launch makes either a model's run or a stage's output; "the node" is that run or stage.
 */
#pragma once

#include "cli/launch/attempt.h"
#include "cli/launch/job.h"
#include "cli/project/code.h"
#include "cli/watcher/watcher.h"
#include "identity/profile/catalog.h"

struct launch {
    /* From the arguments. */
    struct invocation *call;
    struct scope *scope;
    const char *config; /* FILE, or NULL */
    const char *const *words;
    const char *stage; /* the kind given as --stage, or NULL for a model */
    const char *output_dir;
    double grace;
    struct remote remote;

    /* From launch_prepare. */
    struct project project;
    struct code code;
    const struct catalog *catalog;
    const struct profile *profile;
    json_t *request;
    const char *recipe;   /* a digest of the code, the command and the working directory */
    json_t *recipe_parts; /* an array that begins with those three */
    struct watch_plan plan;

    /* From launch_register. */
    json_t *experiment; /* the reply to its registration, or NULL if it has no corpus */
    json_t *parents;    /* the ID of each parent that --parent gives, by role */
    struct attempt attempt;

    /* From launch_find_upstream: by role, the location of each stage's output or parent. */
    json_t *locations;
    json_t *needed; /* the set of the roles whose locations the job depends on */

    /* From launch_start. */
    const char *directory; /* this attempt's own */
    struct job job;
    struct watcher *watcher;
    size_t linked; /* how many of the trackers that the watcher found have been sent */
};

/* prepare.c: reads the config and the code as they are now, and makes the request. */
bool launch_prepare(struct launch *launch, struct error *err);

/* recipe.c: sets a stage's `recipe`. `command` is as it counts. */
bool launch_find_recipe(struct launch *launch, json_t *command, struct error *err);

/* Remembers a stage's recipe. Gives in words how it differs from the last one that this project
 * launched, or NULL. */
const char *launch_remember_recipe(const struct launch *launch);

/* Prints either the warnings about --ignore, or all the others. */
void launch_print_warnings(const json_t *warnings, bool about_ignore);

/* Registers the request, and sets the attempt's node. If it `may_claim`, attempt_begin must follow.
 */
bool launch_register(struct launch *launch, bool may_claim, struct error *err);

/* offline.c: what the service would do. The first sets `experiment`, and the second the attempt. */
bool launch_identify_offline(struct launch *launch, struct error *err);
bool launch_begin_offline(struct launch *launch, struct error *err);

/* The result that an offline job has recorded for itself, or NULL. */
json_t *launch_find_result_offline(struct launch *launch);

/* upstream.c: whether the command or the code asks for the location of what has this role. */
bool launch_uses(const struct launch *launch, const char *role);

/* Finds what the node is made from, and waits until `deadline` for what is not made. */
bool launch_find_upstream(struct launch *launch, double deadline, struct error *err);

/* Fails if something that the job needs is no longer on the disk. */
bool launch_check_upstream(const struct launch *launch, struct error *err);

/* start.c: tells the job its values and starts it, watched. */
bool launch_start(struct launch *launch, struct error *err);

/* provenance.c: records where the attempt comes from, before its job starts. It only warns. */
void launch_record_provenance(struct launch *launch);

/* Sends the `trackers` of a report of the watcher, if there are new ones. `report` may be NULL. */
void launch_link_trackers(struct launch *launch, const json_t *report);

/* The variable that goes with a placeholder: EXPID_OUTPUT_DIR for output_dir. */
const char *launch_variable(struct scope *scope, const char *placeholder);

/* supervise.c: keeps the claim until the job is over. False if it was stopped for losing that. */
bool launch_supervise(struct launch *launch, struct error *err);

/* Records the outcome and ends the claim. `result` is NULL if the job failed. */
bool launch_finish(struct launch *launch, json_t **result, struct error *err);
