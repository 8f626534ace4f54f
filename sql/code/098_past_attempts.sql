-- Attempts that ended before expid knew of them, with their real dates.
--
-- The date of a node or a result is otherwise the moment at which it was stored, and three things are
-- derived from it: the hourly totals, the activity, and the bounds by which a search skips a block of the index.
-- Whatever moves a date must move those as well, while their watermarks stand still. Otherwise a
-- node would be counted in two hours, or a search by date would pass over it.

-- Moves each node's date back to its moment, if it is later than that and `who` made the node.
CREATE FUNCTION code.backdate_nodes(ids bytea[], moments timestamptz[], who text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tallied bigint;
    old record;
    moved bigint[];
BEGIN
    -- The first lock also makes callers take turns, so they cannot deadlock on the nodes they share.
    SELECT through INTO tallied FROM tally_watermark FOR UPDATE;
    PERFORM FROM index_watermark FOR SHARE;
    FOR old IN
        SELECT entry.*, id, kind, moment
        FROM (SELECT id, min(moment) FROM unnest(ids, moments) given (id, moment) GROUP BY id) asked (id, moment)
        JOIN node USING (id) JOIN node_entry entry USING (seq)
        WHERE created > moment AND author = who
    LOOP
        UPDATE node SET created = old.moment WHERE id = old.id;
        UPDATE block SET earliest = old.moment
        WHERE id = (SELECT max(id) FROM block WHERE kind = old.kind AND id <= old.seq) AND earliest > old.moment;
        INSERT INTO ledger (hour, models, runs, checkpoints)
        SELECT hour, sign * old.models, sign * old.runs, sign * old.checkpoints
        FROM (VALUES (old.hour, -1), (hour_of(old.moment), 1)) move (hour, sign) WHERE old.seq <= tallied;
        INSERT INTO ledger (hour, hits) -- A hit counts in the hour of its run.
        SELECT hour, sign FROM reuse, (VALUES (old.hour, -1), (hour_of(old.moment), 1)) move (hour, sign)
        WHERE run = old.id;
        moved := moved || old.seq;
    END LOOP;
    PERFORM code.recount_activity(min(seq), min(seq)) FROM unnest(moved) seq GROUP BY code.stretch_of(seq);
END $$;

-- `attempt` is the body that POST /v1/runs/{id}/attempts has checked, with its trackers as texts.
-- The attempt's ID follows from its run and its source, so sending it again adds only what is new.
CREATE FUNCTION code.add_past_attempt(nodes bytea, subjects bytea, units text, amounts float8, attempt jsonb,
                                      who text, OUT refusal text, OUT made boolean, OUT shown code.claim_shown)
LANGUAGE plpgsql AS $$
DECLARE
    which bytea := sha256('past attempt'::bytea || nodes || convert_to(attempt ->> 'source', 'UTF8'));
    -- A clock that is ahead must not put a record in the future.
    finish timestamptz := least((attempt ->> 'ended')::timestamptz, now());
    start timestamptz := least((attempt ->> 'started')::timestamptz, finish);
    ids bytea[];
    moments timestamptz[];
    taken record;
    tracker text;
BEGIN
    PERFORM code.lock_for_writing(ARRAY[subjects]);
    refusal := (SELECT code.refusal('input', '/checkpoints/' || key, 'the run has no such checkpoint')
                FROM jsonb_each(attempt -> 'checkpoints')
                WHERE (SELECT node FROM result WHERE id = decode(key, 'hex')) IS DISTINCT FROM nodes LIMIT 1);
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;

    INSERT INTO claim (id, node, subject, unit, amount, holder, ttl, author, created, expires, ended, outcome, detail)
    VALUES (which, nodes, subjects, units, amounts, attempt ->> 'holder', 60, who, start, finish, finish,
            attempt ->> 'outcome', attempt ->> 'detail')
    ON CONFLICT (id) DO NOTHING;
    made := FOUND;
    IF made THEN
        PERFORM code.note_lender(subjects);
        PERFORM code.add_event(who, 'claim.ended', nodes, jsonb_build_object(
            'claim', code.hex(which), 'outcome', attempt -> 'outcome', 'detail', attempt -> 'detail'));
        FOR tracker IN SELECT jsonb_array_elements_text(attempt -> 'trackers') ORDER BY 1 LOOP
            INSERT INTO provenance_part (id, name, content)
            VALUES (code.part_id('trackers', tracker), 'trackers', tracker) ON CONFLICT DO NOTHING;
            INSERT INTO provenance (claim, part) VALUES (which, code.part_id('trackers', tracker))
            ON CONFLICT DO NOTHING;
        END LOOP;
    ELSE -- The training has gone on since it was first sent.
        UPDATE claim SET (expires, ended, outcome) = (finish, finish, attempt ->> 'outcome')
        WHERE id = which AND author = who AND ended < finish;
    END IF;

    -- A checkpoint that another attempt or another token has recorded stays as it is. Nor is one added
    -- to another token's attempt.
    SELECT array_agg(id), array_agg(start) INTO ids, moments FROM code.chain(nodes);
    FOR taken IN
        SELECT id, created, least(value::timestamptz, created) AS moment, CASE WHEN NOT missing THEN bytes END AS bytes
        FROM jsonb_each_text(attempt -> 'checkpoints') JOIN result ON id = decode(key, 'hex')
        WHERE claim IS NULL AND author = who AND who = (SELECT author FROM claim WHERE id = which)
    LOOP
        UPDATE result SET claim = which, created = taken.moment WHERE id = taken.id;
        INSERT INTO ledger (hour, bytes_added)
        SELECT * FROM (VALUES (hour_of(taken.created), -taken.bytes), (hour_of(taken.moment), taken.bytes)) move
        WHERE taken.bytes > 0;
        ids := ids || taken.id;
        moments := moments || taken.moment;
    END LOOP;
    PERFORM code.backdate_nodes(ids, moments, who);
    SELECT * INTO shown FROM code.claim_shown WHERE id = which;
END $$;

CALL code.plan_by_index('code.backdate_nodes', 'code.add_past_attempt');
