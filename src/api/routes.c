#include "api/routes.h"

#define PAGED "limit cursor"

/* clang-format off */
const struct route api_routes[] = {
    {"GET",   "/healthz",                        health_live,    .is_public = true},
    {"GET",   "/readyz",                         health_ready,   .is_public = true},
    {"GET",   "/openapi.json",                   health_openapi, .is_public = true},

    {"POST",  "/v1/ids",                         .handle = experiments_identify},
    {"POST",  "/v1/experiments",                 .handle = experiments_register},
    {"GET",   "/v1/models/{id}/resume",          experiments_resume, "model", "epochs steps wait layout", .takes_whole_id = true},
    {"POST",  "/v1/parse",                       .handle = experiments_parse},
    {"POST",  "/v1/sweeps",                      sweeps_plan,        .is_heavy = true},
    {"POST",  "/v1/explain",                     explain_experiment, .is_heavy = true},
    {"POST",  "/v1/diff",                        diff_compare,       .is_heavy = true},

    {"POST",  "/v1/runs/{id}/checkpoints",       checkpoints_record,         .names = "run"},
    {"GET",   "/v1/runs/{id}/checkpoints",       results_list_of_node,       "run",   .queries = PAGED},
    {"GET",   "/v1/models/{id}/checkpoints",     results_list_of_model,      "model", .queries = PAGED},
    {"GET",   "/v1/checkpoints/{id}",            results_show,               .names = "checkpoint"},
    {"PATCH", "/v1/checkpoints/{id}",            results_patch,              .names = "checkpoint"},
    {"POST",  "/v1/checkpoints/{id}/missing",    checkpoints_report_missing, .names = "checkpoint"},
    {"POST",  "/v1/nodes/{id}/outputs",          outputs_record,             .names = "node"},
    {"GET",   "/v1/nodes/{id}/outputs",          results_list_of_node,       "node",  .queries = PAGED},
    {"GET",   "/v1/outputs/{id}",                results_show,               .names = "output"},
    {"PATCH", "/v1/outputs/{id}",                results_patch,              .names = "output"},

    {"POST",  "/v1/nodes/{id}/claims",           claims_create,    .names = "node"},
    {"POST",  "/v1/claims/{id}/heartbeat",       claims_heartbeat, "claim", .takes_whole_id = true},
    {"POST",  "/v1/claims/{id}/end",             claims_finish,    "claim", .takes_whole_id = true},
    {"GET",   "/v1/claims/{id}",                 claims_show,      .names = "claim"},
    {"GET",   "/v1/claims",                      claims_search,    .queries = "node live " PAGED},

    {"POST",  "/v1/nodes",                       .handle = nodes_create},
    {"GET",   "/v1/nodes",                       nodes_search,   .queries = "kind facet fingerprint " PAGED},
    {"GET",   "/v1/nodes/{id}",                  nodes_get,      "node", .takes_whole_id = true},
    {"GET",   "/v1/nodes/{id}/preimage",         nodes_preimage, "node", .takes_whole_id = true},
    {"GET",   "/v1/nodes/{id}/ancestors",        nodes_above,    "node", .queries = "kind depth " PAGED},
    {"GET",   "/v1/nodes/{id}/descendants",      nodes_below,    "node", .queries = "kind depth " PAGED},
    {"POST",  "/v1/nodes/{id}/fingerprints",     fingerprints_add, .names = "node"},
    {"POST",  "/v1/fingerprints/{scheme}",       .handle = fingerprints_compute},

    {"GET",   "/v1/profiles",                    profiles_list, .queries = PAGED},
    {"GET",   "/v1/profiles/{name}",             .handle = profiles_get},
    {"PUT",   "/v1/profiles/{name}",             .handle = profiles_store},
    {"POST",  "/v1/profiles/{name}/preview",     profiles_try, .queries = "of"},

    {"POST",  "/v1/nodes/{id}/invalidate",       invalidations_create,  .names = "node"},
    {"GET",   "/v1/nodes/{id}/invalidate",       invalidations_foresee, "node", .queries = PAGED},
    {"GET",   "/v1/invalidations",               invalidations_search,  .queries = PAGED},
    {"POST",  "/v1/invalidations/{id}/undo",     invalidations_revert,  .names = "invalidation"},
    {"GET",   "/v1/cleanup",                     cleanup_list,          .queries = "under " PAGED},
    {"POST",  "/v1/cleanup",                     .handle = cleanup_record},
    {0},
};
/* clang-format on */
