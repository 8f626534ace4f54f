-- Totals by the hour.
--
-- Writers never update a total, since all of them would then queue for one row. They append to the
-- ledger, and a background thread moves the ledger into the tally. Nodes do not even do that: they
-- are counted later, up to a watermark. The view report_hourly adds up the tally, the ledger and
-- the nodes past the watermark, so each move must be one transaction, or a reader would count
-- something twice or not at all.

-- Notes each run that was resumed or found done. It is one hit, which saves the most that it has
-- been offered. Asking again writes nothing.
CREATE FUNCTION code.count_reuse(requests integer[], runs bytea[], units text[], amounts float8[])
RETURNS TABLE (request integer) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.lock_for_writing();
    INSERT INTO reuse AS old (run, unit, saved)
    SELECT run, unit, coalesce(max(saved), 0) FROM unnest(runs, units, amounts) given (run, unit, saved)
    WHERE (SELECT true FROM reuse WHERE run = given.run AND saved >= coalesce(given.saved, 0)) IS NULL
    GROUP BY run, unit ORDER BY run
    ON CONFLICT (run) DO UPDATE SET saved = excluded.saved WHERE old.saved < excluded.saved;
END $$;

-- Counts the next nodes into the ledger. True once it has reached the horizon, which must be
-- settled.
CREATE FUNCTION code.tally_nodes(horizon bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    after bigint;
    upto bigint;
BEGIN
    SET LOCAL synchronous_commit = off;
    SELECT through INTO after FROM tally_watermark FOR UPDATE;
    upto := least(horizon, (SELECT min(seq) FROM node WHERE seq > after) + 50000);
    IF upto <= after THEN
        RETURN true;
    END IF;

    INSERT INTO ledger (hour, models, runs, checkpoints)
    SELECT hour, sum(models), sum(runs), sum(checkpoints) FROM node_entry
    WHERE seq > after AND seq <= upto GROUP BY hour;
    UPDATE tally_watermark SET through = upto;
    RETURN upto = horizon;
END $$;

-- Moves the ledger into the tally, and notes how many claims are live.
CREATE FUNCTION code.roll_up() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    IF NOT pg_try_advisory_xact_lock(hashtext('expid.tally'), 0) THEN
        RETURN;
    END IF;
    INSERT INTO ledger (hour, live_claims)
    SELECT hour_of(now()), count(*) FROM live_claim
    HAVING count(*) > coalesce((SELECT live_claims FROM tally WHERE hour = hour_of(now())), 0);

    WITH moved AS (DELETE FROM ledger RETURNING *)
    INSERT INTO tally AS old
    SELECT hour, sum(models), sum(runs), sum(checkpoints), sum(hits), sum(epochs_saved), sum(steps_saved),
           sum(bytes_added), max(live_claims)
    FROM moved GROUP BY hour
    ON CONFLICT (hour) DO UPDATE
    SET models = old.models + excluded.models, runs = old.runs + excluded.runs,
        checkpoints = old.checkpoints + excluded.checkpoints, hits = old.hits + excluded.hits,
        epochs_saved = old.epochs_saved + excluded.epochs_saved,
        steps_saved = old.steps_saved + excluded.steps_saved,
        bytes_added = old.bytes_added + excluded.bytes_added,
        live_claims = greatest(old.live_claims, excluded.live_claims);
END $$;

-- Gives a first row with the totals of all time, and then a row for each of the last `periods`.
CREATE FUNCTION code.stats(unit text, periods bigint)
RETURNS TABLE (start timestamptz, models float8, runs float8, checkpoints float8, hits float8,
               hit_rate float8, epochs_saved float8, steps_saved float8, bytes_held float8,
               live_claims float8) LANGUAGE sql STABLE SET timezone = 'UTC' SET jit = off AS $$
    WITH span AS (
        SELECT date_trunc(unit, now()) - ('1 ' || unit)::interval * back AS start
        FROM generate_series(0, periods - 1) back),
    sums AS (
        SELECT start, sum(models) AS models, sum(runs) AS runs, sum(checkpoints) AS checkpoints,
               sum(hits) AS hits, sum(epochs_saved) AS epochs_saved, sum(steps_saved) AS steps_saved,
               sum(bytes_added) AS bytes_added, max(live_claims) AS live_claims
        FROM (SELECT date_trunc(unit, time), models, runs, checkpoints, hits, epochs_saved, steps_saved,
                     bytes_added, live_claims FROM report_hourly
              UNION ALL
              SELECT start, 0, 0, 0, 0, 0, 0, 0, 0 FROM span) parts (start)
        GROUP BY ROLLUP (start)),
    shown AS (
        SELECT start, models, runs, checkpoints, hits, hits / nullif(runs, 0), epochs_saved, steps_saved,
               sum(bytes_added) OVER (PARTITION BY start IS NULL ORDER BY start),
               CASE WHEN start IS NULL THEN (SELECT count(*) FROM live_claim) ELSE live_claims END
        FROM sums)
    SELECT * FROM shown WHERE start IS NULL OR start IN (TABLE span) ORDER BY start NULLS FIRST
$$;

CALL code.plan_by_index('code.count_reuse', 'code.tally_nodes');
