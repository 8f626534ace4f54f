/*
 * A few bytes from which the store can tell how many fields two experiments differ in.
 *
 * Each field, with its value, flips four bits. Fields that two experiments share cancel out, so the
 * bits that differ count the others. Sketches are stored: how they are made must not change.
 */
#pragma once

#include "identity/compare.h"

struct sketch {
    unsigned char bits[64]; /* of the corpus config, the model config and the extra parents */
    uint64_t recipe;        /* a hash of the model config alone */
};

/* The chain must reach a model. */
struct sketch sketch_of(const struct chain *chain);
