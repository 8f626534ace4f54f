-- Taking, extending and ending claims. Time is the database's.

-- Why a write under this claim is refused, or NULL.
CREATE FUNCTION code.claim_lost(it claim, pointer text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT code.refusal('conflict', pointer, format('claim %s %s', code.short(it.id), CASE it.outcome
        WHEN 'taken_over' THEN 'was taken over by ' || it.detail
        WHEN 'invalidated' THEN 'was ended by an invalidation: ' || it.detail
        ELSE 'has ended as ' || it.outcome END))
    WHERE it.ended IS NOT NULL
$$;

CREATE FUNCTION code.take_over(at_node bytea, successor text, who text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lost bytea;
BEGIN
    UPDATE claim SET ended = clock_timestamp(), outcome = 'taken_over', detail = successor
    WHERE node = at_node AND ended IS NULL RETURNING id INTO lost;
    IF FOUND THEN
        PERFORM code.add_event(who, 'claim.ended', at_node,
                     jsonb_build_object('claim', code.hex(lost), 'outcome', 'taken_over', 'detail', successor));
    END IF;
END $$;

-- Grants each claim if the facts on which the server decided, given by their state_version, still stand.
CREATE FUNCTION code.take_claims(requests integer[], ids bytea[], nodes bytea[], subjects bytea[],
                            units text[], amounts float8[], holders text[], ttls float8[],
                            origins bytea[], state_versions bigint[], authors text[])
RETURNS TABLE (request integer, refusal text, shown code.claim_shown) LANGUAGE plpgsql AS $$
DECLARE
    new record;
BEGIN
    PERFORM code.lock_for_writing(subjects);
    FOR new IN
        SELECT * FROM unnest(requests, ids, nodes, subjects, units, amounts, holders, ttls, origins,
                             state_versions, authors)
                      given (request, id, node, subject, unit, amount, holder, ttl, origin, state_version, author)
    LOOP
        request := new.request;
        refusal := code.barred(new.node, true, '');
        IF refusal IS NULL AND NOT EXISTS (SELECT FROM claim WHERE id = new.id) THEN
            IF code.state_version(new.subject) <> new.state_version
               OR EXISTS (SELECT FROM claim WHERE node = new.node AND holder <> new.holder
                                              AND ended IS NULL AND expires > clock_timestamp())
               OR EXISTS (SELECT FROM code.result_shown
                          WHERE id = new.origin AND (missing OR invalid OR NOT resumable)) THEN
                refusal := code.refusal('stale', '', 'the run has changed');
            ELSE
                PERFORM code.take_over(new.node, new.holder, new.author);
                INSERT INTO claim (id, node, subject, unit, amount, holder, ttl, origin, author, expires)
                VALUES (new.id, new.node, new.subject, new.unit, new.amount, new.holder, new.ttl,
                        new.origin, new.author, clock_timestamp() + make_interval(secs => new.ttl));
                PERFORM code.add_event(new.author, 'claim.taken', new.node, jsonb_build_object(
                    'claim', code.hex(new.id), 'holder', new.holder, 'from', code.hex(new.origin)));
            END IF;
        END IF;
        SELECT * INTO shown FROM code.claim_shown WHERE id = new.id;
        RETURN NEXT;
    END LOOP;
END $$;

-- With an outcome ends each claim, and without one extends it. An unknown claim gives no row.
CREATE FUNCTION code.update_claims(requests integer[], ids bytea[], ttls float8[], outcomes text[],
                              details text[], authors text[])
RETURNS TABLE (request integer, refusal text, shown code.claim_shown) LANGUAGE plpgsql AS $$
DECLARE
    new record;
    it claim;
BEGIN
    PERFORM code.lock_for_writing(ARRAY(SELECT subject FROM claim WHERE id = ANY (ids)));
    FOR new IN
        SELECT * FROM unnest(requests, ids, ttls, outcomes, details, authors)
                      given (request, id, ttl, outcome, detail, author)
    LOOP
        SELECT * INTO it FROM claim WHERE id = new.id;
        CONTINUE WHEN NOT FOUND;
        request := new.request;
        refusal := NULL;

        IF it.ended IS NOT NULL THEN
            refusal := CASE WHEN it.outcome IS DISTINCT FROM new.outcome THEN code.claim_lost(it, '') END;
        ELSIF new.outcome IS NULL THEN
            UPDATE claim SET ttl = coalesce(new.ttl, ttl),
                             expires = clock_timestamp() + make_interval(secs => coalesce(new.ttl, ttl))
            WHERE id = it.id;
        ELSE
            UPDATE claim SET ended = clock_timestamp(), outcome = new.outcome, detail = new.detail
            WHERE id = it.id;
            PERFORM code.add_event(new.author, 'claim.ended', it.node, jsonb_build_object(
                'claim', code.hex(it.id), 'outcome', new.outcome, 'detail', new.detail));
        END IF;
        SELECT * INTO shown FROM code.claim_shown WHERE id = it.id;
        RETURN NEXT;
    END LOOP;
END $$;

-- Why a write to a node that carries this claim is refused, or NULL.
CREATE FUNCTION code.check_claim(which bytea, at_subject bytea, at_node bytea) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    it claim;
BEGIN
    SELECT * INTO it FROM claim WHERE id = which;
    IF NOT FOUND THEN
        RETURN code.refusal('input', '/claim', 'no claim has the ID ' || code.hex(which));
    ELSIF it.subject <> at_subject OR it.node <> at_node THEN
        RETURN code.refusal('conflict', '/claim',
                       format('claim %s is on another node, %s', code.short(which), code.short(it.node)));
    END IF;
    RETURN code.claim_lost(it, '/claim');
END $$;

CALL code.plan_by_index('code.take_claims', 'code.update_claims');
