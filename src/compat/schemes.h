/*
 * Each scheme, as fingerprint_compute calls it: it checks the request and adds members to `reply`,
 * which is an empty object. docs/reference/fingerprints.md has both.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"

bool clgen_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err);
bool lightautoml_answer(struct scope *scope, const json_t *request, json_t *reply,
                        struct error *err);
bool lingvo_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err);
bool savedmodel_answer(struct scope *scope, const json_t *request, json_t *reply,
                       struct error *err);
bool typed_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err);

/* This one hashes how numbers are spelt, so it takes the request as text. */
bool clgen_legacy_answer(struct scope *scope, struct bytes request, json_t *reply,
                         struct error *err);
