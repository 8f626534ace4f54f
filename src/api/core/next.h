/* Working out `next`: learn the facts, decide, and then claim or wait if the client asked to. */
#pragma once

#include "api/core/call.h"
#include "store/queries/claims.h"
#include "store/queries/facts.h"

struct inquiry {
    struct target target;
    struct question question; /* with a holder if a claim is wanted */
    double ttl;
    double deadline; /* until when a `wait` is held back */
    bool has_schedules;
    struct schedule schedules[UNIT_NONE];
    bool is_launcher;              /* so that a hit counts as reuse */
    bool wants_stages;             /* their outputs and names */
    struct id stages[STAGE_COUNT]; /* zeros for one that is lacking, which no node has as its ID */
    call_step *reply;              /* the step after the verdict; NULL to reply with `next` alone */

    struct fact_sheet sheet;
    struct facts facts;
    struct verdict verdict;
    const struct row *claim;
};

/* The functions below take the call's state to be an inquiry, or to begin with one. */
struct inquiry *inquiry_new(struct call *call);

/* Asks about the run of an experiment that has one. */
void inquiry_set_experiment(struct call *call, const struct experiment *experiment);

/* Reads {"holder", "ttl"}, or nothing for NULL. */
bool inquiry_read_claim(struct call *call, const json_t *claim, const struct place *place,
                        struct error *err);

/* Reads the members `wait` and `layout`, which have been checked. */
void inquiry_read_options(struct call *call, const json_t *body);

/* Takes `claim`, `wait` and `layout` out of a body, and leaves the experiment. */
bool inquiry_take_options(struct call *call, json_t *body, struct error *err);

/* Adds what the inquiry needs to know to a job. */
void inquiry_ask(const struct inquiry *inquiry, struct job *job);

/* The first step; and the step that follows once the inquiry has its `sheet`. */
call_step inquiry_begin, inquiry_decide;

void inquiry_write(struct call *call, const char *key);

/* The output that a launcher should use, or null. */
void output_write(struct buffer *out, const char *key, const struct facts *facts);

bool claim_check_ttl(double ttl, const struct place *place, struct error *err);
