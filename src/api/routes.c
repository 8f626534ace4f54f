#include "api/routes.h"

#include "api/formats/export_format.h"

#define PAGED "limit cursor format"
#define FILTERED                                                                                   \
    "where... under built_on profile tag... author since until state ids facet fingerprint "

/* clang-format off */
const struct route api_routes[] = {
    {"GET",    "/healthz",                      ROLE_ANYONE, .handle = health_live, .is_routine = true},
    {"GET",    "/readyz",                       ROLE_ANYONE, .handle = health_ready, .is_routine = true},
    {"GET",    "/openapi.json",                 ROLE_ANYONE, .handle = health_openapi},
    {"GET",    "/",                             ROLE_ANYONE, .handle = web_page},
    {"GET",    "/web/{file}",                   ROLE_ANYONE, .handle = web_file},
    {"GET",    "/web/{folder}/{file}",          ROLE_ANYONE, .handle = web_file},

    {"POST",   "/v1/ids",                       ROLE_READER, .handle = experiments_identify},
    {"POST",   "/v1/experiments",               ROLE_JOB,    .handle = experiments_register},
    {"GET",    "/v1/models/{id}/resume",        ROLE_READER, experiments_resume, "model", "epochs steps wait layout inputs exact lossy", .takes_whole_id = true},
    {"GET",    "/v1/models/{id}/schedule",      ROLE_READER, schedule_show, "model", .takes_whole_id = true},
    {"POST",   "/v1/parse",                     ROLE_READER, .handle = experiments_parse},
    {"POST",   "/v1/sweeps",                    ROLE_JOB,    sweeps_plan, .is_heavy = true},
    {"POST",   "/v1/explain",                   ROLE_READER, explain_experiment, .is_heavy = true},
    {"POST",   "/v1/diff",                      ROLE_READER, diff_compare, .is_heavy = true},

    {"POST",   "/v1/runs/{id}/checkpoints",     ROLE_JOB,    checkpoints_record, .names = "run"},
    {"GET",    "/v1/runs/{id}/checkpoints",     ROLE_READER, results_list_of_node, "run", .queries = PAGED " order"},
    {"GET",    "/v1/models/{id}/checkpoints",   ROLE_READER, results_list_of_model, "model", .queries = PAGED " order"},
    {"PATCH",  "/v1/models/{id}/checkpoints",   ROLE_WRITER, results_patch_model, .names = "model"},
    {"GET",    "/v1/checkpoints/{id}",          ROLE_READER, results_show, .names = "checkpoint"},
    {"GET",    "/v1/checkpoints/{id}/curve",    ROLE_READER, results_list_curve, "checkpoint", .queries = PAGED},
    {"PATCH",  "/v1/checkpoints/{id}",          ROLE_JOB,    results_patch, .names = "checkpoint"},
    {"POST",   "/v1/checkpoints/{id}/missing",  ROLE_JOB,    checkpoints_report_missing, .names = "checkpoint"},
    {"POST",   "/v1/nodes/{id}/outputs",        ROLE_JOB,    outputs_record, .names = "node"},
    {"GET",    "/v1/nodes/{id}/outputs",        ROLE_READER, results_list_of_node, "node", .queries = PAGED},
    {"GET",    "/v1/outputs/{id}",              ROLE_READER, results_show, .names = "output"},
    {"PATCH",  "/v1/outputs/{id}",              ROLE_JOB,    results_patch, .names = "output"},

    {"POST",   "/v1/nodes/{id}/next",           ROLE_READER, claims_foresee, .names = "node"},
    {"POST",   "/v1/nodes/{id}/claims",         ROLE_JOB,    claims_create, .names = "node"},
    {"POST",   "/v1/claims/{id}/heartbeat",     ROLE_JOB,    claims_heartbeat, "claim", .takes_whole_id = true, .is_unlimited = true, .is_routine = true},
    {"POST",   "/v1/claims/{id}/end",           ROLE_JOB,    claims_finish, "claim", .takes_whole_id = true, .is_unlimited = true},
    {"POST",   "/v1/claims/{id}/provenance",    ROLE_JOB,    provenance_add, "claim", .takes_whole_id = true},
    {"POST",   "/v1/runs/{id}/attempts",        ROLE_WRITER, past_attempts_add, .names = "run"},
    {"GET",    "/v1/claims/{id}/provenance",    ROLE_READER, provenance_show, .names = "claim"},
    {"POST",   "/v1/nodes/{id}/journal",        ROLE_JOB,    journal_replay, .names = "node"},
    {"GET",    "/v1/clock",                     ROLE_READER, .handle = journal_clock},
    {"GET",    "/v1/claims/{id}",               ROLE_READER, claims_show, .names = "claim"},
    {"GET",    "/v1/claims",                    ROLE_READER, claims_search, .queries = "node live state order " PAGED},

    {"POST",   "/v1/nodes",                     ROLE_JOB,    .handle = nodes_create},
    {"GET",    "/v1/nodes",                     ROLE_READER, search_nodes, .queries = FILTERED "kind order sort count defaults " PAGED},
    {"GET",    "/v1/results",                   ROLE_READER, table_of_results, .queries = FILTERED "sort best group_over... column... all_fields " PAGED, .is_heavy = true},
    {"GET",    "/v1/fields",                    ROLE_READER, table_of_fields, .queries = FILTERED "kind"},
    {"GET",    "/v1/nodes/{id}",                ROLE_READER, nodes_get, "node", .takes_whole_id = true},
    {"GET",    "/v1/nodes/{id}/preimage",       ROLE_READER, nodes_preimage, "node", .takes_whole_id = true},
    {"GET",    "/v1/nodes/{id}/ancestors",      ROLE_READER, nodes_above, "node", .queries = "kind depth " PAGED},
    {"GET",    "/v1/nodes/{id}/descendants",    ROLE_READER, nodes_below, "node", .queries = "kind depth " PAGED},
    {"GET",    "/v1/nodes/{id}/equivalents",    ROLE_READER, nodes_beside, "node", .queries = PAGED},
    {"POST",   "/v1/nodes/{id}/fingerprints",   ROLE_JOB,    fingerprints_add, .names = "node"},
    {"POST",   "/v1/fingerprints/{scheme}",     ROLE_READER, .handle = fingerprints_compute},

    {"GET",    "/v1/profiles",                  ROLE_READER, profiles_list, .queries = PAGED},
    {"GET",    "/v1/profiles/{name}",           ROLE_READER, .handle = profiles_get},
    {"PUT",    "/v1/profiles/{name}",           ROLE_ADMIN,  .handle = profiles_store},
    {"POST",   "/v1/profiles/{name}/preview",   ROLE_READER, profiles_try, .queries = "of"},
    {"POST",   "/v1/profiles/{name}/migrate",   ROLE_ADMIN,  .handle = equivalences_migrate},

    {"POST",   "/v1/equivalences",              ROLE_WRITER, .handle = equivalences_create},
    {"POST",   "/v1/equivalences/preview",      ROLE_WRITER, .handle = equivalences_foresee},
    {"GET",    "/v1/equivalences",              ROLE_READER, equivalences_search, .queries = PAGED},
    {"GET",    "/v1/equivalences/{id}",         ROLE_READER, equivalences_show, .names = "equivalence"},
    {"POST",   "/v1/equivalences/{id}/undo",    ROLE_WRITER, equivalences_revert, .names = "equivalence"},

    {"POST",   "/v1/nodes/{id}/invalidate",     ROLE_WRITER, invalidations_create, .names = "node"},
    {"GET",    "/v1/nodes/{id}/invalidate",     ROLE_READER, invalidations_foresee, "node", .queries = PAGED},
    {"GET",    "/v1/invalidations",             ROLE_READER, invalidations_search, .queries = PAGED},
    {"POST",   "/v1/invalidations/{id}/undo",   ROLE_WRITER, invalidations_revert, .names = "invalidation"},
    {"GET",    "/v1/invalidations/{id}/undo",   ROLE_READER, invalidations_foresee_undoing, .names = "invalidation"},
    {"GET",    "/v1/cleanup",                   ROLE_READER, cleanup_list, .queries = "under " PAGED},
    {"POST",   "/v1/cleanup",                   ROLE_WRITER, .handle = cleanup_record},
    {"POST",   "/v1/moves",                     ROLE_WRITER, .handle = results_move},

    {"PUT",    "/v1/names/{name}",              ROLE_JOB,    .handle = names_put},
    {"GET",    "/v1/names/{name}",              ROLE_READER, .handle = names_show},
    {"DELETE", "/v1/names/{name}",              ROLE_JOB,    names_remove, .queries = "expect"},
    {"GET",    "/v1/names",                     ROLE_READER, names_search, .queries = "prefix " PAGED},
    {"PATCH",  "/v1/nodes/{id}",                ROLE_JOB,    names_annotate_node, .names = "node"},
    {"GET",    "/v1/events",                    ROLE_READER, events_search, .queries = "node name author action type since until order wait " PAGED},
    {"GET",    "/v1/activity",                  ROLE_READER, activity_list, .queries = "author action until utc_offset " PAGED},

    {"GET",    "/v1/stats",                     ROLE_READER, stats_show, .queries = "interval periods"},
    {"GET",    "/metrics",                      ROLE_READER, .handle = metrics_show, .is_routine = true},

    {"GET",    "/v1/export",                    ROLE_READER, export_registry, .queries = "node cursor"},
    {"POST",   "/v1/import",                    ROLE_ADMIN,  import_registry, .queries = "offset", .max_body = IMPORT_MAX_BODY},
    {"POST",   "/v1/redactions",                ROLE_ADMIN,  .handle = redactions_create},
    {"GET",    "/v1/verify",                    ROLE_READER, verify_registry, .queries = "cursor part parts"},
    {"GET",    "/v1/nodes/{id}/openlineage",    ROLE_READER, export_run_events, "node", .queries = "limit cursor"},

    {"POST",   "/v1/tokens",                    ROLE_ADMIN,  .handle = tokens_create},
    {"GET",    "/v1/tokens",                    ROLE_ADMIN,  tokens_search, .queries = PAGED},
    {"PATCH",  "/v1/tokens/{name}",             ROLE_ADMIN,  .handle = tokens_expire},
    {"DELETE", "/v1/tokens/{name}",             ROLE_ADMIN,  .handle = tokens_revoke},
    {"GET",    "/v1/whoami",                    ROLE_READER, .handle = tokens_whoami},
    {"POST",   "/v1/tickets",                   ROLE_READER, .handle = tickets_create},
    {"POST",   "/v1/sessions",                  ROLE_ANYONE, .handle = sessions_create},
    {"DELETE", "/v1/session",                   ROLE_READER, .handle = sessions_end},
    {0},
};
/* clang-format on */
