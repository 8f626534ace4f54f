/* What the store knows of a subject, which is a model or a stage, as a verdict needs it. */
#pragma once

#include "identity/node.h"
#include "reuse/verdict.h"
#include "store/engine/job.h"

/* What can be asked for. The SQL function `facts` knows these numbers. */
enum {
    FACTS_RESULTS = 1,
    FACTS_HEAD = 2,          /* with FACTS_PEERS: live claims, and a model's schedule */
    FACTS_STATE_VERSION = 4, /* with the head: what taking a claim and watching need */
    FACTS_NAMES = 8,
    FACTS_INPUTS = 16, /* with the results: the names and digests in their sets of inputs */
    FACTS_PEERS = 32,  /* with the head and results: those of the equivalent subjects too */
    FACTS_SAVED = 64,  /* of a run, and only in a registration */
};

struct facts {
    struct id subject;
    struct progress progress; /* its schedules are the caller's to fill in */
    struct row *results;      /* beside each of its checkpoints */
    json_t *holds;            /* beside each of its holds */
    int64_t state_version;
    struct bytes names; /* a JSON array, if it has any */
    bool is_reused;     /* for a run: whether its reuse has been counted */
    double saved;       /* by that */

    const char *rules; /* NULL unless it is a model that was stored before */
    struct bytes schedule;
    uint64_t rules_hash;
    int64_t revision; /* of the stored profiles, at that moment */
    bool has_schedules;
    bool is_joined; /* see joining.h */

    bool has_head;
    const char *barred;   /* why no claim on it would be granted, or NULL */
    struct reuse_key key; /* as stored */
    int64_t key_revision;
    struct bytes reads; /* a JSON object of the names that its code has recorded, if it has */
};

/* The facts of all the subjects that a job asked about. */
struct fact_sheet {
    struct facts *subjects; /* in the order of their IDs */
    size_t count;
    struct input_set *input_sets; /* of all their results, likewise */
    size_t input_set_count;
    bool made_something;
    bool is_cut_short; /* a shortlist was too long, and holds only what its run has delivered */
};

struct job *facts_job(struct scope *scope);

/* Adds a subject to such a job, or to a registration. */
void facts_ask(struct job *job, const struct id *subject, unsigned detail);

/*
 * The same, with FACTS_PEERS. `key` may be NULL if the subject is known to be stored. `focus` is
 * NULL for all the results, or else comes from shortlist.h and needs FACTS_INPUTS.
 */
void facts_ask_with_peers(struct job *job, const struct id *subject, const struct reuse_key *key,
                          unsigned detail, const char *focus);

/* False if a registration was refused. The sheet borrows from the rows. */
bool facts_read(struct scope *scope, struct rows rows, struct fact_sheet *sheet, struct error *err);

/* Compares each set of inputs with those of a question, as a verdict needs. `given` may be NULL. */
void facts_compare_inputs(struct scope *scope, struct fact_sheet *sheet, const json_t *given);

/* Empty facts if the sheet has none. */
struct facts facts_about(const struct fact_sheet *sheet, const struct id *subject);

/* Fills in the stored schedules, unless the profile's rules have changed since. */
bool facts_recall_schedules(const struct profile *profile, struct facts *facts);

/* Fills in those of one subject, if the sheet has it, as the caller has judged them. */
void facts_give_schedules(struct fact_sheet *sheet, const struct id *subject,
                          const struct schedule schedules[UNIT_NONE]);

/* Fills them in from the model's preimage. */
bool facts_judge_schedules(struct scope *scope, const struct profile *profile,
                           struct bytes preimage, struct facts *facts, struct error *err);

/* Sets the `from` of a checkpoint, which is among those before it unless it is stranded. */
void facts_link_origin(struct checkpoint *checkpoints, size_t index, struct row row);

/* The row of one of its checkpoints. */
static inline struct row facts_row(const struct facts *facts, const struct checkpoint *checkpoint)
{
    return facts->results[checkpoint - facts->progress.checkpoints];
}
