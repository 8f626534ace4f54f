-- Replaying a launcher's journal: the records, corrections and end that it could not send at the time.
--
-- A run has one writer. While the launcher's claim is still open, its entries are ordinary writes under
-- that claim. If the claim has been lost, or the launch was offline and never had one, its records go
-- to a separate attempt. That is stored as ended from the start, so it ends nobody's claim. It also
-- escapes the invalidations that ended claims meanwhile, so each of its records is given their marks
-- here. Without that, a training on bad data could come back as valid by being synced late.
--
-- A journal's records arrive in another order than their files were written. So where one shares its
-- location with another attempt's record, neither serves unless it is known to be what lies there.
--
-- An entry is applied in the transaction that notes its ID, so it takes effect once, however many
-- processes send it.

-- The result that an ID in a journal stands for: that of a record in some journal, or else itself.
CREATE FUNCTION code.result_in_journal(hex text) RETURNS result LANGUAGE sql STABLE AS $$
    SELECT result FROM result
    WHERE id = coalesce((SELECT e.result FROM journal_entry e WHERE e.id = decode(hex, 'hex')), decode(hex, 'hex'))
$$;

-- Whether what is resumed from a checkpoint equals an unbroken run; NULL if that is unknown.
CREATE FUNCTION code.exact_after(origin result) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT origin.exact AND origin.resume = 'exact'
$$;

-- Why a journal's `from` is refused, or NULL. Whether it serves the budget is judged with each verdict.
CREATE FUNCTION code.check_journal_origin(hex text, its_subject bytea, pointer text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT code.refusal('conflict', pointer, CASE
        WHEN id IS NULL THEN 'the checkpoint that it resumed from is not stored; sync that one''s journal first'
        WHEN node = subject OR subject <> ALL (its_subject || code.peers(its_subject))
        THEN 'that is no checkpoint of this model'
        WHEN pending THEN 'the inputs of that checkpoint have not been reported' END)
    FROM code.result_in_journal(hex) WHERE hex IS NOT NULL
$$;

-- The invalidations in force that have covered an attempt at any time since it was launched.
CREATE FUNCTION code.invalidations_since(its_node bytea, its_origin bytea, since timestamptz) RETURNS bigint[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT (it).seq FROM code.invalidations_over(its_node)
        WHERE is_lasting OR greatest((it).created, (it).repeated) >= since
        UNION SELECT seq FROM code.invalidations_beside(its_node) WHERE greatest(created, repeated) >= since
        UNION SELECT unnest(invalidations) FROM result WHERE id = its_origin
        ORDER BY 1)
$$;

-- The inputs that an offline launch could not ask for: the outputs of the stages above it. It may have
-- read any output that a stage has had, so unless all have one digest, the input matches nothing.
CREATE FUNCTION code.inputs_from_stages(its_subject bytea) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg('output:' || code.hex(stage), digest), '{}') FROM (
        SELECT stage, CASE WHEN min(digest) = max(digest) THEN min(digest) ELSE 'changed' END AS digest
        FROM (SELECT id FROM code.chain(its_subject) WHERE depth > 0
              UNION SELECT above FROM link WHERE child = its_subject AND depth = 1) above (stage),
             LATERAL (SELECT coalesce(digest, code.hex(id)) AS digest FROM result
                      WHERE subject = stage AND node = stage) outputs
        GROUP BY stage) stages
$$;

-- The same for a lost claim: it has nothing to add, unless it rested on an equivalence that is undone.
CREATE FUNCTION code.inputs_from_grounds(it claim) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN it.outcome = 'invalidated' AND code.invalidations_since(it.node, it.origin, it.created) = '{}'
                  OR code.is_stranded(it.subject, it.origin)
                  OR EXISTS (SELECT FROM equivalence WHERE undone IS NOT NULL AND it.rests_on ? code.hex(id))
                THEN '{"unseen:the attempt was withdrawn": "changed"}'::jsonb ELSE '{}' END
$$;

