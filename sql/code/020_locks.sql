-- Locks.

-- A retry may find its write already there, but on this primary alone, if PostgreSQL crashed or was
-- interrupted while it waited for the standby. Only a commit that has written waits, so this writes.
CREATE FUNCTION code.await_standby_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'expid', '');
    END IF;
END $$;

-- Every writer takes the first lock shared, and then one for each subject or location, in order.
-- It checks in later statements, which see what the last holder of each lock wrote.
CREATE FUNCTION code.lock_for_writing(subjects bytea[] DEFAULT '{}', locations text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('expid'), 1), code.await_standby_at_commit();
    IF subjects = '{}' AND locations = '{}' THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(key)
    FROM (SELECT hashtextextended(encode(subject, 'hex'), 0) AS key FROM unnest(subjects) subject
          UNION SELECT hashtextextended(location, 1) FROM unnest(locations) location
          ORDER BY key) keys;
END $$;

-- Waits for the writers, and keeps out new ones until the transaction ends, or its server vanishes.
CREATE FUNCTION code.lock_out_writers() RETURNS void LANGUAGE sql AS $$
    SELECT set_config('idle_in_transaction_session_timeout', '60s', true), code.await_standby_at_commit();
    SELECT pg_advisory_xact_lock(hashtext('expid'), 1);
$$;

-- The transactions that hold the writers' lock.
CREATE FUNCTION code.writers() RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
                 WHERE locktype = 'advisory' AND granted
                   AND (classid, objid, objsubid) = (hashtext('expid')::oid, 1, 2)
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

-- A number at or below which nothing more will be committed, as sequence values commit out of
-- order. Whoever drew one held the lock by then. Waiting in the lock's queue would be simpler, but
-- would hold up every later writer behind a slow one. Call it in a transaction of its own.
CREATE FUNCTION code.settled() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    drawn bigint := (SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM happening);
    earlier text[] := code.writers();
    pause float8 := 0.001;
BEGIN
    WHILE earlier <> '{}' LOOP
        PERFORM pg_sleep(pause);
        EXIT WHEN NOT earlier && code.writers();
        pause := least(2 * pause, 0.02);
    END LOOP;
    PERFORM code.await_standby_at_commit();
    RETURN drawn;
END $$;

-- For work that follows the nodes in the order of seq, and has got as far as `watermark`: a settled
-- seq that is past every node, and whether the work is there. Call it in a transaction of its own.
CREATE FUNCTION code.horizon_after(watermark bigint, OUT horizon bigint, OUT is_reached boolean)
LANGUAGE plpgsql AS $$
BEGIN
    is_reached := watermark >= coalesce((SELECT max(seq) FROM node), 0);
    horizon := CASE WHEN is_reached THEN watermark ELSE code.settled() END;
END $$;

CALL code.plan_by_index('code.horizon_after');
