-- Recording checkpoints and outputs.
--
-- Clients retry, so recording the same thing twice must change nothing. In particular, a late retry
-- must not bring back a record that has been overwritten since.

-- Why a write without a claim is refused, or NULL.
CREATE FUNCTION code.check_unheld(it result) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT code.refusal('conflict', '', format('%s holds %s until %s; a write needs that claim',
                                                  holder, code.short(node), code.iso(expires)))
            FROM code.open_claims(it.subject, it.unit, it.amount) WHERE expires > code.claim_time());
END $$;

-- Why a new result is refused, or NULL.
CREATE FUNCTION code.check_result(new result) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        CASE WHEN new.claim IS NOT NULL THEN code.check_claim(new.claim, new.subject, new.node, new.author)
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
            refusal := coalesce(code.check_owner(twin.author, new.author, 'the record at that location'),
                                CASE WHEN new.separate IS NOT TRUE THEN code.check_result(new) END); -- see 097_journal.sql
            IF refusal IS NULL AND made THEN
                PERFORM code.insert_result(new, inherited.inputs, preimage);
            ELSIF refusal IS NULL THEN
                UPDATE result SET final = final OR new.final, resumable = resumable AND new.resumable,
                                  digest = coalesce(digest, new.digest), best = best OR new.best,
                                  outcome = coalesce(outcome, new.outcome), pending = new.pending
                WHERE id = new.id;
                PERFORM code.add_event(new.author, 'result.corrected', new.id, jsonb_build_object(
                    'result', code.hex(new.id), 'final', new.final, 'resumable', new.resumable,
                    'digest', new.digest, 'best', nullif(new.best, false),
                    'was', jsonb_build_object('final', twin.final, 'resumable', twin.resumable,
                                              'digest', twin.digest, 'best', twin.best)));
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

CALL code.plan_by_index('code.record_results');
