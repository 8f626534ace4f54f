-- Totals by the hour, and the views that are documented for other programs to read.

CREATE TABLE tally (
    hour timestamptz PRIMARY KEY,
    models bigint NOT NULL DEFAULT 0,
    runs bigint NOT NULL DEFAULT 0,
    checkpoints bigint NOT NULL DEFAULT 0,
    hits bigint NOT NULL DEFAULT 0, -- among the runs made in this hour
    epochs_saved float8 NOT NULL DEFAULT 0,
    steps_saved float8 NOT NULL DEFAULT 0,
    bytes_added float8 NOT NULL DEFAULT 0,
    live_claims bigint NOT NULL DEFAULT 0 -- the most that were seen
);

-- What is yet to be added to it. Writers only append here, so that they share no row.
CREATE TABLE ledger (LIKE tally INCLUDING DEFAULTS);

CREATE FUNCTION hour_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT date_bin('1 hour', moment, to_timestamp(0))
$$;

-- What each node adds.
CREATE VIEW node_entry AS
SELECT seq, hour_of(created) AS hour, (kind = 'model')::integer AS models,
       (kind = 'run')::integer AS runs, (kind = 'checkpoint')::integer AS checkpoints
FROM node;

CREATE FUNCTION tally_nodes(after bigint, upto bigint) RETURNS void LANGUAGE sql AS $$
    INSERT INTO ledger (hour, models, runs, checkpoints)
    SELECT hour, sum(models), sum(runs), sum(checkpoints) FROM node_entry
    WHERE seq > after AND seq <= upto GROUP BY hour
$$;

CREATE FUNCTION tally_reuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger (hour, hits, epochs_saved, steps_saved) VALUES
        (hour_of(coalesce((SELECT created FROM node WHERE id = new.run), new.created)), 1, 0, 0),
        (hour_of(new.created), 0, CASE new.unit WHEN 'epochs' THEN least(new.saved, 1e100) ELSE 0 END,
                                  CASE new.unit WHEN 'steps' THEN least(new.saved, 1e100) ELSE 0 END);
    RETURN NULL;
END $$;
CREATE TRIGGER tally AFTER INSERT ON reuse FOR EACH ROW EXECUTE FUNCTION tally_reuse();

CREATE FUNCTION tally_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    added bigint := coalesce(CASE WHEN NOT new.missing THEN new.bytes END, 0)
                  - coalesce(CASE WHEN NOT old.missing THEN old.bytes END, 0);
BEGIN
    INSERT INTO ledger (hour, bytes_added)
    SELECT hour_of(CASE tg_op WHEN 'INSERT' THEN new.created ELSE now() END), added WHERE added <> 0;
    RETURN NULL;
END $$;
CREATE TRIGGER tally AFTER INSERT OR UPDATE OF bytes, missing ON result
FOR EACH ROW WHEN (new.bytes IS NOT NULL) EXECUTE FUNCTION tally_bytes();

CREATE VIEW live_claim AS SELECT id FROM claim WHERE ended IS NULL AND expires > now();

-- Moves the ledger into the tally, and notes how many claims are live.
CREATE FUNCTION roll_up() RETURNS void LANGUAGE plpgsql AS $$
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

-- Each view groups or joins, so none can be written through.
CREATE VIEW report_hourly AS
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
      WHERE seq > (SELECT through FROM shelved) AND seq <= (SELECT max(seq) FROM node)
      UNION ALL
      SELECT hour_of(now()), 0, 0, 0, 0, 0, 0, 0, count(*) FROM live_claim) parts
GROUP BY hour;

CREATE VIEW report_claims AS
SELECT claim.created AS time, encode(claim.id, 'hex') AS id, encode(node, 'hex') AS node, kind, holder,
       claim.author, live, outcome, ended
FROM claim_shown claim JOIN node ON node.id = claim.node;

CREATE VIEW report_checkpoints AS
SELECT created AS time, encode(result.id, 'hex') AS id, encode(node, 'hex') AS run,
       encode(subject, 'hex') AS model, rules AS profile, author, epoch, step, bytes, missing, invalid,
       metrics
FROM result_shown result JOIN model ON model.id = subject;

-- A first row with the totals, and then one for each period.
CREATE FUNCTION stats(unit text, periods bigint)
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

CALL plan_by_index('tally_reuse');
