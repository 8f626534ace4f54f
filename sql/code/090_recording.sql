-- Recording and correcting checkpoints and outputs.
--
-- A location holds one thing at a time. Whenever a record comes to point at a location, the other
-- records there are marked missing, under a lock on that location. Otherwise a launcher could be sent
-- to a path whose weights have been overwritten by those of another run.
--
-- Clients retry, so recording the same thing twice must change nothing. In particular, a late retry
-- must not bring back a record that has been overwritten since.

-- Marks the other records at a location as missing, except those whose digest shows the same content.
CREATE FUNCTION code.displace(newcomer bytea, at_location text, its_digest text, who text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH gone AS (
        UPDATE result SET missing = true
        WHERE location = at_location AND id <> newcomer AND NOT missing
          AND (digest = its_digest) IS NOT TRUE
        RETURNING id, node, subject)
    INSERT INTO event (author, action, node, detail)
    SELECT who, 'result.overwritten', CASE WHEN node = subject THEN node ELSE id END,
           jsonb_build_object('result', code.hex(id), 'by', code.hex(newcomer))
    FROM gone;
END $$;

-- Why a write without a claim is refused, or NULL.
CREATE FUNCTION code.check_unheld(it result) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT code.refusal('conflict', '', format('%s holds %s until %s; a write needs that claim',
                                                  holder, code.short(node), code.iso(expires)))
            FROM code.open_claims(it.subject, it.unit, it.amount) WHERE expires > clock_timestamp());
END $$;

-- Why a new result is refused, or NULL.
CREATE FUNCTION code.check_result(new result) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        CASE WHEN new.claim IS NOT NULL THEN code.check_claim(new.claim, new.subject, new.node)
             ELSE code.check_unheld(new) END,
        code.barred(new.node, new.claim IS NOT NULL, ''),
        CASE WHEN new.origin IS NOT NULL THEN code.barred(new.origin, true, '/from') END,
        CASE WHEN new.origin IS NOT NULL AND code.is_stranded(new.subject, new.origin)
             THEN code.refusal('conflict', '/from', 'that checkpoint''s model is not equivalent to this one') END,
        -- Its inputs are part of this one's, so they must be known by the time that this one's are.
        (SELECT code.refusal('conflict', '/from', 'the inputs of that checkpoint have not been reported')
         FROM result WHERE id = new.origin AND pending AND NOT (new.pending AND claim = new.claim)));
END $$;

-- Fills in what a result takes from its claim and from the checkpoint that it was resumed from.
CREATE FUNCTION code.inherit(INOUT new result, INOUT inputs jsonb) LANGUAGE plpgsql STABLE AS $$
DECLARE
    held claim;
BEGIN
    IF new.claim IS NOT NULL THEN
        SELECT * INTO held FROM claim WHERE id = new.claim;
    END IF;
    new.pending := inputs IS NULL AND held.reports_inputs IS TRUE;
    IF new.budget_free IS NULL AND new.node <> new.subject THEN
        new.budget_free := held.budget_free;
        new.basis := CASE WHEN held.budget_free THEN 'declared' END;
    END IF;
    new.decay := coalesce(new.decay, held.decay);
    IF new.origin IS NULL AND held.origin IS NOT NULL THEN
        new.origin := held.origin;
        new.exact := held.exact;
    END IF;
    IF new.origin IS NOT NULL THEN
        inputs := code.join_inputs(inputs, (SELECT input_set FROM result WHERE id = new.origin),
                                   CASE WHEN new.origin = held.origin THEN held.edited END);
    END IF;
    new.input_set := code.input_set_id(inputs);
END $$;

-- Stores a new result that has been checked. `preimage` is that of a checkpoint's node; NULL for an output.
CREATE FUNCTION code.insert_result(new result, inputs jsonb, preimage bytea) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF new.claim IS NULL THEN -- End any expired claim, or a heartbeat could revive it as a second writer.
        PERFORM code.end_as_taken_over(id, 'a writer without a claim', new.author)
        FROM code.open_claims(new.subject, new.unit, new.amount);
    END IF;
    IF preimage IS NULL THEN
        PERFORM code.add_event(new.author, 'output.recorded', new.node,
                     jsonb_build_object('result', code.hex(new.id), 'uri', new.uri));
    ELSE
        INSERT INTO node (id, parent, stem, kind, rules, author, preimage)
        SELECT new.id, run.id, run.stem, 'checkpoint', run.rules, new.author, insert_result.preimage
        FROM node run WHERE run.id = new.node;
    END IF;

    INSERT INTO result (id, node, subject, unit, amount, epoch, step, resumable, final, origin,
                        layout, uri, location, claim, digest, bytes, metrics, author, input_set, pending,
                        budget_free, basis, budget_use, decay, intermediate, best, resume, exact, outcome,
                        separate)
    VALUES (new.id, new.node, new.subject, new.unit, new.amount, new.epoch, new.step, new.resumable,
            new.final, new.origin, new.layout, new.uri, new.location, new.claim, new.digest, new.bytes,
            new.metrics, new.author, code.store_inputs(inputs), new.pending, new.budget_free, new.basis,
            new.budget_use, new.decay, new.intermediate, new.best, new.resume, new.exact, new.outcome,
            new.separate IS TRUE);
    PERFORM code.displace(new.id, new.location, new.digest, new.author) WHERE new.separate IS NOT TRUE;
    PERFORM code.note_lender(new.subject, code.reported(new)) FROM reuse_key WHERE node = new.subject;
