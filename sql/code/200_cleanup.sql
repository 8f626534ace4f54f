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

-- The results at or below a node that are not missing.
CREATE FUNCTION code.results_under(root bytea) RETURNS TABLE (id bytea, subject bytea)
LANGUAGE plpgsql STABLE STRICT AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT it.id, subject FROM code.covered(root) area, LATERAL (
        SELECT * FROM result WHERE kind = 'checkpoint' AND id = area.id
        UNION ALL
        SELECT * FROM result WHERE kind NOT IN ('model', 'run', 'checkpoint') AND subject = area.id) it
    WHERE NOT missing;
END $$;

-- At least the results whose location is at, inside or above one of these results' locations or copies.
CREATE FUNCTION code.results_around(ids bytea[]) RETURNS SETOF result LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    WITH
    places (place) AS MATERIALIZED (
        SELECT each.location COLLATE "C" FROM result it, code.locations_of(it) each WHERE id = ANY (ids)),
    above (place) AS (
        SELECT DISTINCT array_to_string(parts[:depth], '/')
        FROM places, string_to_array(place, '/') parts, generate_subscripts(parts, 1) depth),
    around AS (
        SELECT id FROM above JOIN result ON location = place
        UNION
        SELECT id FROM places JOIN result
            ON left(location, 400) BETWEEN left(place || '/', 400) AND left(code.end_of(place || '/'), 400)
        WHERE NOT missing)
    SELECT result.* FROM around JOIN result USING (id);
END $$;

-- Of the results that no verdict needs, one page of those that nothing else needs either, after a
-- first row that has only the totals. A location stays if something that stays lies at or in it, or
-- if it lies in one that must stay whole. A record is listed with its copies, and so only if all of
-- them can go. If `owner` is given, the records of other tokens stay. The page ends early at a NULL
-- `uri`, once it holds 16 MiB of locations.
--
-- A training loop asks about its run after every save. So for up to 1,000 results only their
-- surroundings are read, and for more, all the results.
CREATE FUNCTION code.plan_cleanup(unneeded bytea, root bytea, owner text, after bigint, most bigint)
RETURNS TABLE (count bigint, total float8, unsized bigint,
               seq bigint, id bytea, kind text, node bytea, uri text, copies json, bytes bigint, why text)
LANGUAGE sql STABLE SET jit = off SET work_mem = '256MB' AS $$
    WITH
    candidate AS MATERIALIZED (
        SELECT id FROM code.split_ids(unneeded) WHERE root IS NULL OR id IN (SELECT id FROM code.results_under(root))),
    marked AS (
        SELECT *, (place || '/') COLLATE "C" AS folder,
               pinned OR id IN (SELECT node FROM name) OR id IN (SELECT above FROM link WHERE depth = 1)
                      OR id IN (SELECT origin FROM claim WHERE ended IS NULL AND origin IS NOT NULL)
               AS is_in_use
        FROM (SELECT *, location AS place FROM result WHERE (SELECT count(*) > 1000 FROM candidate)
              UNION ALL
              SELECT *, location FROM code.results_around(ARRAY(TABLE candidate))
              WHERE (SELECT count(*) <= 1000 FROM candidate)
              UNION ALL
              SELECT *, jsonb_array_elements_text(copies) FROM result WHERE copies <> '[]') each
        WHERE NOT missing),
    judged AS (
        SELECT seq, id, node, subject, uri, copies, bytes, invalidations, folder,
               is_in_use OR digest IS NOT NULL OR node = subject AS stays_whole,
               is_in_use OR id NOT IN (TABLE candidate) OR (author <> owner) IS TRUE AS stays
        FROM marked OFFSET 0),
    placed AS MATERIALIZED (
        SELECT *, (min(folder) FILTER (WHERE stays) OVER (ORDER BY folder DESC) < code.end_of(folder)
                   OR folder < max(code.end_of(folder)) FILTER (WHERE stays AND stays_whole) OVER (ORDER BY folder))
                  IS TRUE AS is_kept
        FROM judged),
    free AS MATERIALIZED (
        SELECT DISTINCT ON (folder) * FROM placed
        WHERE NOT is_kept AND id NOT IN (SELECT id FROM placed WHERE is_kept AND copies <> '[]')
        ORDER BY folder, bytes DESC NULLS LAST, seq)
    SELECT weigh.*, 0 AS seq, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM (SELECT array_agg(folder), array_agg(bytes) FROM free) whole (folders, sizes),
        code.weigh(folders, sizes)
    UNION ALL
    SELECT NULL, NULL, NULL, seq, id, CASE WHEN node = subject THEN 'output' ELSE 'checkpoint' END, node,
           CASE WHEN fits THEN uri END, CASE WHEN fits THEN copies::json END, bytes,
           CASE WHEN invalidations = '{}' THEN 'superseded' ELSE 'invalidated' END
    FROM (SELECT *, sum(length(uri) + length(copies::text)) OVER (ORDER BY seq) < 16 << 20 AS fits
          FROM (SELECT DISTINCT ON (seq) * FROM free WHERE seq > after ORDER BY seq LIMIT most) page) sized
    ORDER BY seq
$$;

-- Marks what the user has deleted as missing, with its copies. Any twin loses those locations too.
CREATE FUNCTION code.confirm_cleanup(ids bytea, who text,
                                OUT refusal text, OUT count bigint, OUT bytes float8)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    places text[];
    sizes bigint[];
    place text;
    there result;
BEGIN
    PERFORM code.lock_out_writers(); -- There may be more locations than there are locks.
    SELECT fault INTO refusal
    FROM code.split_ids(ids) given LEFT JOIN result USING (id),
         coalesce(CASE WHEN author IS NULL THEN code.refusal('input', '/deleted/' || given.place,
                                                    'no checkpoint or output has the ID ' || code.hex(id)) END,
                  CASE WHEN author <> who THEN code.check_owner(author, who, code.short(id)) END) fault
    WHERE fault IS NOT NULL ORDER BY given.place LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;

    SELECT coalesce(array_agg(location), '{}'), array_agg(size) INTO places, sizes
    FROM (SELECT freed.location, max(twin.bytes)
          FROM code.split_ids(ids) JOIN result it USING (id), code.locations_of(it) freed
          JOIN result twin ON code.is_at(twin.location, twin.copies, freed.location) AND NOT twin.missing
          WHERE NOT it.missing GROUP BY 1) each (location, size);
    SELECT weigh.count, total INTO count, bytes
    FROM code.weigh(ARRAY(SELECT unnest(places) || '/'), sizes);

    FOREACH place IN ARRAY places LOOP
        FOR there IN SELECT * FROM result WHERE code.is_at(location, copies, place) AND NOT missing LOOP
            PERFORM code.take_location(there, place, who, 'result.deleted', '{}');
        END LOOP;
    END LOOP;
END $$;

CALL code.plan_by_index('code.confirm_cleanup', 'code.borrowers', 'code.results_under', 'code.results_around');
-- The planner greatly overestimates a recursive walk, and would spend its time zeroing a hash table.
ALTER FUNCTION code.results_under SET work_mem = '1MB';
ALTER FUNCTION code.results_around SET enable_hashagg = off;
ALTER FUNCTION code.borrowers RESET enable_hashjoin;
