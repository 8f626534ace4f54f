-- What the other functions share.

-- A function keeps its plans, and those made while a table was small would scan it when it is
-- large. This holds a function to index look-ups, planned once.
CREATE PROCEDURE plan_by_index(VARIADIC functions regproc[]) LANGUAGE plpgsql AS $$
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

-- A retry may find its write already there, but on this primary alone, if PostgreSQL crashed or was
-- interrupted while it waited for the standby. Only a commit that has written waits, so this writes.
CREATE FUNCTION await_standby_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'expid', '');
    END IF;
END $$;

-- Every writer takes the first lock shared, and then one for each subject or location, in order.
-- It checks in later statements, which see what the last holder of each lock wrote.
CREATE FUNCTION lock_for_writing(subjects bytea[] DEFAULT '{}', locations text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('expid'), 1), await_standby_at_commit();
    IF subjects = '{}' AND locations = '{}' THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(key)
    FROM (SELECT hashtextextended(encode(subject, 'hex'), 0) AS key FROM unnest(subjects) subject
          UNION SELECT hashtextextended(location, 1) FROM unnest(locations) location
          ORDER BY key) keys;
END $$;

-- Waits for the writers, and keeps out new ones until the transaction ends, or its server vanishes.
CREATE FUNCTION lock_out_writers() RETURNS void LANGUAGE sql AS $$
    SELECT set_config('idle_in_transaction_session_timeout', '60s', true), await_standby_at_commit();
    SELECT pg_advisory_xact_lock(hashtext('expid'), 1);
$$;

-- The transactions that hold the writers' lock.
CREATE FUNCTION writers() RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
                 WHERE locktype = 'advisory' AND granted
                   AND (classid, objid, objsubid) = (hashtext('expid')::oid, 1, 2)
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

-- A number at or below which nothing more will be committed, as sequence values commit out of
-- order. Whoever drew one held the lock by then. Waiting in the lock's queue would be simpler, but
-- would hold up every later writer behind a slow one. Call it in a transaction of its own.
CREATE FUNCTION settled() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := (SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM happening);
    earlier text[] := writers();
    pause float8 := 0.001;
BEGIN
    WHILE earlier <> '{}' AND earlier && writers() LOOP
        PERFORM pg_sleep(pause);
        pause := least(2 * pause, 0.02);
    END LOOP;
    PERFORM await_standby_at_commit();
    RETURN drawn;
END $$;

-- A refusal is a value, not an error, so that it does not undo the rest of a batch. Its code is
-- 'input' or 'conflict'; or 'stale', which has the server look again.
CREATE FUNCTION refusal(code text, pointer text, message text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT code || E'\n' || pointer || E'\n' || message
$$;

CREATE FUNCTION hex(id bytea) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT encode(id, 'hex')
$$;

-- An ID as a message shows it.
CREATE FUNCTION short(id bytea) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(hex(id), 12) || coalesce(' (' || min(name) || ')', '') FROM name WHERE node = id
$$;

-- The last number in the history.
CREATE FUNCTION latest() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT greatest(0, (SELECT max(seq) FROM node), (SELECT max(seq) FROM event))
$$;

CREATE FUNCTION iso(moment timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
$$;

-- The IDs that lie end to end in one value.
CREATE FUNCTION split_ids(ids bytea) RETURNS TABLE (id bytea, place integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT substring(ids FROM place * 32 + 1 FOR 32), place
    FROM generate_series(0, length(ids) / 32 - 1) place
$$;

CREATE FUNCTION note(author text, action text, node bytea, detail jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO event (author, action, node, detail)
    VALUES (author, action, node, jsonb_strip_nulls(detail));
END $$;
