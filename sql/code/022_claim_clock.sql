-- The clock by which claims expire. It stands still while no server can write a heartbeat.
--
-- Every server ticks twice a second, through the same queue as its heartbeats. When the ticks stop,
-- nobody's claim expires, and the first tick afterwards gives the lost time back. Without this, the
-- waiters would take over from healthy jobs after every outage that outlasts a claim's TTL.

-- A longer silence than this is an outage.
CREATE FUNCTION code.longest_silence() RETURNS interval LANGUAGE sql IMMUTABLE RETURN interval '2 seconds';

-- A claim is live while it is open and its `expires` is later than this. The function is STABLE so
-- that it sees the same tick as its caller's claims do.
CREATE FUNCTION code.claim_time() RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    latest timestamptz := (SELECT ticked FROM claim_clock);
BEGIN
    RETURN CASE WHEN clock_timestamp() > latest + code.longest_silence() THEN latest ELSE clock_timestamp() END;
END $$;

-- It waits for nothing: whoever holds one of these rows is bringing it up to date. A tick that a crash
-- loses only makes the outage look longer.
CREATE FUNCTION code.tick() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest timestamptz := (SELECT ticked FROM claim_clock FOR UPDATE SKIP LOCKED);
    silence interval := clock_timestamp() - latest;
BEGIN
    IF latest IS NULL THEN
        RETURN;
    END IF;
    SET LOCAL synchronous_commit = off;
    IF silence > code.longest_silence() THEN -- The holders also get a moment to connect again.
        UPDATE claim SET expires = least(expires + silence + code.longest_silence(),
                                         greatest(expires, clock_timestamp() + make_interval(secs => ttl)))
        WHERE id IN (SELECT id FROM claim WHERE ended IS NULL AND expires > latest FOR UPDATE SKIP LOCKED);
    END IF;
    UPDATE claim_clock SET ticked = clock_timestamp();
END $$;
