/* Reading what a launcher says of itself: its inputs, the resumes it accepts, and its budget's use.
 */
#pragma once

#include "api/core/call.h"
#include "reuse/fit.h"

/* clang-format off */
#define QUESTION_MEMBERS {"layout", MEMBER_TEXT}, {"inputs", MEMBER_OBJECT}, \
    {"exact", MEMBER_BOOLEAN}, {"lossy", MEMBER_BOOLEAN}, {"fresh", MEMBER_BOOLEAN}, \
    {"needs_inputs", MEMBER_BOOLEAN}, {"unseen", MEMBER_ARRAY}
#define DECLARATION_MEMBERS {"budget_free", MEMBER_BOOLEAN}, {"decay", MEMBER_OBJECT}
/* clang-format on */

/* In all of these the body's members have been checked, and what is read lasts for the call. */

/* Reads QUESTION_MEMBERS, and leaves the question's other members alone. */
bool question_read(struct call *call, const json_t *body, struct question *question,
                   struct error *err);

/* Reads the `inputs` of a record or a heartbeat, with credentials masked; NULL if there are none.
 */
bool question_read_recorded_inputs(struct call *call, const json_t *body, const json_t **inputs,
                                   struct error *err);

/* A copy of some names and digests, with credentials masked. `inputs` may be NULL. */
json_t *question_mask_inputs(struct call *call, const json_t *inputs);

/* Reads DECLARATION_MEMBERS, and `basis` and `budget_use` where the body may have them. */
bool question_read_declaration(struct call *call, const json_t *body, const struct place *place,
                               struct declaration *declaration, struct error *err);

/* Refuses all but {"epochs": n}, {"steps": n} and {"fraction": f}. */
bool question_check_decay(const json_t *decay, const struct place *place, struct error *err);

/* Refuses all but an object of names and digests. */
bool question_check_digests(const json_t *inputs, const struct place *place, struct error *err);

/* Writes the member `check` from the keys of `names`, which may be NULL. */
void question_write_checks(struct buffer *out, const json_t *names);
