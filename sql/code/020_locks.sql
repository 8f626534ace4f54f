-- The locks that order writes.
--
-- Every transaction that draws a seq first takes the writers' lock, shared. Two things rest on
-- that. An invalidation, an import, a profile's revision or a migration takes the lock exclusively,
-- and so knows that no write is half done. And a reader can wait for the lock's present holders,
-- and so knows that no lower seq can still commit. A write that skipped the lock could slip past an
-- invalidation, or be missed for ever by the history, the search index and the totals.
--
-- A function takes its locks first and checks in later statements, because only a statement that
-- starts after the lock was granted sees what the last holder wrote.
--
-- The advisory locks of the class hashtext('expid') are shared with other releases and never
-- change: 0 is for migrating, 1 is the writers' lock, 2 is for tokens, and 3 for invalidating.

-- Makes this transaction's commit wait for the synchronous standby, even if it changes nothing. A
-- retry may find its write already there, yet only on this primary, if the first try was
-- interrupted while it waited for the standby. PostgreSQL waits only for a transaction that has
-- written to the log, so this writes an empty message.
CREATE FUNCTION code.await_standby_at_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'expid', '');
    END IF;
END $$;

-- Takes the writers' lock, and then an exclusive lock on each subject and location. All writers
-- take these in the same order, so that they cannot deadlock. A subject's reuse key is locked too.
CREATE FUNCTION code.lock_for_writing(subjects bytea[] DEFAULT '{}', locations text[] DEFAULT '{}')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('expid'), 1), code.await_standby_at_commit();
    IF subjects = '{}' AND locations = '{}' THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(key)
    FROM (SELECT hashtextextended(encode(subject, 'hex'), 0) AS key
          FROM (SELECT unnest(subjects) UNION SELECT key FROM reuse_key WHERE node = ANY (subjects)) locked (subject)
          UNION SELECT hashtextextended(location, 1) FROM unnest(locations) location
          ORDER BY key) keys;
END $$;

-- Waits for the writers at work, and keeps out new ones until the transaction ends. The timeout
-- frees the lock if our server vanishes in mid-transaction.
CREATE FUNCTION code.lock_out_writers() RETURNS void LANGUAGE sql AS $$
    SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
           code.await_standby_at_commit();
    SELECT pg_advisory_xact_lock(hashtext('expid'), 1);
$$;

-- The other transactions that hold the writers' lock.
CREATE FUNCTION code.writers() RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT virtualtransaction FROM pg_locks
                 WHERE locktype = 'advisory' AND granted AND pid <> pg_backend_pid()
                   AND (classid, objid, objsubid) = (hashtext('expid')::oid, 1, 2)
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

-- Gives a seq at or below which nothing more will be committed. Transactions commit in another
-- order than they draw their numbers, so this notes the last number drawn, and then waits for those
-- who hold the writers' lock at that moment. It polls, because waiting in the lock's queue would
-- hold up every later writer behind a slow one. Call it in a transaction of its own.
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

-- For background work that goes through the nodes in the order of seq, and has got as far as
-- `watermark`. Gives a settled seq that covers every node, and whether the work has reached it
-- already. Call it in a transaction of its own.
CREATE FUNCTION code.horizon_after(watermark bigint, OUT horizon bigint, OUT is_reached boolean)
LANGUAGE plpgsql AS $$
BEGIN
    is_reached := watermark >= coalesce((SELECT max(seq) FROM node), 0);
    horizon := CASE WHEN is_reached THEN watermark ELSE code.settled() END;
END $$;

CALL code.plan_by_index('code.horizon_after');