CREATE FUNCTION code.begin_separate_attempt(new claim) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO claim (id, node, subject, unit, amount, holder, ttl, origin, author, created, expires, ended,
                       outcome, detail, reports_inputs, budget_free, decay, exact, edited, rests_on, separate)
    VALUES (new.id, new.node, new.subject, new.unit, new.amount, new.holder, new.ttl, new.origin, new.author,
            least(new.created, clock_timestamp()), clock_timestamp(), clock_timestamp(), 'failed',
            'its journal has no end', new.reports_inputs, new.budget_free, new.decay, new.exact, new.edited,
            new.rests_on, true)
    ON CONFLICT (id) DO NOTHING;
    IF FOUND THEN
        PERFORM code.note_lender(new.subject);
        PERFORM code.add_event(new.author, 'claim.synced', new.node, jsonb_build_object(
            'claim', code.hex(new.id), 'holder', new.holder, 'from', code.hex(new.origin)));
    END IF;
END $$;

-- A record that may have been written at a location after this entry of a journal was, or NULL. An
-- entry has no time, so all we know is that it was written `since` its launch, after the records of
-- the attempts in `own`. A record that is missing by now has overwritten it all the same. And if the
-- attempt's last record there was overwritten, this one may also have been written before that.
CREATE FUNCTION code.later_writer(entry jsonb, own bytea[], since timestamptz) RETURNS bytea
LANGUAGE plpgsql STABLE AS $$
DECLARE
    place text := entry #>> '{row, location}';
