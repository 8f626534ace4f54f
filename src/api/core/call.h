/*
 * A call of the API is a series of steps. Each either finishes the reply, or names a job for the
 * store and the step to run once that is done. A step frees nothing.
 */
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

    const struct token *token; /* NULL for the server's own */
    enum role role;

    struct id id;     /* what the path names */
    struct row found; /* its row from nodes_find, unless the route takes a whole ID as it is */
    struct rows rows; /* of the last job */
    void *state;      /* the resource's own */

    struct job *job;
    call_step *then;
    struct lookup *lookup;
    bool is_stale; /* a step that fails with this set has the call begin again, on fresh settings */
    int restarts;
};

/* `then` is NULL if the job writes the reply. Always true, so that a step can return it. */
bool call_await(struct call *call, struct job *job, call_step *then);

/* Reads the body into the scope. With `members` it must be an object of them, or else empty. */
bool call_read(struct call *call, struct scope *scope, const struct member *members, json_t **body,
               struct error *err);

/* A member's text with any credential masked, copied for the call; or NULL. */
const char *call_text(struct call *call, const json_t *object, const char *name);

/* A member that has been checked as MEMBER_ID, copied for the call; or NULL. */
const struct id *call_id(struct call *call, const json_t *object, const char *name);

/* When a wait of `seconds`, cut to the longest allowed, will end; 0 for no wait. */
double call_deadline(double seconds);

/* A query parameter that is a number, 0 or more. Leaves `number` alone if there is none. */
bool call_number(const struct call *call, const char *name, double *number, struct error *err);

/* A query parameter that is "true" or "false". */
bool call_flag(const struct call *call, const char *name, bool *flag, struct error *err);

/* The profile whose secrets rules apply to text that belongs to no config. */
const struct profile *call_default_profile(const struct call *call);

/* For an error from identification: an unknown profile may only just have been stored. */
bool call_doubt_profile(struct call *call, struct error *err);

/* experiment_identify, with that doubt. */
bool call_identify(struct call *call, struct scope *scope, json_t *request, bool wants_steps,
                   struct experiment *experiment, struct error *err);

/* The schedules of an experiment that has a model. */
void call_judge(const struct call *call, struct scope *scope, const struct experiment *experiment,
                struct schedule *schedules);

/* The step that replies with the last job's first row, from its column `id` on. */
call_step call_reply_with_row;

/* Makes the status 201 if something was made. */
void call_made(struct call *call, bool is_made);

/* Puts `place` in front of the error's pointer. Returns false. */
bool call_blame(struct error *err, const struct place *place);
