/* The output directory of a Transformers Trainer. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* The paths of its checkpoints, whole or not, in order of step. It may itself be one. */
json_t *trainer_dir_list(struct scope *scope, const char *directory);

struct trainer_checkpoint {
    const char *path;
    json_t *state;     /* trainer_state.json */
    json_t *arguments; /* the attributes of the TrainingArguments */
    double world_size;
    double bytes;
    bool is_resumable;
    bool has_epochs; /* false for a dataset without a length */
};

/* Fails, saying what is lacking, unless the checkpoint is whole. */
bool trainer_dir_read(struct scope *scope, const char *path, struct trainer_checkpoint *checkpoint,
                      struct error *err);

/* The body that records it. */
json_t *trainer_dir_record(struct scope *scope, const struct trainer_checkpoint *checkpoint);

/* The best checkpoint's metrics, if a Trainer in `directory` ended with its weights; or NULL. */
json_t *trainer_dir_best_metrics(struct scope *scope, const char *directory);
