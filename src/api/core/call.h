/* A call is one request to the API, run as a series of steps. Each step either finishes the reply,
 * or passes call_await a job for the store and the step to run once that job is done.
 *
 * A step must not block, and frees nothing. Steps run one at a time, but not always on the same
 * thread. Whatever a later step or a job needs must be in `scope`, because `scratch` is closed as
 * soon as the step returns. */
#pragma once

#include "api/api.h"
#include "config/members.h"
#include "http/route.h"
#include "identity/experiment.h"
#include "reuse/schedule.h"

typedef bool call_step(struct call *call, struct error *err);

struct call {
    struct request *request;
    struct service *service;
    const struct settings *settings;
    struct scope *scope;   /* lasts for the call */
    struct scope *scratch; /* lasts for the step */
    struct buffer *reply;

    const struct token *token; /* NULL for the first admin token, which is not in the database */
    enum role role;

    struct id id;     /* the ID that the path's parameter resolved to */
    struct row found; /* its row from nodes_find; unset if `takes_whole_id` skipped the look-up */
    struct rows rows; /* of the last job */
    void *state;      /* whatever the handler keeps between its steps */

    json_t *parent_keys; /* as reuse/keys/key.h takes them; NULL until some are needed */
    bool lacks_parent_keys;

    struct job *job;
    call_step *then;
    struct lookup *lookup;
    struct conversion *conversion; /* NULL unless a list is wanted as CSV or as a graph */
    bool is_stale; /* set by a failing step to restart the call with fresh settings */
    int restarts;
};

/* Suspends the call until `job` is done, and then runs `then`, which is NULL if the job writes the
 * reply itself. Always true, so that a step can return it. */
bool call_await(struct call *call, struct job *job, call_step *then);

/* Parses the body into `scope`. If `members` is given, the body must be an object with only those
 * members, and an empty body counts as {}. Any text that has been redacted is replaced. */
bool call_read(struct call *call, struct scope *scope, const struct member *members, json_t **body,
               struct error *err);

/* The same for a caller that checks the members itself. */
bool call_read_object(struct call *call, struct scope *scope, json_t **body, struct error *err);

/* As call_read, but replaces nothing. It is for a body with configs, whose IDs depend on what was
 * sent. call_identify and call_text then redact what they give. */
bool call_read_as_sent(struct call *call, struct scope *scope, const struct member *members,
                       json_t **body, struct error *err);

/* For whatever else is to be stored. */
struct redactor call_redactor(const struct call *call, struct scope *scope);

/* A member's text with any credential masked, copied into the call's scope; NULL if absent. */
const char *call_text(struct call *call, const json_t *object, const char *name);

/* A member that has been checked as MEMBER_ID, copied into the call's scope; NULL if absent. */
const struct id *call_id(struct call *call, const json_t *object, const char *name);

/* When a wait of `seconds`, cut to the longest allowed, will end; 0 for no wait. */
double call_deadline(double seconds);

/* Reads a query parameter that must be a number, 0 or more. Leaves `number` alone if it is
 * absent. */
bool call_number(const struct call *call, const char *name, double *number, struct error *err);

/* A query parameter that is "true" or "false". */
bool call_flag(const struct call *call, const char *name, bool *flag, struct error *err);

/* The profile whose secrets rules apply to text that belongs to no config. */
const struct profile *call_default_profile(const struct call *call);

/* Handles an error from identification, and returns false. If the profile is unknown, another
 * server may only just have stored it, so the call restarts once with fresh settings. */
bool call_doubt_profile(struct call *call, struct error *err);

/* experiment_identify, with call_doubt_profile applied to its errors. The nodes are redacted. */
bool call_identify(struct call *call, struct scope *scope, json_t *request, enum rule_report report,
                   struct experiment *experiment, struct error *err);

/* Makes the call start again with fresh settings, since `what` has changed. Returns false. */
bool call_is_stale(struct call *call, const char *what, struct error *err);

/* Works out, for each unit of budget, whether the model's schedule depends on the budget. The
 * experiment must have a model. */
void call_judge(const struct call *call, struct scope *scope, const struct experiment *experiment,
                struct schedule *schedules);

/* The step that replies with the last job's first row, from its column `id` on. */
call_step call_reply_with_row;

/* Sets the status to 201 if something was created, and to 200 otherwise. */
void call_made(struct call *call, bool is_made);

/* Puts `place` in front of the error's pointer. Returns false. */
bool call_blame(struct error *err, const struct place *place);
