/* What checkpoints and outputs have in common. */
#pragma once

#include "api/core/call.h"
#include "store/queries/results.h"

/* The members that both are recorded with. */
/* clang-format off */
#define RESULT_MEMBERS {"uri", MEMBER_TEXT | MEMBER_REQUIRED}, {"claim", MEMBER_ID}, \
    {"digest", MEMBER_TEXT}, {"bytes", MEMBER_COUNT}, {"metrics", MEMBER_OBJECT}, \
    {"inputs", MEMBER_OBJECT}
/* clang-format on */

/* Reads those. The body must last for the call. */
bool result_read(struct call *call, const json_t *body, struct result *result, struct error *err);

/* These check and read the whole body of a record. A checkpoint's must last for the call. */
bool checkpoint_read(struct call *call, const json_t *body, const struct target *run,
                     struct result *result, struct error *err);
bool output_read(struct call *call, const json_t *body, const struct target *stage,
                 struct result *result, struct error *err);

/* The same for a correction. It fills `changes` with the columns to set. */
bool correction_read(struct call *call, const json_t *body, bool is_output, struct result *result,
                     json_t *changes, struct error *err);

/* The step that replies to results_record. */
call_step result_reply_recorded;

/* Checks the array of locations that an object may have under `name`, and rewrites each in its
 * normal form. */
bool result_read_copies(struct call *call, json_t *object, const char *name, struct error *err);