BEGIN
    RETURN coalesce(
        (SELECT id FROM result
         WHERE code.is_at(location, copies, place) AND (claim = ANY (own)) IS NOT TRUE AND created >= since
           AND (digest = entry #>> '{row, digest}') IS NOT TRUE LIMIT 1),
        (SELECT decode(detail ->> 'by', 'hex')
         FROM (SELECT last FROM result last WHERE location = place AND claim = ANY (own)
               ORDER BY seq DESC LIMIT 1) previous
         JOIN event ON event.node = code.event_node(last) AND action = 'result.overwritten'
                   AND detail ->> 'result' = code.hex((last).id)
         WHERE (last).missing LIMIT 1));
END $$;

-- Settles what a location holds, once a journal has recorded there. Its write may have come last, so
-- the other records lose the location. If a `later_writer` may have come last too, so does this one.
CREATE FUNCTION code.settle_location(which bytea, later_writer bytea, who text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    it result;
BEGIN
    SELECT * INTO it FROM result WHERE id = which AND NOT missing FOR UPDATE;
    IF FOUND THEN
        PERFORM code.displace(which, it.location, it.digest, who);
        PERFORM code.take_location(it, it.location, who, 'result.overwritten',
                                   jsonb_build_object('by', code.hex(later_writer)))
        WHERE later_writer IS NOT NULL;
    END IF;
END $$;

-- Records an entry under an attempt. `more_inputs` are added to any that it has.
CREATE FUNCTION code.replay_record(entry jsonb, under claim, more_inputs jsonb, who text,
                                   OUT refusal text, OUT id bytea) LANGUAGE plpgsql AS $$
DECLARE
    new result := jsonb_populate_record(NULL::result, entry -> 'row');
    origin result := code.result_in_journal(entry ->> 'from');
    terms jsonb := entry -> 'terms' || jsonb_build_object('separate', under.separate);
    inputs jsonb := coalesce(entry -> 'inputs', CASE WHEN NOT under.reports_inputs THEN '{}'::jsonb END);
    is_made boolean;
BEGIN
    refusal := code.check_journal_origin(entry ->> 'from', under.subject, '/from');
    IF refusal IS NULL AND (origin.epoch > new.epoch OR origin.step > new.step OR NOT origin.resumable) THEN
        refusal := code.refusal('input', '/from', 'that checkpoint lies later, or holds only weights');
    END IF;
    IF refusal IS NOT NULL THEN
        RETURN;
    ELSIF origin.id IS NOT NULL THEN
        terms := terms || jsonb_build_object('exact', code.exact_after(origin));
    END IF;

    SELECT it.refusal, it.made, (it.shown).id INTO refusal, is_made, id FROM code.record_results(
        requests => ARRAY[0], ids => ARRAY[decode(entry ->> 'result', 'hex')], nodes => ARRAY[under.node],
        subjects => ARRAY[under.subject], units => ARRAY[under.unit], amounts => ARRAY[under.amount],
        epochs => ARRAY[new.epoch], steps => ARRAY[new.step], resumables => ARRAY[new.resumable],
        finals => ARRAY[new.final], origins => ARRAY[origin.id], layouts => ARRAY[new.layout],
        uris => ARRAY[new.uri], locations => ARRAY[new.location::text], claims => ARRAY[under.id],
        digests => ARRAY[new.digest], sizes => ARRAY[new.bytes::float8],
        metric_sets => ARRAY[coalesce(new.metrics, '{}')::text], authors => ARRAY[who],
        preimages => ARRAY[convert_to(entry ->> 'preimage', 'UTF8')], term_sets => ARRAY[terms::text],
        input_sets => ARRAY[(more_inputs || inputs)::text]) it;
    PERFORM code.add_fingerprints(ARRAY[id], ARRAY[key], ARRAY[value], ARRAY[who])
    FROM jsonb_each_text(entry -> 'fingerprints') WHERE refusal IS NULL AND is_made;
END $$;

-- Gives the refusal, or NULL. `held` is the launcher's claim, which may have ended.
CREATE FUNCTION code.replay_correction(entry jsonb, held claim, who text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    old result := code.result_in_journal(entry ->> 'of');
BEGIN
    IF old.id IS NULL THEN
        RETURN code.refusal('input', '/of', 'no checkpoint or output has that ID');
    END IF;
    RETURN (code.correct_result(which => old.id, changes => entry -> 'changes',
                                new_location => entry #>> '{row, location}', who => who,
                                its_claim => CASE WHEN code.claim_is_open(held.id) THEN held.id END)).refusal;
END $$;

-- Ends the launcher's claim if that is still open, and gives the separate attempt its outcome if there is one.
CREATE FUNCTION code.replay_end(entry jsonb, held claim, apart claim, more_inputs jsonb, who text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    was_open boolean := code.claim_is_open(held.id);
    refusal text;
BEGIN
    SELECT it.refusal INTO refusal FROM code.update_claims(
        requests => ARRAY[0], ids => ARRAY[held.id], ttls => ARRAY[NULL::float8], endings => ARRAY[true],
        outcomes => ARRAY[entry ->> 'outcome'], details => ARRAY[entry ->> 'detail'],
        input_sets => ARRAY[entry ->> 'inputs'], as_ofs => ARRAY[0::float8], authors => ARRAY[who]) it;
    IF NOT EXISTS (SELECT FROM claim WHERE id = apart.id) THEN
        RETURN CASE WHEN was_open THEN refusal END;
    END IF;
    PERFORM code.complete_results(apart.id, more_inputs || (entry -> 'inputs'), 'infinity', who)
    WHERE entry ? 'inputs';
    RETURN code.end_claim(apart, entry ->> 'outcome', entry ->> 'detail', who);
END $$;

-- `launch` describes an offline attempt, whose ID is `which`. Without it, `which` is the launcher's claim.
-- The reply is that of docs/reference/api.md.
CREATE FUNCTION code.replay_journal(which bytea, nodes bytea, subjects bytea, units text, amounts float8,
                                    launch jsonb, entries jsonb, who text, OUT refusal text, OUT reply json)
LANGUAGE plpgsql AS $$
DECLARE
    held claim;  -- all NULL for an offline attempt
    apart claim; -- the separate attempt, which is stored once it is needed
    origin result;
    more_inputs jsonb;
    marks bigint[];
    since timestamptz;
    own bytea[];
    later_writer bytea;
    entry jsonb;
    done record;
    outcomes json[] := '{}';
BEGIN
    PERFORM code.lock_for_writing(ARRAY[subjects], ARRAY(
        SELECT location FROM jsonb_array_elements(entries) each,
             unnest(ARRAY[each #>> '{row, location}', (code.result_in_journal(each ->> 'of')).location]) location
        WHERE location IS NOT NULL));

    IF launch IS NULL THEN
        SELECT * INTO held FROM claim WHERE id = which AND NOT separate;
        IF held.node IS DISTINCT FROM nodes THEN
            refusal := code.refusal('input', '/claim', 'this node has no claim with the ID ' || code.hex(which));
            RETURN;
        END IF;
        refusal := code.check_claimant(held, who, '/claim');
        apart := held;
        apart.id := sha256(which);
        -- Anyone can work that ID out, and must not block this journal by using it first.
        WHILE EXISTS (SELECT FROM claim WHERE id = apart.id AND (node, separate, author) <> (nodes, true, who)) LOOP
            apart.id := sha256(apart.id);
        END LOOP;
        more_inputs := code.inputs_from_grounds(held);
    ELSE
        refusal := code.check_journal_origin(launch ->> 'from', subjects, '/launch/from');
        origin := code.result_in_journal(launch ->> 'from');
        apart := jsonb_populate_record(NULL::claim, launch);
        SELECT which, nodes, subjects, units, amounts, 60, origin.id, code.exact_after(origin), true
        INTO apart.id, apart.node, apart.subject, apart.unit, apart.amount, apart.ttl, apart.origin, apart.exact,
             apart.reports_inputs;
        more_inputs := code.inputs_from_stages(subjects);
    END IF;
    apart.separate := true;
    apart.author := who;
    IF EXISTS (SELECT FROM claim WHERE id = apart.id AND (node, separate, author) <> (nodes, true, who)) THEN
        refusal := code.refusal('conflict', '/claim', 'that attempt is stored for another node or token');
    END IF;
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;
    since := coalesce(apart.created, '-infinity');
    marks := code.invalidations_since(nodes, apart.origin, since);
    own := ARRAY[apart.id, which] || ARRAY(
        SELECT claim FROM code.resumed_from(apart.origin) JOIN result USING (id) WHERE separate);
    PERFORM code.begin_separate_attempt(apart) WHERE launch IS NOT NULL;

    FOR entry IN SELECT jsonb_array_elements(entries) LOOP
        SELECT entry ->> 'refusal' AS refusal, result AS id, e.id IS NOT NULL AS is_old INTO done
        FROM (SELECT) one LEFT JOIN journal_entry e ON e.id = decode(entry ->> 'id', 'hex');
        IF done.is_old OR done.refusal IS NOT NULL OR entry ->> 'type' = 'fallback'
           AND num_nonnulls((code.last_result(held)).outcome, (code.last_result(apart)).outcome) > 0 THEN
            NULL;
        ELSIF entry ->> 'type' = 'correction' THEN
            done.refusal := code.replay_correction(entry, held, who);
        ELSIF entry ->> 'type' = 'end' THEN
            done.refusal := code.replay_end(entry, held, apart, more_inputs, who);
        ELSE
            later_writer := code.later_writer(entry, own, since);
            -- Even a lost claim accepts a record that it has already, of which only the reply was lost.
            IF launch IS NULL THEN
                SELECT * INTO done.refusal, done.id FROM code.replay_record(entry, held, '{}', who);
            END IF;
            IF launch IS NOT NULL OR done.refusal IS NOT NULL AND NOT code.claim_is_open(which) THEN
                PERFORM code.begin_separate_attempt(apart);
                SELECT * INTO done.refusal, done.id FROM code.replay_record(entry, apart, more_inputs, who);
                UPDATE result SET invalidations = ARRAY(SELECT DISTINCT unnest(invalidations || marks) ORDER BY 1)
                WHERE id = done.id AND NOT invalidations @> marks;
            END IF;
            -- A record that had arrived before was settled then.
            PERFORM code.settle_location(id, later_writer, who) FROM result
            WHERE id = done.id AND id = decode(entry ->> 'result', 'hex');
        END IF;

        INSERT INTO journal_entry (id, result) SELECT decode(entry ->> 'id', 'hex'), done.id
        WHERE NOT done.is_old AND done.refusal IS NULL;
        outcomes := outcomes || json_build_object(
            'id', entry ->> 'id', 'result', CASE WHEN done.refusal IS NULL THEN code.hex(done.id) END,
            'refusal', regexp_replace(ltrim(substring(done.refusal FROM '\n.*'), E'\n'), '\n', ': '));
    END LOOP;

    SELECT json_build_object('attempt', code.hex(coalesce(id, which)), 'separate', id IS NOT NULL,
                             'invalidation', (SELECT reason FROM invalidation
                                              WHERE seq = ANY (marks) AND stored.id IS NOT NULL
                                              ORDER BY seq DESC LIMIT 1),
                             'entries', outcomes)
    INTO reply FROM (SELECT) one LEFT JOIN claim stored ON id = apart.id;
END $$;

CALL code.plan_by_index('code.replay_journal', 'code.later_writer', 'code.settle_location');
