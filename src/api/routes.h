/* The route table, and the first step of each call. openapi/ describes the same. */
#pragma once

#include "api/core/call.h"
#include "http/route.h"

extern const struct route api_routes[];

call_step health_live, health_ready, health_openapi;
call_step web_page, web_file;
call_step experiments_identify, experiments_register, experiments_resume, experiments_parse;
call_step sweeps_plan, schedule_show;
call_step explain_experiment, diff_compare;
call_step checkpoints_record, checkpoints_report_missing, outputs_record;
call_step results_list_of_model, results_list_of_node, results_show, results_patch;
call_step results_patch_model, results_move, results_list_curve;
call_step claims_foresee, claims_create, claims_heartbeat, claims_finish, claims_show,
    claims_search;
call_step journal_replay, journal_clock;
call_step provenance_add, provenance_show;
call_step past_attempts_add;
call_step nodes_create, nodes_get, nodes_preimage, nodes_above, nodes_below, nodes_beside;
call_step search_nodes, table_of_results, table_of_fields, stats_show, metrics_show;
call_step fingerprints_compute, fingerprints_add;
call_step profiles_list, profiles_get, profiles_store, profiles_try;
call_step invalidations_create, invalidations_foresee, invalidations_foresee_undoing,
    invalidations_search, invalidations_revert;
call_step equivalences_create, equivalences_foresee, equivalences_search, equivalences_show,
    equivalences_revert, equivalences_migrate;
call_step cleanup_list, cleanup_record;
call_step names_put, names_remove, names_show, names_search, names_annotate_node;
call_step tokens_create, tokens_search, tokens_expire, tokens_revoke, tokens_whoami;
call_step tickets_create, sessions_create, sessions_end;
call_step events_search, activity_list;
call_step redactions_create;
call_step export_registry, export_run_events, import_registry, verify_registry;

/* The step after a registration that concerns the call's node. */
call_step nodes_reply_registered;
