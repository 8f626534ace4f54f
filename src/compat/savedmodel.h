/* The fingerprint of a TensorFlow SavedModel, without TensorFlow. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* In the order of fingerprint.pb. The singleprint is all but the first. */
enum savedmodel_number {
    SAVEDMODEL_CHECKSUM,
    SAVEDMODEL_GRAPH,
    SAVEDMODEL_SIGNATURES,
    SAVEDMODEL_OBJECTS,
    SAVEDMODEL_CHECKPOINT,
    SAVEDMODEL_NUMBERS,
};

/* As TensorFlow names them. */
extern const char *const savedmodel_names[SAVEDMODEL_NUMBERS];

struct savedmodel_fingerprint {
    uint64_t numbers[SAVEDMODEL_NUMBERS];
};

/* From saved_model.pb, and variables/variables.index, whose `data` is NULL if there is none. */
bool savedmodel_compute(struct bytes model, struct bytes index,
                        struct savedmodel_fingerprint *fingerprint, struct error *err);

/* From fingerprint.pb. An absent number is 0. */
bool savedmodel_read_stored(struct bytes stored, struct savedmodel_fingerprint *fingerprint,
                            struct error *err);

/* Adds the numbers, as decimal strings, and `singleprint`. */
void savedmodel_describe(const struct savedmodel_fingerprint *fingerprint, json_t *reply);

/* Appends saved_model.pb as TensorFlow's C++ writes it back, which is what it hashes. */
bool savedmodel_normalize(struct bytes model, struct buffer *out, struct error *err);

/* FarmHash's Fingerprint64, and TensorFlow's way of joining two such. */
uint64_t savedmodel_hash(struct bytes bytes);
uint64_t savedmodel_join(uint64_t a, uint64_t b);
