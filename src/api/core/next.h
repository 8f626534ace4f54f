/*
 * Working out `next`: learn the facts, decide, and then claim or wait if the client asked to.
 *
 * Granting a claim takes two steps: C decides from the facts that it read, and SQL then takes the
 * lock. Another launcher can record or claim in between. So the facts carry a state_version, and
 * SQL grants the claim only if that version is still current. Otherwise we read again. Without this
 * check, two launchers could both be told to start.
 *
 * The service cannot read a launcher's files. When the verdict depends on inputs that the launcher
 * has not given, the reply lists them as `check`, and nothing is claimed, counted or waited for
 * until the launcher asks again. Otherwise it would start a run that is already done.
 *
 * A launcher must settle its stages' outputs before it claims. Most runs have none, so it may claim
 * as it registers, `unless_staged`: if a stage has an output or a holder, nothing is decided.
 */
#pragma once

#include "api/core/question.h"
#include "store/queries/claims.h"
#include "store/queries/shortlist.h"

struct inquiry {
    struct target target;
    struct question question; /* with a holder if a claim is wanted */
    double ttl;
    struct declaration declaration; /* of the claim */
    double deadline;                /* until when a `wait` is held back */
    bool has_schedules;
    struct schedule schedules[UNIT_NONE];
    struct reuse_key
        key;            /* with `has_schedules`: worked out here, as the model may not be stored */
    bool is_launcher;   /* so that a hit counts as reuse */
    bool wants_stages;  /* their outputs and names */
    bool unless_staged; /* the claim's member of that name */
    bool is_staged;     /* so there is no verdict */
    struct id stages[STAGE_COUNT]; /* zeros for one that is lacking, which no node has as its ID */
    call_step *reply;              /* the step after the verdict; NULL to reply with `next` alone */

    struct shortlist shortlist;

    struct scope *reading; /* holds the members below, until the facts are read again */
    struct fact_sheet sheet;
    struct facts facts; /* with those of its peers */
    struct verdict verdict;
    json_t *checks; /* as keys, the inputs that could change the verdict; may be NULL */
    const struct row *claim;
};

/* The functions below take the call's state to be an inquiry, or to begin with one. */
struct inquiry *inquiry_new(struct call *call);

/* Asks about the run of an experiment that has one. Check `lacks_parent_keys` after it. */
void inquiry_set_experiment(struct call *call, const struct experiment *experiment);

/* clang-format off */
#define CLAIM_MEMBERS {"holder", MEMBER_TEXT | MEMBER_REQUIRED}, {"ttl", MEMBER_NUMBER}, DECLARATION_MEMBERS
/* clang-format on */

/* Reads CLAIM_MEMBERS, which have been checked. */
bool inquiry_read_claim(struct call *call, const json_t *claim, const struct place *place,
                        struct error *err);

/* Reads QUESTION_MEMBERS, `wait` and `claim`, as far as the body may have them. */
bool inquiry_read_options(struct call *call, const json_t *body, struct error *err);

/* Takes all of those out of a body, and leaves the experiment. */
bool inquiry_take_options(struct call *call, json_t *body, struct error *err);

/* Adds what the inquiry needs to know to a job. */
void inquiry_ask(struct inquiry *inquiry, struct job *job);

/* The first step; and the step that follows once the inquiry has its `sheet`. */
call_step inquiry_begin, inquiry_decide;

void inquiry_write(struct call *call, const char *key);

/*
 * Writes the output that a launcher with these inputs should read, or null. Adds the inputs that
 * could change that to the keys of `checks`, unless that is NULL.
 */
void output_write(struct buffer *out, const char *key, const struct facts *facts,
                  const json_t *inputs, json_t *checks);

/* Writes a line for the user. Names in it are the users' own, and might break the line. */
void reason_write(struct call *call, const char *key, const char *reason);

/* Checks and reads the body that ends a claim, but for its `inputs`. */
bool claim_read_end(struct call *call, const json_t *body, struct claim_update *update,
                    struct error *err);

bool claim_check_ttl(double ttl, const struct place *place, struct error *err);
