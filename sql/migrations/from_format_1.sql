-- Makes a database of format 1 the same as 0019_baseline.sql makes a new one.
--
-- Format 1 kept its functions beside the tables, and its servers never look at the version again
-- once they have started. Dropping those functions is what stops such a server: each of its calls
-- then fails and is rolled back, so it cannot misread or miswrite what later releases store.

DELETE FROM migration;

ALTER TABLE model RENAME judged_by TO rules_hash;
ALTER TABLE shelved RENAME TO index_watermark;

-- Its one row tells up to which seq the nodes have been counted into the ledger.
CREATE TABLE tally_watermark (through bigint NOT NULL);
INSERT INTO tally_watermark SELECT through FROM index_watermark;

-- These are replaced in place, so that what has been granted on them is kept.
CREATE OR REPLACE VIEW report_hourly AS
SELECT hour AS time, sum(models)::bigint AS models, sum(runs)::bigint AS runs,
       sum(checkpoints)::bigint AS checkpoints, sum(hits)::bigint AS hits,
       sum(epochs_saved) AS epochs_saved, sum(steps_saved) AS steps_saved,
       sum(bytes_added) AS bytes_added, sum(sum(bytes_added)) OVER (ORDER BY hour) AS bytes_held,
       max(live_claims) AS live_claims
FROM (TABLE tally
      UNION ALL
      TABLE ledger
      UNION ALL
      SELECT hour, models, runs, checkpoints, 0, 0, 0, 0, 0 FROM node_entry
      WHERE seq > (SELECT through FROM tally_watermark) AND seq <= (SELECT max(seq) FROM node)
      UNION ALL
      SELECT hour_of(now()), 0, 0, 0, 0, 0, 0, 0, count(*) FROM live_claim) parts
GROUP BY hour;

CREATE OR REPLACE VIEW report_claims AS
SELECT claim.created AS time, encode(claim.id, 'hex') AS id, encode(node, 'hex') AS node, kind, holder,
       claim.author, ended IS NULL AND expires > clock_timestamp() AS live, outcome, ended
FROM claim JOIN node ON node.id = claim.node;

CREATE OR REPLACE VIEW report_checkpoints AS
SELECT created AS time, encode(result.id, 'hex') AS id, encode(node, 'hex') AS run,
       encode(subject, 'hex') AS model, rules AS profile, author, epoch, step, bytes, missing,
       invalidations <> '{}' AS invalid, metrics::json
FROM result JOIN model ON model.id = subject;

-- Everything is dropped by name and without CASCADE, so that nothing of the user's own goes with it.
DROP ROUTINE tags_of, plan_by_index, await_standby_at_commit, lock_for_writing, lock_out_writers,
    writers, settled, refusal, hex, short, latest, iso, split_ids, note, find, chain, ancestry,
    invalidations_over, is_invalid, node_page, show_node, ancestors, below, descendants, nearest,
    covered, touched, count_kinds, preview_invalidation, invalidate, undo_invalidation, barred,
    stamp, stamps, facts, add_fingerprints, register, claim_lost, take_over, take_claims,
    update_claims, check_claim, displace, check_unheld, check_result, insert_result, record_results,
    correct_result, settings, lock_tokens, make_token, change_token, make_ticket, redeem_ticket,
    end_session, set_name, annotate, count_reuse, household, search_horizon, shelve, is_indexed,
    pick_block, begin_indexing, end_indexing, run_state, state_of, seqs_of, may_be_in, shortlist,
    sieve, members, find_nodes, show_hits, results_of_hits, tally_nodes, roll_up, stats, exact,
    sequel, with_sources, lineage, spared, export_head, export_lines, begin_export,
    drop_old_exports, read_export, id_in, time_in(jsonb, text), ids_in, target_in,
    invalidations_against, spread,
    import_invalidation, contest_location, merge_result, import_result, import_claim, import_remark,
    import_line, parent_faults, import, result_faults, node_faults, stray_faults, nodes_to_verify,
    ol_facet, ol_dataset, ol_output, ol_run_id, ol_events, open_lineage, end_of, weigh,
    plan_cleanup, confirm_cleanup;
DROP VIEW profile_revision, claim_shown, result_shown, fact, token_shown, name_shown, history,
    target;
DROP FUNCTION names_of;
DROP TYPE node_shown, clause, metric_test, search, hit;

-- The releases that share this database. A release's `version` is the number of its last migration.

-- Each schema into which a release has loaded its sql/code/.
CREATE TABLE code_schema (
    name text PRIMARY KEY,
    version bigint NOT NULL,
    loaded timestamptz NOT NULL DEFAULT now()
);

-- Each server that is running, or was a moment ago.
CREATE TABLE server (
    id bytea PRIMARY KEY,
    release text NOT NULL,
    version bigint NOT NULL,
    code_schema text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(), -- when it started, or came back after a gap
    seen timestamptz NOT NULL DEFAULT now()
);

-- The names that no team may store, since some release has a built-in profile of that name.
CREATE TABLE built_in_profile (name text PRIMARY KEY);

-- Its one row has the oldest version that may serve this database.
CREATE TABLE compatibility (oldest_version bigint NOT NULL);
INSERT INTO compatibility VALUES (19);

-- A migration that older servers cannot work with calls this first, with its own number. Their
-- code goes in the same transaction, so that not one more of their calls succeeds.
CREATE PROCEDURE retire_versions_before(oldest bigint) LANGUAGE plpgsql AS $$
DECLARE
    retired text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('expid'), 0);
    UPDATE compatibility SET oldest_version = greatest(oldest_version, oldest);
    DELETE FROM server WHERE version < oldest;
    FOR retired IN DELETE FROM code_schema WHERE version < oldest RETURNING name LOOP
        EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', retired);
    END LOOP;
END $$;
