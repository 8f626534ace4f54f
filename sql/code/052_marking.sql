-- Setting and removing an invalidation's marks while others go on writing.
--
-- All the marks must appear at one moment, and no result that is recorded meanwhile may escape them. So
-- they are written in one transaction, which readers neither see nor wait for. Only then are writers
-- locked out, for as long as it takes to mark what they have added and to commit.
--
-- A writer that needs a row which has been marked would have to wait for the whole. So the rows that
-- running jobs may change are left to the end, and if a writer is found waiting all the same, the work
-- is rolled back and begun again. The last try locks the writers out from the start.

CREATE FUNCTION code.begin_again(cause text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE lock_not_available USING MESSAGE = cause;
END $$;

CREATE FUNCTION code.give_way() RETURNS void LANGUAGE sql AS $$
    SELECT code.begin_again('a writer needs a row that is being marked')
    FROM pg_locks WHERE NOT granted AND locktype = 'transactionid' AND pg_backend_pid() = ANY (pg_blocking_pids(pid))
$$;

-- How the registry stood when a try began. Nothing at or below `settled` is still to be committed.
CREATE TYPE code.outset AS (settled bigint, key_revision bigint);

CREATE FUNCTION code.begin_marking(is_last_try boolean) RETURNS code.outset LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('expid'), 3);
    PERFORM code.lock_out_writers() WHERE is_last_try;
    RETURN (code.settled(), (SELECT revision FROM key_state));
END $$;

CREATE FUNCTION code.set_marks(ids bytea[], mark bigint, is_in_force boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE result SET invalidations = CASE WHEN is_in_force THEN invalidations || mark
                                           ELSE array_remove(invalidations, mark) END
    WHERE id = ANY (ids) AND (mark = ANY (invalidations)) <> is_in_force;
END $$;

-- Does that a few rows at a time, and gives the IDs that it has left for the end. Those are what a job
-- completes, overwrites or deletes as it goes.
CREATE FUNCTION code.set_marks_beside_writers(ids bytea[], mark bigint, is_in_force boolean) RETURNS bytea[]
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    busy bytea[] := ARRAY(
        SELECT id FROM (SELECT DISTINCT subject FROM claim WHERE ended IS NULL) held, LATERAL (
            (SELECT id FROM result WHERE subject = held.subject ORDER BY seq DESC LIMIT 4)
            UNION ALL
            SELECT id FROM result WHERE subject = held.subject AND pending) recent
        INTERSECT SELECT unnest(ids));
    few bytea[];
BEGIN
    FOR few IN
        SELECT array_agg(id) FROM unnest(ids) WITH ORDINALITY given (id, place)
        WHERE (id IN (SELECT unnest(busy))) IS NOT TRUE GROUP BY place / 250
    LOOP
        PERFORM code.set_marks(few, mark, is_in_force);
        PERFORM code.give_way();
    END LOOP;
    RETURN busy;
END $$;

-- Locks the writers out. While we wait in the lock's queue, every later writer waits behind us, and one
-- that is ahead may be waiting for a row of ours. So each wait is short, and only grows if it has to.
-- An import or an equivalence may have changed what lies below a node, and not only added to it.
CREATE FUNCTION code.end_marking(outset code.outset) RETURNS void LANGUAGE plpgsql SET lock_timeout = 0 AS $$
DECLARE
    milliseconds integer := 20;
BEGIN
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', milliseconds::text, true);
            PERFORM code.lock_out_writers();
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM code.give_way();
            milliseconds := milliseconds + milliseconds / 4;
        END;
    END LOOP;
    PERFORM code.begin_again('an import or an equivalence has come between')
    WHERE outset.key_revision <> (SELECT revision FROM key_state)
       OR EXISTS (SELECT FROM event WHERE seq > outset.settled AND action = 'registry.imported');
END $$;

-- The outputs that have been recorded since a seq.
CREATE FUNCTION code.outputs_since(after bigint) RETURNS SETOF result LANGUAGE sql STABLE AS $$
    SELECT it.* FROM event, LATERAL (SELECT * FROM result WHERE id = decode(detail ->> 'result', 'hex') OFFSET 0) it
    WHERE event.seq > after AND action = 'output.recorded'
$$;

-- A part of what an invalidation covers. `seqs` has those of its nodes and outputs, in a form that is
-- quick to search.
CREATE TYPE code.area AS (seqs int8multirange, results bytea[], models bigint, runs bigint, outputs bigint);

CREATE FUNCTION code.is_within(seqs int8multirange, which bytea) RETURNS SETOF boolean LANGUAGE sql STABLE AS $$
    SELECT true FROM node WHERE id = which AND seqs @> seq
$$;

-- The nodes that have come since `after`, and that `covered` reaches in one step from the known ones.
CREATE FUNCTION code.newcomers(known int8multirange, after bigint) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT id FROM node new WHERE seq > after AND NOT known @> seq AND EXISTS (
        SELECT FROM (SELECT new.parent
                     UNION ALL SELECT above FROM link WHERE child = new.id AND depth = 1
                     UNION ALL SELECT origin FROM result WHERE new.kind = 'checkpoint' AND id = new.id
                     UNION ALL SELECT id FROM code.equivalents(new.id) WHERE new.kind <> 'checkpoint') near (id),
                    code.is_within(known, near.id) OFFSET 0)
$$;

-- What lies at or below `root`; or, if that is NULL, what has been added to the known part since `after`.
CREATE FUNCTION code.survey(root bytea, known int8multirange, after bigint) RETURNS code.area
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH
        start (id) AS (SELECT root WHERE root IS NOT NULL
                       UNION ALL SELECT id FROM code.newcomers(known, after) WHERE root IS NULL),
        nodes AS MATERIALIZED (
            SELECT DISTINCT ON (seq) seq, below.* FROM start, code.covered(start.id) below,
                 LATERAL (SELECT seq FROM node WHERE id = below.id OFFSET 0) stored
            WHERE NOT known @> seq),
        outputs AS (
            SELECT result.seq, result.id, 'output' FROM nodes JOIN result ON subject = nodes.id
            WHERE kind NOT IN ('model', 'run', 'checkpoint')
            UNION ALL
            SELECT seq, id, 'output' FROM code.outputs_since(after), code.is_within(known, subject)
            WHERE root IS NULL AND NOT known @> seq)
        SELECT ROW(coalesce(range_agg(int8range(seq, seq, '[]')), '{}'),
                   coalesce(array_agg(id ORDER BY seq) FILTER (WHERE kind IN ('checkpoint', 'output')), '{}'),
                   count(*) FILTER (WHERE kind = 'model'), count(*) FILTER (WHERE kind = 'run'),
                   count(*) FILTER (WHERE kind = 'output'))::code.area
        FROM (TABLE nodes UNION ALL TABLE outputs) found);
