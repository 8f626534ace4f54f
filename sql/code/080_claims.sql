-- Taking, extending and ending claims. They expire by code.claim_time.
--
-- Granting a claim takes two steps: the server decides from the facts that it read, and take_claims
-- then locks the subject. Another launcher can record or claim in between. So the facts carry a
-- state_version, and the claim is granted only if that version is still current. Otherwise it is
-- refused as stale, and the server reads again. Without this check, two launchers could both be told
-- to start.
--
-- A claim that has expired stays open until another takes it over, and every write checks that its
-- claim is still open. So a launcher that stalled can go on if nobody replaced it, and cannot if
-- somebody did.
--
-- A claim belongs to the token that took it. Under another token, the same holder's name is another holder.

-- Why a write under this claim is refused, or NULL.
CREATE FUNCTION code.claim_lost(it claim, pointer text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT code.refusal('conflict', pointer, format('claim %s %s', code.short(it.id), CASE it.outcome
        WHEN 'taken_over' THEN 'was taken over by ' || it.detail
        WHEN 'invalidated' THEN 'was ended by an invalidation: ' || it.detail
        ELSE 'has ended as ' || it.outcome END))
    WHERE it.ended IS NOT NULL
$$;

-- The open claims on a run or a stage, and on those that are equivalent to it.
CREATE FUNCTION code.open_claims(its_subject bytea, its_unit text, its_amount float8) RETURNS SETOF claim
LANGUAGE sql STABLE AS $$
    SELECT its.* FROM unnest(code.peers(its_subject)) peer,
                      LATERAL (SELECT * FROM claim WHERE subject = peer AND ended IS NULL OFFSET 0) its
    WHERE (unit, amount) IS NOT DISTINCT FROM (its_unit, its_amount)
$$;

CREATE FUNCTION code.end_as_taken_over(which bytea, successor text, who text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    at_node bytea;
BEGIN
    UPDATE claim SET ended = clock_timestamp(), outcome = 'taken_over', detail = successor
    WHERE id = which RETURNING node INTO at_node;
    PERFORM code.add_event(who, 'claim.ended', at_node, jsonb_build_object(
        'claim', code.hex(which), 'outcome', 'taken_over', 'detail', successor));
END $$;

-- Grants each claim whose state_version is current. Each of `term_sets` is a JSON object with the
-- columns that the claim passes on to its results, and with the `key_revision` of the facts.
CREATE FUNCTION code.take_claims(requests integer[], ids bytea[], nodes bytea[], subjects bytea[],
                            units text[], amounts float8[], holders text[], ttls float8[],
                            origins bytea[], state_versions bigint[], authors text[], term_sets text[])
RETURNS TABLE (request integer, refusal text, shown code.claim_shown) LANGUAGE plpgsql AS $$
DECLARE
    new record;
    terms claim;
BEGIN
    PERFORM code.lock_for_writing(subjects);
    FOR new IN
        SELECT * FROM unnest(requests, ids, nodes, subjects, units, amounts, holders, ttls, origins,
                             state_versions, authors, term_sets::jsonb[])
            given (request, id, node, subject, unit, amount, holder, ttl, origin, state_version,
                   author, terms)
    LOOP
        request := new.request;
        refusal := code.barred(new.node, true, '');
        IF refusal IS NULL AND NOT EXISTS (SELECT FROM claim WHERE id = new.id) THEN
            IF code.state_version(new.subject) <> new.state_version
               OR (new.terms -> 'key_revision')::bigint <> (SELECT revision FROM key_state)
               OR EXISTS (SELECT FROM code.open_claims(new.subject, new.unit, new.amount)
                          WHERE (holder, author) <> (new.holder, new.author) AND expires > code.claim_time())
               OR EXISTS (SELECT FROM code.result_row
                          WHERE id = new.origin AND (missing OR invalid OR NOT resumable)) THEN
                refusal := code.refusal('stale', '', 'the run has changed');
            ELSE
                PERFORM code.end_as_taken_over(id, new.holder, new.author)
                FROM code.open_claims(new.subject, new.unit, new.amount);
                terms := jsonb_populate_record(NULL::claim, new.terms);
                INSERT INTO claim (id, node, subject, unit, amount, holder, ttl, origin, author, expires,
                                   reports_inputs, budget_free, decay, exact, edited, rests_on)
                VALUES (new.id, new.node, new.subject, new.unit, new.amount, new.holder, new.ttl,
                        new.origin, new.author, clock_timestamp() + make_interval(secs => new.ttl),
                        terms.reports_inputs, terms.budget_free, terms.decay, terms.exact,
                        terms.edited, terms.rests_on);
                PERFORM code.note_lender(new.subject);
                PERFORM code.add_event(new.author, 'claim.taken', new.node, jsonb_build_object(
                    'claim', code.hex(new.id), 'holder', new.holder, 'from', code.hex(new.origin)));
            END IF;
        END IF;
        SELECT * INTO shown FROM code.claim_shown WHERE id = new.id;
        RETURN NEXT;
    END LOOP;

    -- All at once, since count_reuse takes its locks in an order of its own.
    IF array_remove(origins, NULL) <> '{}' THEN
        PERFORM code.count_reuse('{}', array_agg(node), array_agg(unit), array_agg((stated -> 'saved')::float8))
        FROM unnest(ids, nodes, units, term_sets::jsonb[]) given (which, node, unit, stated)
        WHERE stated ? 'saved' AND (SELECT true FROM claim WHERE id = which);
    END IF;
END $$;

-- A claim's newest result that is still there, preferring one that ends its run. Or else NULL.
CREATE FUNCTION code.last_result(it claim) RETURNS result LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT result FROM result WHERE subject = it.subject AND claim = it.id AND NOT missing
            ORDER BY outcome IS NULL, seq DESC LIMIT 1);
END $$;

-- Ends an open claim, or gives the refusal. Without an outcome, its results decide. A run that is said
-- to have stopped early must not be resumed later, so its last checkpoint then becomes its result.
CREATE FUNCTION code.end_claim(it claim, its_outcome text, its_detail text, who text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    last result := code.last_result(it);
BEGIN
    IF its_outcome IS NULL THEN
        its_outcome := coalesce(last.outcome, 'failed');
        its_detail := coalesce(its_detail, CASE WHEN last.outcome IS NULL THEN 'it recorded no result' END);
    ELSIF its_outcome = 'stopped_early' AND last.outcome IS NULL THEN
        IF last.id IS NULL OR last.intermediate THEN
            RETURN code.refusal('conflict', '/outcome', format(
                'claim %s has no checkpoint that could be its result; record one as final, or end it as failed',
                code.short(it.id)));
        END IF;
        UPDATE result SET final = true, outcome = its_outcome WHERE id = last.id;
        PERFORM code.add_event(who, 'result.corrected', last.id,
                               jsonb_build_object('result', code.hex(last.id), 'final', true,
                                                  'was', jsonb_build_object('final', last.final)));
    END IF;

    UPDATE claim SET ended = clock_timestamp(), outcome = its_outcome, detail = its_detail WHERE id = it.id;
    PERFORM code.add_event(who, 'claim.ended', it.node, jsonb_build_object(
        'claim', code.hex(it.id), 'outcome', its_outcome, 'detail', its_detail));
    RETURN NULL;
END $$;

-- Ends or extends each claim. An unknown claim gives no row. Inputs are accepted even if the claim has
-- ended, since they are still the truth about what was recorded under it.
CREATE FUNCTION code.update_claims(requests integer[], ids bytea[], ttls float8[], endings boolean[],
                                   outcomes text[], details text[], input_sets text[], as_ofs float8[],
                                   authors text[])
RETURNS TABLE (request integer, refusal text, shown code.claim_shown) LANGUAGE plpgsql AS $$
DECLARE
    new record;
    it claim;
BEGIN
    PERFORM code.lock_for_writing(ARRAY(SELECT subject FROM claim WHERE id = ANY (ids)));
    FOR new IN
        SELECT * FROM unnest(requests, ids, ttls, endings, outcomes, details, input_sets, as_ofs, authors)
                      given (request, id, ttl, is_ending, outcome, detail, inputs, as_of, author)
    LOOP
        SELECT * INTO it FROM claim WHERE id = new.id;
        CONTINUE WHEN NOT FOUND;
        request := new.request;
        refusal := NULL;
        IF it.author <> new.author AND NOT (new.is_ending AND code.is_admin(new.author)) THEN
            refusal := code.check_claimant(it, new.author, '');
            RETURN NEXT;
            CONTINUE;
        END IF;
        IF new.inputs IS NOT NULL THEN
            PERFORM code.complete_results(it.id, new.inputs::jsonb,
                                          coalesce(to_timestamp(nullif(new.as_of, 0) - it.ttl), 'infinity'),
                                          new.author);
        END IF;

        IF it.ended IS NOT NULL THEN -- Ending it again is accepted as a retry, unless the outcome differs.
            IF NOT new.is_ending OR it.outcome IN ('taken_over', 'invalidated')
                OR it.outcome <> new.outcome THEN
                refusal := code.claim_lost(it, '');
            END IF;
        ELSIF new.is_ending THEN
            refusal := code.end_claim(it, new.outcome, new.detail, new.author);
        ELSE
            UPDATE claim SET ttl = coalesce(new.ttl, ttl),
                             expires = clock_timestamp() + make_interval(secs => coalesce(new.ttl, ttl))
            WHERE id = it.id;
        END IF;
        SELECT * INTO shown FROM code.claim_shown WHERE id = it.id;
        RETURN NEXT;
    END LOOP;
END $$;

-- Why a write to a node that carries this claim is refused, or NULL.
CREATE FUNCTION code.check_claim(which bytea, at_subject bytea, at_node bytea, who text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    it claim;
BEGIN
    SELECT * INTO it FROM claim WHERE id = which;
    IF NOT FOUND THEN
        RETURN code.refusal('input', '/claim', 'no claim has the ID ' || code.hex(which));
    ELSIF it.author <> who THEN
        RETURN code.check_claimant(it, who, '/claim');
    ELSIF it.node <> at_node OR it.subject <> at_subject AND it.subject <> ALL (code.peers(at_subject)) THEN
        RETURN code.refusal('conflict', '/claim',
                       format('claim %s is on another node, %s', code.short(which), code.short(it.node)));
    END IF;
    RETURN code.claim_lost(it, '/claim');
END $$;

CALL code.plan_by_index('code.take_claims', 'code.update_claims');
