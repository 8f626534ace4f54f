/* CLgen's IDs for corpora, models and samplers: SHA-1 digests in hex. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct clgen_id {
    char text[41];
};

/* CLgen's hash of a list: the digest of the items, sorted and joined. Sorts them in place. */
struct clgen_id clgen_list_hash(struct bytes *items, size_t count);

/* Adds a `warning` to `reply` if the content ID, which may be NULL, is that of no files. */
void clgen_warn(const json_t *content_id, json_t *reply);

/*
 * Adds to `reply` the IDs of whatever `config` holds. It is a corpus, a model, a sampler or an
 * instance, in any form that proto_read takes. `content_id` is a string or NULL.
 */
bool clgen_describe(struct scope *scope, const json_t *config, const json_t *content_id,
                    json_t *reply, struct error *err);

/* The same, as far as it can, for a request that schema_apply has read. Changes the request. */
void clgen_describe_request(struct scope *scope, json_t *request, json_t *reply);
