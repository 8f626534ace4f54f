#include "store/queries/journal.h"

void journal_put_result(struct scope *scope, const struct result *result, json_t *entry)
{
    const struct checkpoint *checkpoint = &result->checkpoint;
    /* jansson makes no number of NaN, so those members are left out. */
    json_t *row =
        json_pack("{s:o*, s:o*, s:o*, s:b, s:b, s:s*, s:s*, s:s*, s:s*, s:O*}", "epoch",
                  json_real(checkpoint->position[UNIT_EPOCHS]), "step",
                  json_real(checkpoint->position[UNIT_STEPS]), "bytes", json_real(result->bytes),
                  "resumable", checkpoint->resumable, "final", checkpoint->final, "layout",
                  checkpoint->layout, "uri", result->uri, "location", result->location, "digest",
                  result->digest, "metrics", result->metrics);
    json_object_update_new(entry, json_pack("{s:o, s:s, s:O, s:O*, s:O*}", "row", row, "result",
                                            id_hex(&checkpoint->id).text, "terms",
                                            result_terms(scope, result), "inputs", result->inputs,
                                            "fingerprints", result->fingerprints));
    if (result->preimage.data)
        json_object_set_new(entry, "preimage",
                            json_stringn(result->preimage.data, result->preimage.size));
    if (result->from)
        json_object_set_new(entry, "from", json_string(id_hex(result->from).text));
}

struct job *journal_apply(struct scope *scope, const struct target *target, const struct id *claim,
                          const json_t *launch, const json_t *entries, const char *author)
{
    static const struct query query = {POOL_SWEEP, .sql = "SELECT * FROM code.replay_journal($*)"};
    return job_new(scope, &query,
                   PARAMS({"which", param_id(claim)}, TARGET_PARAMS(target),
                          {"launch", param_jsonb(scope, launch)},
                          {"entries", param_jsonb(scope, entries)}, {"who", param_text(author)}));
}

struct job *journal_read_clock(struct scope *scope)
{
    static const struct query query = {POOL_LOOKUP, .sql = "SELECT now() AS now"};
    return job_new(scope, &query, NO_PARAMS);
}
