-- Helpers that the other files share.
--
-- The files of this folder are loaded in the order of their names into a schema of the release's
-- own, and the server puts that schema's name in place of the prefix that every function, view and
-- type here carries. Tables have no prefix, because all releases share them. During an upgrade this
-- code runs on the next release's tables, which may have more columns. So name the columns that an
-- INSERT fills and that a reply shows.

-- A connection keeps the plans of a function's statements, and a plan that was made while a table
-- was small would go on scanning it when it is large. This restricts functions to index look-ups,
-- and has each statement planned only once.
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

-- A refusal is returned as a value, since an error would undo the rest of the batch. Its `kind` is
-- 'input', 'forbidden' or 'conflict', which go to the client, or 'stale', which makes the server read
-- and decide again.
CREATE FUNCTION code.refusal(kind text, pointer text, message text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT kind || E'\n' || pointer || E'\n' || message
$$;

CREATE FUNCTION code.hex(id bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT encode(id, 'hex')
$$;

-- Whether a text has been redacted in this content, which then keeps the ID that it had before.
CREATE FUNCTION code.is_redacted(content text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT content ~ 'redacted-[0-9a-f]{12}'
$$;

-- An ID as messages show it: its first digits, and a name if the node has one.
CREATE FUNCTION code.short(id bytea) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(code.hex(id), 12) || coalesce(' (' || min(name) || ')', '') FROM name WHERE node = id
$$;

-- The seq of the newest entry in the history.
CREATE FUNCTION code.latest() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT greatest(0, (SELECT max(seq) FROM node), (SELECT max(seq) FROM event))
$$;

CREATE FUNCTION code.iso(moment timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
$$;

-- Splits a value that is a series of 32-byte IDs. `place` counts from 0.
CREATE FUNCTION code.split_ids(ids bytea) RETURNS TABLE (id bytea, place integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT substring(ids FROM place * 32 + 1 FOR 32), place
    FROM generate_series(0, length(ids) / 32 - 1) place
$$;

-- Adds an entry to the history. The caller holds the writers' lock.
CREATE FUNCTION code.add_event(author text, action text, node bytea, detail jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO event (author, action, node, detail)
    VALUES (author, action, node, jsonb_strip_nulls(detail));
END $$;
