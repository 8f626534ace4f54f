/* Other systems' fingerprints. Pure and thread-safe.
 *
 * Each scheme has known collisions. So a fingerprint is only a label by which a node can be found,
 * and never decides reuse: that could hand out the result of another experiment. */
#pragma once

#include "identity/profile/catalog.h"

/*
 * Answers a request for one scheme; docs/reference/fingerprints.md has the members of both. The
 * request is JSON text, because some schemes hash how a number is spelt. The scope owns the reply,
 * all of whose values are strings or booleans. An unknown scheme is ERROR_NOT_FOUND.
 */
bool fingerprint_compute(struct scope *scope, const char *scheme, struct bytes request,
                         json_t **reply, struct error *err);

/* Computes CLgen's IDs for the nodes of an experiment's or a node's request, before it is
 * identified. `labels` gets {"model": {"clgen": "..."}, ...}, keyed by kind, or NULL unless the
 * profile is or extends `clgen`. What cannot be computed is left out. It fails only where
 * identification would. */
bool fingerprint_labels(struct scope *scope, const struct catalog *catalog, const json_t *request,
                        json_t **labels, struct error *err);
