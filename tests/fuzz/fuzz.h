/* What the libFuzzer targets share. tests/suites/fuzz builds and runs them. */
#pragma once

#include "config/formats/proto/proto.h"

/* Each target defines this. It aborts on a fault. */
void fuzz(struct scope *scope, struct bytes input);

/* Aborts unless the tree's canonical form is JSON that reads back as the same. */
void fuzz_check_tree(struct scope *scope, const json_t *tree);

/* The same, and also that reading it as that message changes nothing. */
void fuzz_check_message(struct scope *scope, const struct proto_message *type, const json_t *tree);

/* test.Batch, of tests/compat/three.proto, from the descriptor set that FUZZ_DESCRIPTORS names. */
const struct proto_message *fuzz_type(void);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
