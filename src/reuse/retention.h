/*
 * Which of a model's checkpoints a clean-up must leave alone.
 *
 * Users delete whatever the clean-up lists, so a checkpoint that is wrongly left unmarked here is
 * lost. Deleting all that is unmarked must change no launcher's answer, whatever its inputs, its
 * layout and the resumes that it accepts, and must leave each run its best checkpoint.
 */
#pragma once

#include "reuse/checkpoint.h"

/* Each page of a plan is worked out from the whole registry as it then is, so pages can be long. */
enum {
    CLEANUP_MAX_LIMIT = 100000
};

/*
 * `budgets` are those of the model's runs. `metrics` and `is_needed` have an element for each
 * checkpoint; one of `metrics` may be NULL. The progress had best come from fit_summarize.
 */
void retention_mark(const struct progress *progress, const json_t *const *metrics,
                    const struct budget *budgets, size_t budget_count, bool *is_needed);