END $$;

CREATE FUNCTION code.claims_within(seqs int8multirange) RETURNS bytea[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM claim WHERE ended IS NULL AND EXISTS (
        SELECT FROM code.is_within(seqs, node) UNION ALL SELECT FROM code.is_within(seqs, origin) OFFSET 0));
END $$;

-- One try at `invalidate`. Only the same token's earlier invalidation can make this one needless, since
-- another's may be undone.
CREATE FUNCTION code.try_invalidating(outset code.outset, new_id bytea, root bytea, why text, who text,
                                      ends_claims boolean, OUT made boolean, OUT shown invalidation) LANGUAGE plpgsql AS $$
DECLARE
    earlier bigint[] := ARRAY(SELECT seq FROM invalidation WHERE node = root AND author = who AND undone IS NULL
                              ORDER BY seq);
    mark bigint := nextval('happening');
    whole code.area := code.survey(root, '{}', NULL);
    more code.area;
    result_count bigint := cardinality(whole.results);
    unmarked bytea[] := whole.results;
    claims bytea[] := code.claims_within(whole.seqs);
    after bigint := outset.settled;
    settled bigint;
    tally json;
BEGIN
    PERFORM code.refuse_endings(claims, who) WHERE NOT ends_claims;
    made := earlier = '{}' OR claims <> '{}'
            OR EXISTS (SELECT FROM result WHERE id = ANY (whole.results) AND NOT invalidations && earlier);
    IF made THEN
        unmarked := code.set_marks_beside_writers(whole.results, mark, true);
    END IF;

    -- Most of what came meanwhile is found before anybody has to wait.
    FOR pass IN 1 .. 3 LOOP
        PERFORM code.end_marking(outset) WHERE pass = 3;
        settled := code.settled();
        more := code.survey(NULL, whole.seqs, after);
        whole := (whole.seqs + more.seqs, NULL::bytea[], whole.models + more.models, whole.runs + more.runs,
                  whole.outputs + more.outputs);
        result_count := result_count + cardinality(more.results);
        unmarked := unmarked || more.results;
        made := made OR more.results <> '{}';
        after := settled;
    END LOOP;

    claims := code.claims_within(whole.seqs);
    PERFORM code.refuse_endings(claims, who) WHERE NOT ends_claims;
    made := made OR claims <> '{}';
    IF NOT made THEN
        -- An attempt that is still offline may have been launched since, and must be covered too.
        UPDATE invalidation SET repeated = clock_timestamp() WHERE seq = earlier[cardinality(earlier)]
        RETURNING * INTO shown;
        RETURN;
    END IF;

    tally := json_build_object('models', whole.models, 'runs', whole.runs, 'checkpoints', result_count - whole.outputs,
                               'outputs', whole.outputs, 'claims', cardinality(claims));
    INSERT INTO invalidation (seq, id, node, reason, counts, author) VALUES (mark, new_id, root, why, tally, who)
    RETURNING * INTO shown;
    PERFORM code.set_marks(unmarked, mark, true);
    UPDATE claim SET ended = clock_timestamp(), outcome = 'invalidated', detail = why WHERE id = ANY (claims);
    PERFORM code.add_event(who, 'invalidation.made', root,
                           jsonb_build_object('invalidation', code.hex(new_id), 'reason', why, 'counts', tally));