END $$;

CREATE FUNCTION code.claim_is_open(which bytea) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT ended IS NULL FROM claim WHERE id = which
$$;

-- Each of `term_sets` is a JSON object with the columns that have no array of their own.
CREATE FUNCTION code.record_results(
    requests integer[], ids bytea[], nodes bytea[], subjects bytea[], units text[],
        amounts float8[], epochs float8[], steps float8[], resumables boolean[], finals boolean[],
        origins bytea[], layouts text[], uris text[], locations text[], claims bytea[],
        digests text[], sizes float8[], metric_sets text[], authors text[], preimages bytea[],
        term_sets text[], input_sets text[],
    f_requests integer[] = NULL, f_schemes text[] = NULL, f_values text[] = NULL)
RETURNS TABLE (request integer, refusal text, made boolean, shown code.result_shown)
LANGUAGE plpgsql AS $$
DECLARE
    new result;
    twin result;
    preimage bytea;
    terms jsonb;
    inputs jsonb;
    inherited record;
BEGIN
    PERFORM code.lock_for_writing(subjects, locations);
    FOR request, new.id, new.node, new.subject, new.unit, new.amount, new.epoch, new.step,
        new.resumable, new.final, new.origin, new.layout, new.uri, new.location, new.claim,
        new.digest, new.bytes, new.metrics, new.author, preimage, terms, inputs IN
        SELECT * FROM unnest(requests, ids, nodes, subjects, units, amounts, epochs, steps,
                             resumables, finals, origins, layouts, uris, locations, claims, digests,
                             sizes::bigint[], metric_sets::jsonb[], authors, preimages, term_sets::jsonb[],
                             input_sets::jsonb[])
    LOOP
        inherited := code.inherit(jsonb_populate_record(new, terms), inputs);
        new := inherited.new;

        -- A twin is the same record, sent before. One that says otherwise of how it was made is not:
        -- a program may overwrite a checkpoint, at the same position, with weights of another kind.
        SELECT * INTO twin FROM result
        WHERE location = new.location AND (digest <> new.digest) IS NOT TRUE AND NOT withheld
          AND (node, epoch, step, claim, intermediate, budget_free, decay, resume) IS NOT DISTINCT FROM
              (new.node, new.epoch, new.step, new.claim, new.intermediate, new.budget_free, new.decay, new.resume)
          AND (new.origin IS NULL OR new.origin IN (origin, id))
          AND (new.pending OR NOT pending AND input_set IS NOT DISTINCT FROM new.input_set)
        ORDER BY seq DESC LIMIT 1;
        made := NOT FOUND;
        new.id := coalesce(twin.id, new.id);
        refusal := NULL;

        -- A twin is left as it is, unless the new record adds a digest, or says that the checkpoint is
        -- final, is the best, or holds only weights. And a job that is still running may have read more
        -- before it wrote the checkpoint again, so its launcher must report the inputs once more.
        IF made OR new.final > twin.final OR new.best > twin.best OR new.resumable < twin.resumable
           OR twin.digest IS NULL AND new.digest IS NOT NULL
           OR new.pending > twin.pending AND NOT twin.missing AND code.claim_is_open(new.claim) THEN
            refusal := CASE WHEN new.separate IS NOT TRUE THEN code.check_result(new) END; -- see 097_journal.sql
            IF refusal IS NULL AND made THEN
                PERFORM code.insert_result(new, inherited.inputs, preimage);
            ELSIF refusal IS NULL THEN
                UPDATE result SET final = final OR new.final, resumable = resumable AND new.resumable,
                                  digest = coalesce(digest, new.digest), best = best OR new.best,
                                  outcome = coalesce(outcome, new.outcome), pending = new.pending
                WHERE id = new.id;
                PERFORM code.add_event(new.author, 'result.corrected', new.id, jsonb_build_object(
                    'result', code.hex(new.id), 'final', new.final, 'resumable', new.resumable,
                    'digest', new.digest, 'best', nullif(new.best, false)));
            END IF;
        END IF;

        -- A twin that comes this late without a claim may be no retry, but a second training that has
        -- overwritten the location. We cannot tell, so no record there is trusted any longer.
        IF refusal IS NULL AND twin.missing AND new.claim IS NULL
           AND twin.created < now() - interval '1 minute' THEN
            PERFORM code.displace(twin.id, new.location, coalesce(new.digest, twin.digest), new.author);
        END IF;

        IF refusal IS NULL AND made AND request = ANY (f_requests) THEN
            PERFORM code.add_fingerprints(array_agg(new.id), array_agg(scheme), array_agg(value),
                                     array_agg(new.author))
            FROM unnest(f_requests, f_schemes, f_values) given (owner, scheme, value)
            WHERE owner = request;
        END IF;
        SELECT * INTO shown FROM code.result_shown WHERE id = new.id;
        RETURN NEXT;
    END LOOP;
