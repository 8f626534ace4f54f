/* The output directory of a Transformers Trainer. The Python client's `folders` package reads it.
 */
#pragma once

#include "cli/project/project.h"

/*
 * The bodies that record its whole checkpoints, in order of step, less those whose paths are keys
 * of `known`. If Python cannot read them, this says so and gives NULL.
 */
json_t *trainer_dir_records(struct scope *scope, const struct project *project,
                            const char *directory, const json_t *known);

/* The best checkpoint's metrics, if a Trainer in `directory` ended with its weights; or NULL. */
json_t *trainer_dir_best_metrics(struct scope *scope, const struct project *project,
                                 const char *directory);
