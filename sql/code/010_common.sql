-- What the other functions share.

-- A function keeps its plans, and those made while a table was small would scan it when it is
-- large. This holds a function to index look-ups, planned once.
CREATE PROCEDURE code.plan_by_index(VARIADIC functions regproc[]) LANGUAGE plpgsql AS $$
DECLARE
    target regprocedure;
BEGIN
    FOREACH target IN ARRAY functions LOOP
        EXECUTE format('ALTER FUNCTION %s SET plan_cache_mode = force_generic_plan SET jit = off
                        SET enable_seqscan = off SET enable_material = off SET enable_hashjoin = off
                        SET enable_mergejoin = off SET enable_memoize = off
                        SET work_mem = ''64MB''', target);
    END LOOP;
END $$;

-- A refusal is a value, not an error, so that it does not undo the rest of a batch. Its code is
-- 'input' or 'conflict'; or 'stale', which has the server look again.
CREATE FUNCTION code.refusal(code text, pointer text, message text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT code || E'\n' || pointer || E'\n' || message
$$;

CREATE FUNCTION code.hex(id bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT encode(id, 'hex')
$$;

-- An ID as a message shows it.
CREATE FUNCTION code.short(id bytea) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(code.hex(id), 12) || coalesce(' (' || min(name) || ')', '') FROM name WHERE node = id
$$;

-- The last number in the history.
CREATE FUNCTION code.latest() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT greatest(0, (SELECT max(seq) FROM node), (SELECT max(seq) FROM event))
$$;

CREATE FUNCTION code.iso(moment timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
$$;

-- The IDs that lie end to end in one value.
CREATE FUNCTION code.split_ids(ids bytea) RETURNS TABLE (id bytea, place integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT substring(ids FROM place * 32 + 1 FOR 32), place
    FROM generate_series(0, length(ids) / 32 - 1) place
$$;

CREATE FUNCTION code.add_event(author text, action text, node bytea, detail jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO event (author, action, node, detail)
    VALUES (author, action, node, jsonb_strip_nulls(detail));
END $$;