END $$;

-- An event leaves out what is null, so a budget_free that has been withdrawn is put in words.
CREATE FUNCTION code.correction_detail(changes jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN changes -> 'budget_free' = 'null' THEN changes || '{"budget_free": "unstated"}'
                ELSE changes END
$$;

-- `changes` has the members to set. Anyone may pin a record or take it out of use; but while its
-- run is held, only the holder may change what it offers.
CREATE FUNCTION code.correct_result(which bytea, changes jsonb, new_location text, its_claim bytea,
                               who text, OUT refusal text, OUT shown code.result_shown)
LANGUAGE plpgsql AS $$
DECLARE
    old result;
    new result;
BEGIN
    SELECT * INTO old FROM result WHERE id = which;
    PERFORM code.lock_for_writing(ARRAY[old.subject], ARRAY[old.location, coalesce(new_location, old.location)]);
    SELECT * INTO old FROM result WHERE id = which FOR UPDATE;

    new := old;
    new.location := coalesce(new_location, old.location);
    new.missing := old.missing AND new.location = old.location; -- A new location means that it was found.
    new := jsonb_populate_record(new, changes);
    new.metrics := old.metrics || new.metrics;

    IF its_claim IS NOT NULL THEN
        refusal := code.check_claim(its_claim, old.subject, NULL);
    END IF;
    IF ((new.uri, new.layout) IS DISTINCT FROM (old.uri, old.layout) OR new.missing < old.missing
        OR new.resumable > old.resumable)
       AND NOT EXISTS (SELECT FROM claim WHERE id = its_claim AND node = old.node) THEN
        refusal := coalesce(refusal, code.check_unheld(old));
    END IF;
    IF (SELECT count(*) FROM jsonb_object_keys(new.metrics)) > 1000 THEN
        refusal := code.refusal('input', '/metrics', 'may have at most 1000 members, with those it has');
    END IF;

    IF refusal IS NULL AND new IS DISTINCT FROM old THEN
        UPDATE result SET (uri, location, resumable, missing, pinned, bytes, metrics, layout, best,
                           budget_free, basis, budget_use, decay) =
            (new.uri, new.location, new.resumable, new.missing, new.pinned, new.bytes, new.metrics,
             new.layout, new.best, new.budget_free, new.basis, new.budget_use, new.decay)
        WHERE id = which;
        PERFORM code.add_event(who, 'result.corrected', CASE WHEN old.node = old.subject THEN old.node ELSE which END,
                     code.correction_detail(changes) || jsonb_build_object('result', code.hex(which)));
        IF NOT new.missing THEN
            PERFORM code.displace(which, new.location, new.digest, who);
        END IF;
    END IF;
    SELECT * INTO shown FROM code.result_shown WHERE id = which;
END $$;

-- Gives all of a model's checkpoints the budget_free of `changes`, and counts those that differed.
-- Where a program has intermediate checkpoints, its others were made after the loop, as by averaging
-- weights. No longer run passes through those, so they stay tied to their budget.
CREATE FUNCTION code.correct_model(which bytea, changes jsonb, who text, OUT count bigint)
LANGUAGE plpgsql AS $$
DECLARE
    new result := jsonb_populate_record(NULL::result, changes);
    has_intermediates boolean;
BEGIN
    PERFORM code.lock_for_writing(ARRAY[which]);
    has_intermediates := EXISTS (SELECT FROM result WHERE subject = which AND intermediate);
    UPDATE result SET (budget_free, basis, budget_use, decay) =
        (new.budget_free, new.basis, new.budget_use, coalesce(new.decay, decay))
    WHERE subject = which AND (budget_free, decay) IS DISTINCT FROM (new.budget_free, coalesce(new.decay, decay))
      AND NOT (has_intermediates AND NOT intermediate AND budget_free IS FALSE);
    GET DIAGNOSTICS count = ROW_COUNT;

    -- Otherwise a run in progress would go on recording what has just been corrected.
    UPDATE claim SET (budget_free, decay) = (new.budget_free, coalesce(new.decay, decay))
    WHERE subject = which AND ended IS NULL;
    IF count > 0 THEN
        PERFORM code.add_event(who, 'checkpoints.corrected', which,
                               code.correction_detail(changes) || jsonb_build_object('count', count));
    END IF;
END $$;

-- Offers a model's withheld checkpoints again, and counts them. See migrations/0021_withheld.sql.
CREATE FUNCTION code.confirm_model(which bytea, who text, OUT count bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.lock_for_writing(ARRAY[which]);
    UPDATE result SET withheld = false WHERE subject = which AND withheld;
    GET DIAGNOSTICS count = ROW_COUNT;
    IF count > 0 THEN
        PERFORM code.add_event(who, 'checkpoints.corrected', which,
                               jsonb_build_object('withheld', false, 'count', count));
    END IF;
END $$;

CALL code.plan_by_index('code.record_results', 'code.correct_result', 'code.correct_model',
                        'code.confirm_model');
