/* The config.yaml of Weights & Biases, which wraps each field as {desc: ..., value: ...}. */
#pragma once

#include <jansson.h>

/* If `document` is such a file, leaves the user's own fields in it, unwrapped. */
void wandb_unwrap(json_t *document);
