-- The history by day, author and action.
--
-- An index of the history by author or by time would slow every registration. So a background thread
-- counts it instead, in stretches of 1024 seqs, up to a watermark. The counts answer who did what on a
-- day, and tell a filtered reading which stretches it can pass over. A reader adds the entries past
-- the watermark itself, so the counts and the watermark must move in one transaction, and whatever
-- changes an entry's date must count its stretch again.

CREATE FUNCTION code.stretch_of(seq bigint) RETURNS bigint LANGUAGE sql IMMUTABLE RETURN seq / 1024;

-- The columns that this release knows. A later one may add others to the table.
CREATE VIEW code.activity_row AS SELECT stretch, quarter, first, last, count, author, action, type FROM activity;

CREATE FUNCTION code.count_history(after bigint, upto bigint) RETURNS SETOF code.activity_row
LANGUAGE sql STABLE AS $$
    SELECT code.stretch_of(seq), date_bin('15 minutes', created, to_timestamp(0)), min(seq), max(seq), count(*),
           author, action, type
    FROM code.history WHERE seq > after AND seq <= upto GROUP BY 1, 2, author, action, type
$$;

-- Counts again the stretches from that of `low` to that of `high`, as far as the watermark.
CREATE FUNCTION code.recount_activity(low bigint, high bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    watermark bigint := (SELECT through FROM activity_watermark FOR UPDATE);
    after bigint := code.stretch_of(low) * 1024 - 1;
    upto bigint := least(watermark, code.stretch_of(high) * 1024 + 1023);
BEGIN
    DELETE FROM activity WHERE stretch BETWEEN code.stretch_of(low) AND code.stretch_of(high);
    INSERT INTO activity (stretch, quarter, first, last, count, author, action, type)
    SELECT stretch, quarter, first, last, count, author, action, type FROM code.count_history(after, upto);
END $$;

-- Counts the next entries. True once it has reached the horizon, which must be settled.
CREATE FUNCTION code.tally_activity(horizon bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    after bigint;
    upto bigint;
BEGIN
    SET LOCAL synchronous_commit = off;
    SELECT through INTO after FROM activity_watermark FOR UPDATE;
    upto := least(horizon, (SELECT min(seq) FROM code.history WHERE seq > after) + 50000);
    IF upto <= after THEN
        RETURN true;
    END IF;
    UPDATE activity_watermark SET through = upto;
    PERFORM code.recount_activity(after + 1, upto);
    RETURN upto = horizon;
END $$;

CREATE FUNCTION code.uncounted_activity() RETURNS code.activity_row[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    after bigint := (SELECT through FROM activity_watermark);
    upto bigint := code.latest();
BEGIN
    RETURN ARRAY(SELECT it FROM code.count_history(after, upto) it);
END $$;

-- The ranges of seqs outside which no entry matches. Each filter may be NULL.
CREATE FUNCTION code.stretches_with(who text, its_action text, its_type text, since timestamptz, until timestamptz)
RETURNS TABLE (first bigint, last bigint) LANGUAGE sql STABLE AS $$
    SELECT min(first), max(last) FROM activity
    WHERE (who IS NULL OR author = who) AND (its_action IS NULL OR action = its_action)
      AND (its_type IS NULL OR type = its_type)
      AND (since IS NULL OR quarter > since - interval '15 minutes') AND (until IS NULL OR quarter < until)
    GROUP BY stretch
    UNION ALL
    SELECT through + 1, code.latest() FROM activity_watermark
$$;

-- For each day, author, action and type: how many entries there are, and the seq of the last. It begins
-- with the newest day that starts before `until`, or else after the row whose seq is `after`. `shift`
-- is how far the reader's clock is ahead of UTC.
CREATE FUNCTION code.activity_by_day(who text, its_action text, until timestamptz, shift interval,
                                     after bigint, most bigint)
RETURNS TABLE (day timestamptz, count bigint, type text, seq bigint) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
#variable_conflict use_column
DECLARE
    midnight timestamptz := to_timestamp(0) - shift;
    uncounted code.activity_row[] := ARRAY(SELECT it FROM unnest(code.uncounted_activity()) it
                                  WHERE (who IS NULL OR author = who) AND (its_action IS NULL OR action = its_action));
    start timestamptz := date_bin('24 hours', (SELECT created FROM code.history WHERE seq = after), midnight);
    listed bigint;
BEGIN
    WHILE most > 0 LOOP
        IF after = 0 THEN
            start := date_bin('24 hours', greatest(
                (SELECT max(quarter) FROM activity
                 WHERE (who IS NULL OR author = who) AND (its_action IS NULL OR action = its_action)
                   AND (until IS NULL OR quarter < until)),
                (SELECT max(quarter) FROM unnest(uncounted) WHERE until IS NULL OR quarter < until)), midnight);
        END IF;
        EXIT WHEN start IS NULL;

        RETURN QUERY
        SELECT start, sum(count)::bigint, type, max(last)
        FROM (TABLE code.activity_row UNION ALL SELECT * FROM unnest(uncounted)) counted
        WHERE quarter >= start AND quarter < start + interval '24 hours'
          AND (who IS NULL OR author = who) AND (its_action IS NULL OR action = its_action)
        GROUP BY author, action, type HAVING after = 0 OR max(last) < after ORDER BY max(last) DESC LIMIT most;
        GET DIAGNOSTICS listed = ROW_COUNT;
        most := most - listed;
        until := start;
        after := 0;
    END LOOP;
END $$;

CALL code.plan_by_index('code.recount_activity', 'code.tally_activity', 'code.uncounted_activity');
