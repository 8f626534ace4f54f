/* CLgen's IDs for corpora, models and samplers: SHA-1 digests in hex. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct clgen_id {
    char text[41];
};

/* CLgen's hash of a list: the digest of the items, sorted and joined. Sorts them in place. */
struct clgen_id clgen_list_hash(struct bytes *items, size_t count);

#define CLGEN_NO_FILES "da39a3ee5e6b4b0d3255bfef95601890afd80709"
#define CLGEN_NO_FILES_WARNING                                                                     \
    "this is the content ID of no files, which CLgen gives to any corpus beneath a dotted "        \
    "directory, whatever it holds"

/* Adds a `warning` to `reply` if the content ID, which may be NULL, is that one. */
void clgen_warn(const json_t *content_id, json_t *reply);

/*
 * Adds to `reply` the IDs of whatever `config` holds. It is a corpus, a model, a sampler or an
 * instance, in any form that proto_read takes. `content_id` is a string or NULL.
 */
bool clgen_describe(struct scope *scope, const json_t *config, const json_t *content_id,
                    json_t *reply, struct error *err);

/* The same for a request to identify an experiment or a node, as far as they can be computed. */
void clgen_describe_request(struct scope *scope, const json_t *request, json_t *reply);