END $$;

CREATE FUNCTION code.invalidate(new_id bytea, root bytea, why text, who text, ends_claims boolean,
                                OUT refusal text, OUT made boolean, OUT shown invalidation) LANGUAGE plpgsql AS $$
DECLARE
    outcome record;
BEGIN
    FOR tries_left IN REVERSE 2 .. 0 LOOP
        BEGIN
            outcome := code.try_invalidating(code.begin_marking(tries_left = 0), new_id, root, why, who,
                                             ends_claims);
            EXIT;
        EXCEPTION WHEN SQLSTATE 'EXP01' THEN
            refusal := code.refusal('conflict', '', SQLERRM);
            RETURN;
        WHEN lock_not_available OR deadlock_detected THEN
            IF tries_left = 0 THEN
                RAISE;
            END IF;
        END;
    END LOOP;
    made := outcome.made;
    shown := outcome.shown;
END $$;

-- One try at `undo_invalidation`.
CREATE FUNCTION code.try_undoing(outset code.outset, which bytea, who text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    it invalidation;
    marked bytea[];
BEGIN
    SELECT * INTO it FROM invalidation WHERE id = which AND undone IS NULL;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    marked := code.set_marks_beside_writers(
        ARRAY(SELECT id FROM result WHERE invalidations <> '{}' AND it.seq = ANY (invalidations) ORDER BY seq),
        it.seq, false);
    PERFORM code.end_marking(outset);
    PERFORM code.set_marks(marked || ARRAY(SELECT id FROM node WHERE seq > outset.settled AND kind = 'checkpoint'
                                           UNION ALL SELECT id FROM code.outputs_since(outset.settled)),
                           it.seq, false);
    UPDATE invalidation SET undone = clock_timestamp() WHERE id = which;
    PERFORM code.add_event(who, 'invalidation.undone', it.node, jsonb_build_object('invalidation', code.hex(which)));
END $$;

-- Removes an invalidation's marks. The claims that it ended stay ended.
CREATE FUNCTION code.undo_invalidation(which bytea, who text, OUT refusal text, OUT shown invalidation)
LANGUAGE plpgsql AS $$
BEGIN
    refusal := (SELECT code.check_owner(author, who, 'the invalidation') FROM invalidation WHERE id = which);
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;
    FOR tries_left IN REVERSE 2 .. 0 LOOP
        BEGIN
            PERFORM code.try_undoing(code.begin_marking(tries_left = 0), which, who);
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF tries_left = 0 THEN
                RAISE;
            END IF;
        END;
    END LOOP;
    SELECT * INTO shown FROM invalidation WHERE id = which;
END $$;

CALL code.plan_by_index('code.invalidate', 'code.undo_invalidation');
-- PostgreSQL sizes the walk's hash table from a wild estimate, which only a small work_mem limits.
ALTER FUNCTION code.invalidate RESET work_mem;
