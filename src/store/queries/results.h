/* Checkpoints, and the outputs of stages. */
#pragma once

#include "reuse/verdict.h"
#include "store/engine/job.h"
#include "store/queries/target.h"

/* What a client says of a result. Pointers may be NULL, and numbers NaN. */
struct result {
    struct checkpoint checkpoint; /* an output is final, and has no position */
    struct bytes preimage;        /* a checkpoint's */
    const struct id *from;
    const char *uri;
    const char *location;
    const struct id *claim;
    const char *digest;
    double bytes;
    const json_t *metrics;
    const json_t *fingerprints;
    const json_t *inputs;
    enum fidelity fidelity; /* of resuming from `from` */
};

/* Those of its columns that code.record_results takes as one object. */
json_t *result_terms(struct scope *scope, const struct result *result);

/* One row, with `refusal`, `made` and the result. The target must outlive the job. */
struct job *results_record(struct scope *scope, const struct target *target,
                           const struct result *result, const char *author);

/* One row, with `refusal` and the result. `location` goes with a new `uri` among the changes. */
struct job *results_correct(struct scope *scope, const struct id *id, const json_t *changes,
                            const char *location, const struct id *claim, const char *author);

/* One row, with `refusal`, the `count` of the model's checkpoints that had said otherwise, and the
 * number of `others`, which belong to other tokens and stay as they are. */
struct job *results_correct_model(struct scope *scope, const struct id *model,
                                  const struct declaration *declaration, const char *author);

/* The same, for the checkpoints that were withheld until now. */
struct job *results_confirm_model(struct scope *scope, const struct id *model, const char *author);

/* Follows a directory's move or copy. One row, with `refusal`, `count`, `remaining` and `others`.
 */
struct job *results_follow(struct scope *scope, const char *source, const char *target,
                           bool is_copy, const char *author);

/* Notes that a launcher was spared `saved` of the run's budget, unless one has been before. */
struct job *results_count_reuse(struct scope *scope, const struct target *run, double saved);

struct job *results_get(struct scope *scope, const struct id *id);

/* Those of a subject, and if `node` is not NULL only of that node. */
struct job *results_list(struct scope *scope, const struct id *subject, const struct id *node,
                         bool newest_first, struct page page);

/* The positions and metrics on the way to a checkpoint, across the resumes behind it. */
struct job *results_curve(struct scope *scope, const struct id *checkpoint, struct page page);

/* All but `from` and `inputs`, which point to other rows. It borrows from the row. */
struct checkpoint result_row_read(struct row row);

/* Writes a result. Its `inputs` are null if it has some and the query has left them out. */
void result_row_write(struct buffer *out, const char *key, struct row row);

/* The same, with its inputs as JSON from elsewhere. */
void result_row_write_with(struct buffer *out, const char *key, struct row row,
                           struct bytes inputs);
