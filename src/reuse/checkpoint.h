/* What the reuse rule knows of a model: its checkpoints, and the runs that are in progress. */
#pragma once

#include "reuse/inputs.h"
#include "reuse/keys/key.h"
#include "reuse/schedule.h"

enum budget_free {
    BUDGET_FREE_UNSTATED, /* the schedule rules decide */
    BUDGET_FREE_YES,
    BUDGET_FREE_NO,
};

/* What a launcher has said about whether its training depends on the budget. */
struct declaration {
    enum budget_free budget_free;
    const char *basis;      /* with YES: "code" or "declared" */
    const char *budget_use; /* with NO: a place such as train.py:31, or a clause; may be NULL */
    struct budget decay;    /* of the last phase; a fraction if its unit is UNIT_NONE; 0 if none */
};

/* One of the models that have the asker's reuse key. */
struct peer {
    struct id subject;
    struct reuse_key key;
    const struct peer *asker; /* may be this one */
    struct schedule schedules[UNIT_NONE];
    /* Of the asker: what it says of its use of the budget, or else what its checkpoints say. */
    struct declaration declaration;
    bool has_declared; /* it says so itself */
};

/* How close a training stays to an unbroken run, from the best to the worst. */
enum fidelity {
    FIDELITY_EXACT,
    FIDELITY_UNKNOWN,
    FIDELITY_RANDOM,
    FIDELITY_LOSSY,
};

/* What each walk up a chain of resumes finds from one checkpoint on, so that it can stop there. */
struct summary {
    const struct declaration *use_of_budget; /* the first with BUDGET_FREE_NO, or NULL */
    enum fidelity fidelity_after;
    bool is_withheld;
    bool is_stranded;
    bool is_spliced;
};

/* A stage's output is a checkpoint too: a final one, with no budget and no position. */
struct checkpoint {
    struct id id;
    struct budget budget;       /* of its run */
    double position[UNIT_NONE]; /* its epoch and its step; NaN if not recorded */
    const char *uri;
    const char *copies;            /* a JSON array of locations, as text */
    const char *layout;            /* may be NULL */
    const char *digest;            /* may be NULL */
    const struct checkpoint *from; /* what its training resumed from, which is older; or NULL */
    const struct summary *summary; /* of that chain of resumes; NULL unless from fit_summarize */
    const struct peer *peer;       /* its model; NULL if the asker has no reuse key or peers */
    struct id claim;               /* that it was recorded under; zeros if none */
    struct declaration declaration;
    struct input_set *inputs; /* with those of `from`; NULL if there are none */
    enum resume_kind resume;  /* what resuming from it does */
    bool resumable;
    bool final;
    bool intermediate; /* its program goes on to record the real result */
    bool best;         /* by the trainer's own choice */
    bool pending;      /* its launcher has yet to report its inputs */
    bool withheld;     /* an old ID rule may have filed it under the wrong model */
    bool separate;     /* it was synced from a journal, by an attempt that held no claim */
    bool is_stranded;  /* it was resumed from a model that is no longer equivalent */
    bool missing;
    bool invalid;
};

/* A live claim on one of the model's runs. */
struct hold {
    struct budget budget;
    const char *holder;
    const struct checkpoint *from; /* may be NULL */
    struct id claim;
    struct declaration declaration;
    const struct peer *peer; /* as for a checkpoint */
    const char *author;      /* the name of the holder's token */
};

struct progress {
    struct schedule schedules[UNIT_NONE];
    const struct checkpoint *checkpoints; /* oldest first */
    size_t checkpoint_count;
    const struct hold *holds;
    size_t hold_count;
    const double *rate; /* what progress_rate gives; NULL unless from fit_summarize */
};

/* Whether a checkpoint's or a hold's `peer` is another model than the asker. */
static inline bool peer_is_other(const struct peer *peer)
{
    return peer && peer != peer->asker;
}

/* From the members of the same names, each of which may be NULL. It borrows the two texts. */
struct declaration declaration_of(const json_t *budget_free, const char *basis,
                                  const char *budget_use, const json_t *decay);

/* Sets those four members in `object`, but `decay` only if there is one. */
void declaration_put(const struct declaration *declaration, json_t *object);

/* NaN if it does not record that unit, or if the unit is UNIT_NONE. */
double checkpoint_position(const struct checkpoint *checkpoint, enum unit unit);

/* Steps per epoch; NaN unless it records both. */
double checkpoint_rate(const struct checkpoint *checkpoint);

/* Whether its run ended there, at least one whole epoch or step short of the budget. */
bool checkpoint_is_early_stop(const struct checkpoint *checkpoint);

/* Whether a run of that budget that has come to this checkpoint has its result in it. */
bool checkpoint_completes(const struct checkpoint *checkpoint, struct budget budget);

/*
 * "finished" or "stopped_early" if it completes its own run, and otherwise NULL. This is stored
 * with the record, so that SQL and the launchers need no rule of their own.
 */
const char *checkpoint_outcome(const struct checkpoint *checkpoint);

/* Above zero if `a` is further than `b`, by `unit` or else by the other one. */
int checkpoint_compare(const struct checkpoint *a, const struct checkpoint *b, enum unit unit);

/* NULL if the model has no such checkpoint. */
const struct checkpoint *progress_find(const struct progress *progress, const struct id *id);

/* Steps per epoch, by the newest valid checkpoint that records both; or NaN. */
double progress_rate(const struct progress *progress);

/* Which says more of what a run of that budget will declare. `found` and the result may be NULL. */
const struct checkpoint *checkpoint_more_telling(const struct checkpoint *found,
                                                 const struct checkpoint *newer,
                                                 struct budget budget);

/* What a run of that budget can be expected to declare: what its newest checkpoint did, or else
 * what the model's newest did. */
struct declaration progress_declaration(const struct progress *progress, struct budget budget);
