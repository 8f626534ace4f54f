-- Listing the results that can be deleted, and noting those that were.
--
-- Users delete each listed location with all that lies inside it. So a location is listed only if no
-- record that must stay is at it or inside it. Which checkpoints a verdict may need is decided in
-- src/reuse/retention.c; this file adds the other reasons to keep one, and the nesting of locations.

-- Sorts after every location inside this one, and before all that follow it.
CREATE FUNCTION code.end_of(folder text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT folder || chr(1114111)
$$;

-- Counts distinct folders and adds up their sizes. A folder inside one whose size is known adds nothing.
CREATE FUNCTION code.weigh(folders text[], sizes bigint[], OUT count bigint, OUT total float8,
                           OUT unsized bigint)
LANGUAGE sql IMMUTABLE AS $$
    SELECT count(*), coalesce(sum(size) FILTER (WHERE is_weighed_above IS NOT TRUE), 0)::float8,
           count(*) FILTER (WHERE size IS NULL AND is_weighed_above IS NOT TRUE)
    FROM (SELECT size, folder < max(code.end_of(folder)) FILTER (WHERE size IS NOT NULL)
                                OVER (ORDER BY folder ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
          FROM unnest(folders COLLATE "C", sizes) given (folder, size)) placed (size, is_weighed_above)
$$;

-- For each subject, who may need its results. `askers` has its own ID, and that of one equivalent
-- model for each code and schedule. `runs` has a line with the preimage of one run for each budget.
CREATE FUNCTION code.borrowers(subjects bytea) RETURNS TABLE (subject bytea, askers bytea, runs bytea)
LANGUAGE sql STABLE AS $$
    WITH
    asked AS MATERIALIZED (SELECT id, key FROM code.split_ids(subjects), code.key_of(id)),
    by_key AS MATERIALIZED (
        SELECT key,
               (SELECT string_agg(id, '') FROM (
                    SELECT DISTINCT ON (schedule, (SELECT code FROM reuse_key WHERE node = id)) id
                    FROM code.members(key) JOIN model USING (id)) kinds) AS askers,
               (SELECT string_agg(preimage || '\x0a', '') FROM (
                    SELECT DISTINCT ON (code.moved_run(run, key)) preimage
                    FROM code.members(key) member JOIN node run ON parent = member.id AND kind = 'run') budgets) AS runs
        FROM (SELECT DISTINCT key FROM asked) keys)
    SELECT id, CASE WHEN askers IS NULL OR askers = id THEN id ELSE id || askers END, runs
    FROM asked JOIN by_key USING (key)
$$;

-- Of the results that no verdict needs, one page of those that nothing else needs either, after a
-- first row that has only the totals. A location stays if something that stays lies at or in it, or
-- if it lies in one that must stay whole.
CREATE FUNCTION code.plan_cleanup(unneeded bytea, root bytea, after bigint, most bigint)
RETURNS TABLE (count bigint, total float8, unsized bigint,
               seq bigint, id bytea, kind text, node bytea, uri text, bytes bigint, why text)
LANGUAGE sql STABLE SET jit = off SET work_mem = '256MB' AS $$
    WITH marked AS (
        SELECT *, location || '/' AS folder,
               pinned OR id IN (SELECT node FROM name) OR id IN (SELECT above FROM link WHERE depth = 1)
                      OR id IN (SELECT origin FROM claim WHERE ended IS NULL AND origin IS NOT NULL)
               AS is_in_use
        FROM result WHERE NOT missing),
    judged AS (
        SELECT seq, id, node, subject, uri, bytes, invalidations, folder,
               is_in_use OR digest IS NOT NULL OR node = subject AS stays_whole,
               is_in_use OR id NOT IN (SELECT id FROM code.split_ids(unneeded))
                         OR root IS NOT NULL AND id NOT IN (SELECT id FROM code.touched(root)) AS stays
        FROM marked OFFSET 0),
    placed AS (
        SELECT *, min(folder) FILTER (WHERE stays) OVER (ORDER BY folder DESC) AS next_to_stay,
               max(code.end_of(folder)) FILTER (WHERE stays AND stays_whole) OVER (ORDER BY folder) AS guarded
        FROM judged),
    free AS MATERIALIZED (
        SELECT DISTINCT ON (folder) * FROM placed
        WHERE (next_to_stay < code.end_of(folder) OR folder < guarded) IS NOT TRUE
        ORDER BY folder, bytes DESC NULLS LAST, seq)
    SELECT weigh.*, 0 AS seq, NULL, NULL, NULL, NULL, NULL, NULL
    FROM (SELECT array_agg(folder), array_agg(bytes) FROM free) whole (folders, sizes),
        code.weigh(folders, sizes)
    UNION ALL
    (SELECT NULL, NULL, NULL, seq, id, CASE WHEN node = subject THEN 'output' ELSE 'checkpoint' END,
            node, uri, bytes, CASE WHEN invalidations = '{}' THEN 'superseded' ELSE 'invalidated' END
     FROM free WHERE seq > after ORDER BY seq LIMIT most)
    ORDER BY seq
$$;

-- Marks what the user has deleted as missing, with any twin at the same location.
CREATE FUNCTION code.confirm_cleanup(ids bytea, who text,
                                OUT refusal text, OUT count bigint, OUT bytes float8)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
    PERFORM code.lock_out_writers(); -- There may be more locations than there are locks.
    SELECT code.refusal('input', '/deleted/' || place, 'no checkpoint or output has the ID ' || code.hex(id))
    INTO refusal FROM code.split_ids(ids) given WHERE (SELECT true FROM result WHERE id = given.id) IS NULL
    ORDER BY place LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;

    WITH gone AS (
        UPDATE result SET missing = true
        WHERE NOT missing AND location = ANY (ARRAY(
            SELECT location FROM code.split_ids(ids) JOIN result USING (id) WHERE NOT missing))
        RETURNING id, node, subject, location, bytes),
    noted AS (
        INSERT INTO event (author, action, node, detail)
        SELECT who, 'result.deleted', CASE WHEN node = subject THEN node ELSE id END,
               jsonb_build_object('result', code.hex(id))
        FROM gone)
    SELECT weigh.count, total INTO count, bytes
    FROM (SELECT array_agg(location || '/'), array_agg(size)
          FROM (SELECT location, max(bytes) FROM gone GROUP BY location) freed (location, size)
         ) whole (folders, sizes), code.weigh(folders, sizes);
END $$;

CALL code.plan_by_index('code.confirm_cleanup', 'code.borrowers');
ALTER FUNCTION code.borrowers RESET enable_hashjoin;
