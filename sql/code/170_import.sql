-- Merging an export into this registry.
--
-- Each line depends only on earlier ones, and an invalidation comes before all that it marks. So an
-- import may stop anywhere without leaving a result valid that should not be. Where the two registries
-- disagree, the more cautious answer stands: nothing becomes usable that either has out of use.
--
-- Each import function gets, as `number`, the seq that its record will have in this database. It returns
-- 'added', 'changed', NULL if the line brought nothing new, or else a sentence about a difference that
-- it left as it was. It raises an exception if the line is wrong.

CREATE FUNCTION code.id_in(line jsonb, member text) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT decode(line ->> member, 'hex')
$$;

CREATE FUNCTION code.time_in(line jsonb, member text) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT (line ->> member)::timestamptz
$$;

CREATE FUNCTION code.ids_in(line jsonb, member text) RETURNS bytea[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF NOT line ? member THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(SELECT decode(id, 'hex') FROM jsonb_array_elements_text(line -> member) id);
END $$;

CREATE FUNCTION code.target_in(line jsonb, wants_run boolean) RETURNS code.target
LANGUAGE plpgsql STABLE AS $$
DECLARE
    it code.target;
BEGIN
    SELECT * INTO it FROM code.target WHERE node = code.id_in(line, 'node');
    IF NOT FOUND OR (it.kind = 'run') <> wants_run THEN
        RAISE 'node % is of a kind that cannot have this', line ->> 'node';
    ELSIF line ? 'from' AND NOT EXISTS (
            SELECT FROM result JOIN model theirs ON theirs.id = subject JOIN model ours USING (corpus)
            WHERE result.id = code.id_in(line, 'from') AND ours.id = it.subject) THEN
        RAISE 'no checkpoint of its corpus has the ID %, which it was resumed from', line ->> 'from';
    END IF;
    RETURN it;
END $$;

-- This registry's invalidations that cover a line's result or claim. One is passed over if the line
-- lists it in `despite`, which says that the other registry knew of it and made this afterwards.
CREATE FUNCTION code.invalidations_against(line jsonb) RETURNS SETOF invalidation
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (SELECT FROM invalidation WHERE undone IS NULL) THEN
        RETURN QUERY
        SELECT (it).* FROM code.invalidations_over(code.id_in(line, 'node'))
        WHERE is_lasting OR (it).id <> ALL (code.ids_in(line, 'despite'))
        UNION ALL
        SELECT i.* FROM result r JOIN invalidation i ON i.seq = ANY (r.invalidations)
        WHERE r.id = code.id_in(line, 'from');
    END IF;
END $$;

-- Applies an invalidation to all that is here at or below a node.
CREATE FUNCTION code.spread(it invalidation, root bytea) RETURNS void LANGUAGE sql AS $$
    WITH
    below AS MATERIALIZED (SELECT id FROM code.touched(root) WHERE node IS NOT NULL UNION SELECT root),
    marked AS (
        UPDATE result SET invalidations = invalidations || it.seq
        WHERE id = ANY (ARRAY(TABLE below)) AND it.seq <> ALL (invalidations))
    UPDATE claim SET ended = clock_timestamp(), outcome = 'invalidated', detail = it.reason
    WHERE id = ANY (ARRAY(TABLE below)) AND ended IS NULL
$$;

CREATE FUNCTION code.import_invalidation(line jsonb, number bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    it invalidation;
BEGIN
    SELECT * INTO it FROM invalidation WHERE id = code.id_in(line, 'id');
    IF NOT FOUND THEN
        INSERT INTO invalidation (seq, id, node, reason, counts, author, created, undone, repeated)
        VALUES (number, code.id_in(line, 'id'), code.id_in(line, 'node'), line ->> 'reason', line -> 'counts',
                line ->> 'author', code.time_in(line, 'created'), code.time_in(line, 'undone'),
                code.time_in(line, 'repeated'))
        RETURNING * INTO it;
        PERFORM code.spread(it, it.node) WHERE it.undone IS NULL;
        RETURN 'added';
    ELSIF it.node <> code.id_in(line, 'node') THEN
        RAISE 'the invalidation with that ID is of another node here';
    ELSIF (it.undone IS NOT NULL) <> line ? 'undone' THEN
        RETURN format('invalidation %s stays %s', code.short(it.id),
                      CASE WHEN it.undone IS NULL THEN 'in force' ELSE 'undone' END);
    END IF;
    RETURN NULL;
END $$;

-- If each registry has a record at one location, neither can tell which was written last. So a record
-- is in doubt if the other is in use or was made later, unless one registry had seen both. This marks
-- the doubted records here as missing, and tells whether the new one is in doubt.
CREATE FUNCTION code.contest_location(new result, despite bytea[], who text, OUT is_doubted boolean,
                                 OUT displaced integer) LANGUAGE plpgsql AS $$
DECLARE
    other result;
BEGIN
    is_doubted := false;
    displaced := 0;
    FOR other IN
        SELECT * FROM result
        WHERE code.is_at(location, copies, new.location) AND (location = new.location OR NOT new.missing)
          AND id <> new.id AND (digest = new.digest) IS NOT TRUE
          AND (NOT missing OR created >= new.created)
    LOOP
        is_doubted := is_doubted OR NOT new.missing AND other.id <> ALL (despite);
        CONTINUE WHEN other.missing
                   OR new.missing AND (new.created < other.created OR other.id = ANY (despite));
        PERFORM code.take_location(other, new.location, who, 'result.overwritten',
                                   jsonb_build_object('by', code.hex(new.id)));
        displaced := displaced + 1;
    END LOOP;
END $$;

-- The copies that a new record keeps. If a record here is in use at the same location, both lose it.
CREATE FUNCTION code.contest_copies(new result, who text, OUT kept jsonb) LANGUAGE plpgsql AS $$
BEGIN
    kept := '[]';
    FOR new.location IN
        SELECT jsonb_array_elements_text(new.copies - new.location) WHERE NOT new.missing
    LOOP
        IF (code.contest_location(new, '{}', who)).displaced = 0 AND NOT kept ? new.location THEN
            kept := kept || to_jsonb(new.location);
        END IF;
    END LOOP;
END $$;

-- Merges a record that both registries have. True if ours has changed. It gains no copies, since one
-- that it lacks may have been overwritten here.
CREATE FUNCTION code.merge_result(old result, theirs result, who text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    new result := old;
BEGIN
    new.resumable := old.resumable AND theirs.resumable;
    new.final := old.final OR theirs.final;
    new.outcome := coalesce(old.outcome, theirs.outcome);
    new.pinned := old.pinned OR theirs.pinned;
    new.best := old.best OR theirs.best;
    new.withheld := old.withheld AND theirs.withheld; -- A confirmation in either registry stands.
    -- Of two statements on the budget the more cautious stands: false, then none, then true.
    new.budget_free := old.budget_free AND theirs.budget_free;
    new.basis := CASE WHEN new.budget_free THEN old.basis END;
    new.budget_use := coalesce(old.budget_use, theirs.budget_use);
    new.decay := coalesce(old.decay, theirs.decay);
    new.pending := old.pending AND theirs.pending;
    IF old.input_set IS DISTINCT FROM theirs.input_set THEN
        new.input_set := code.store_inputs(code.join_inputs(code.join_inputs(NULL, old.input_set),
                                                            theirs.input_set));
    END IF;
    new.metrics := theirs.metrics || old.metrics;
    IF (SELECT count(*) FROM jsonb_object_keys(new.metrics)) > 1000 THEN
        new.metrics := old.metrics;
    END IF;
    IF old.location = theirs.location THEN
        new.missing := old.missing OR theirs.missing OR (old.layout <> theirs.layout) IS TRUE;
        new.copies := CASE WHEN new.missing THEN '[]' ELSE old.copies END;
        new.layout := coalesce(old.layout, theirs.layout);
        new.bytes := coalesce(old.bytes, theirs.bytes);
    END IF;
    IF new IS NOT DISTINCT FROM old AND theirs.invalidations <@ old.invalidations THEN
        RETURN false;
    END IF;

    UPDATE result SET (resumable, final, pinned, metrics, missing, layout, bytes, outcome, best,
                       budget_free, basis, budget_use, decay, pending, input_set, withheld, copies) =
        (new.resumable, new.final, new.pinned, new.metrics, new.missing, new.layout, new.bytes,
         new.outcome, new.best, new.budget_free, new.basis, new.budget_use, new.decay, new.pending,
         new.input_set, new.withheld, new.copies)
    WHERE id = old.id;
    PERFORM code.spread(i, old.id) FROM invalidation i
    WHERE seq = ANY (theirs.invalidations) AND seq <> ALL (old.invalidations);
    PERFORM code.add_event(who, 'result.corrected',
                           CASE WHEN old.node = old.subject THEN old.node ELSE old.id END,
                 (SELECT jsonb_object_agg(key, value)
                  FROM jsonb_each(to_jsonb(new) || jsonb_build_object('result', code.hex(old.id)))
                  WHERE value IS DISTINCT FROM to_jsonb(old) -> key AND key <> 'input_set')
                 || jsonb_build_object('was', code.old_values(to_jsonb(old) - 'input_set', to_jsonb(new))));
    RETURN true;
END $$;

CREATE FUNCTION code.import_result(line jsonb, number bigint, is_checkpoint boolean, who text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    at code.target := code.target_in(line, is_checkpoint);
    new result := jsonb_populate_record(NULL::result,
        '{"pending": false, "intermediate": false, "best": false, "copies": []}'
        || (line - '{id, node, claim, invalidations, input_set}'::text[]));
    old result;
    mark bytea;
    it invalidation;
    is_spared boolean := false; -- whether an invalidation that marks it has been undone here
    contest record;
BEGIN
    SELECT number, code.id_in(line, 'id'), at.node, at.subject, at.unit, at.amount, code.id_in(line, 'from'),
           code.id_in(line, 'claim'), '{}', code.id_in(line, 'input_set')
    INTO new.seq, new.id, new.node, new.subject, new.unit, new.amount, new.origin, new.claim,
         new.invalidations, new.input_set;
    new.withheld := coalesce(new.withheld, was_merged_by_format_1(new.subject));
    IF new.origin IS NULL THEN
        new.exact := true;
    END IF;
    IF NOT is_checkpoint THEN
        new.final := true;
        new.outcome := 'finished';
        new.resumable := false;
    END IF;
    SELECT * INTO old FROM result WHERE id = new.id;
    IF old.node <> new.node OR NOT is_checkpoint AND EXISTS (SELECT FROM node WHERE id = new.id) THEN
        RAISE 'the ID % stands for something else here', code.hex(new.id);
    ELSIF NOT new.final
          AND (CASE at.unit WHEN 'epochs' THEN new.epoch WHEN 'steps' THEN new.step END) > at.amount THEN
        RAISE 'the checkpoint is past its run''s budget, and not final';
    ELSIF new.input_set IS NOT NULL AND NOT EXISTS (SELECT FROM input_set WHERE id = new.input_set) THEN
        RAISE 'it has the inputs %, which no earlier line has', code.hex(new.input_set);
    END IF;

    FOREACH mark IN ARRAY code.ids_in(line, 'invalidations') LOOP
        SELECT * INTO it FROM invalidation WHERE id = mark;
        IF NOT FOUND THEN
            RAISE 'it is marked by the invalidation %, which no earlier line has', code.hex(mark);
        ELSIF it.undone IS NULL THEN
            new.invalidations := new.invalidations || it.seq;
        END IF;
        is_spared := is_spared OR it.undone IS NOT NULL;
    END LOOP;

    -- Its launcher was offered a checkpoint despite an edited input, which is not held harmless here.
    new.missing := new.missing OR old.id IS NULL AND new.invalidations = '{}' AND EXISTS (
        SELECT FROM claim, jsonb_object_keys(rests_on) ground JOIN equivalence e ON e.id = decode(ground, 'hex')
        WHERE claim.id = new.claim AND e.undone IS NOT NULL);

    IF old.location = new.location THEN
        RETURN CASE WHEN code.merge_result(old, new, who) THEN 'changed' END;
    END IF;
    contest := code.contest_location(new, code.ids_in(line, 'despite'), who);
    IF old.id IS NOT NULL THEN
        PERFORM code.merge_result(old, new, who);
        RETURN format('%s stays at %s, and is not moved to %s', code.short(old.id), old.uri, new.uri);
    END IF;

    new.missing := new.missing OR contest.is_doubted OR is_spared;
    new.copies := code.contest_copies(new, who);
    new.invalidations := ARRAY(SELECT unnest(new.invalidations)
                               UNION SELECT seq FROM code.invalidations_against(line) ORDER BY 1);
    INSERT INTO result (copies, seq, created, id, node, subject, unit, amount, epoch, step, resumable, final,
                        origin, layout, uri, location, claim, digest, bytes, metrics, pinned, missing,
                        invalidations, author, input_set, pending, budget_free, basis, budget_use, decay,
                        intermediate, best, resume, exact, outcome, withheld, separate)
    VALUES (new.copies, new.seq, new.created, new.id, new.node, new.subject, new.unit, new.amount, new.epoch,
            new.step, new.resumable, new.final, new.origin, new.layout, new.uri, new.location,
            new.claim, new.digest, new.bytes, new.metrics, new.pinned, new.missing, new.invalidations,
            new.author, new.input_set, new.pending, new.budget_free, new.basis, new.budget_use, new.decay,
            new.intermediate, new.best, new.resume, new.exact, new.outcome, new.withheld, new.separate IS TRUE);
    PERFORM code.note_lender(new.subject, code.reported(new)) FROM reuse_key WHERE node = new.subject;
    RETURN CASE WHEN contest.is_doubted OR contest.displaced > 0
                THEN format('%s is added, but another record is at %s; what is in doubt is marked missing',
                            code.short(new.id), new.uri)
                WHEN is_spared
                THEN format('%s is added as missing, since its invalidation is undone only here',
                            code.short(new.id))
                ELSE 'added' END;
END $$;

CREATE FUNCTION code.import_inputs(line jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_new boolean := NOT EXISTS (SELECT FROM input_set WHERE id = code.id_in(line, 'id'));
BEGIN
    IF code.is_redacted(line ->> 'digests') THEN
        INSERT INTO input_set (id, digests) VALUES (code.id_in(line, 'id'), line ->> 'digests')
        ON CONFLICT DO NOTHING;
    ELSIF code.store_inputs(line -> 'digests') IS DISTINCT FROM code.id_in(line, 'id') THEN
        RAISE 'its ID is not that of its digests';
    END IF;
    RETURN CASE WHEN is_new THEN 'added' END;
END $$;

CREATE FUNCTION code.import_claim(line jsonb, number bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    at code.target := code.target_in(line, NULL);
    new claim := jsonb_populate_record(NULL::claim, line - '{id, node}'::text[]);
    old claim;
BEGIN
    SELECT number, code.id_in(line, 'id'), at.node, at.subject, at.unit, at.amount, code.id_in(line, 'from')
    INTO new.seq, new.id, new.node, new.subject, new.unit, new.amount, new.origin;
    SELECT * INTO old FROM claim WHERE id = new.id;
    IF old.node <> new.node THEN
        RAISE 'the claim with that ID is on another node here';
    ELSIF FOUND THEN
        UPDATE claim SET (expires, ended, outcome, detail) = (new.expires, new.ended, new.outcome, new.detail)
        WHERE id = new.id AND ended IS NULL AND new.ended IS NOT NULL;
        RETURN CASE WHEN FOUND THEN 'changed' END;
    END IF;

    IF new.ended IS NULL THEN
        SELECT clock_timestamp(), * INTO new.ended, new.outcome, new.detail
        FROM (SELECT 'invalidated', reason FROM code.invalidations_against(line)
              UNION ALL
              SELECT 'taken_over', holder FROM claim WHERE node = new.node AND ended IS NULL LIMIT 1) why;
    END IF;
    INSERT INTO claim (seq, id, node, subject, unit, amount, holder, ttl, origin, author, created,
                       expires, ended, outcome, detail, reports_inputs, edited, rests_on,
                       budget_free, decay, exact, separate)
    VALUES (new.seq, new.id, new.node, new.subject, new.unit, new.amount, new.holder, new.ttl,
            new.origin, new.author, new.created, new.expires, new.ended, new.outcome, new.detail,
            new.reports_inputs IS TRUE, new.edited, new.rests_on, new.budget_free, new.decay, new.exact,
            new.separate IS TRUE);
    PERFORM code.note_lender(new.subject);
    RETURN CASE WHEN new.ended IS NULL OR line ? 'ended' THEN 'added'
                ELSE format('the claim of %s on %s is added, but ended as %s', new.holder,
                            code.short(new.node),
                            new.outcome) END;
END $$;

-- Imports an event, a reuse, a fingerprint, a name, a tag or a note.
CREATE FUNCTION code.import_remark(type text, line jsonb, number bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    about bytea := code.id_in(line, 'node');
    difference text;
BEGIN
    CASE type
    WHEN 'event' THEN
        IF line ->> 'action' !~ '^[a-z]+[.][a-z]+$' THEN
            RAISE 'its action is not of the form noun.verb';
        END IF;
        INSERT INTO event (seq, created, author, action, node, detail)
        SELECT number, code.time_in(line, 'created'), line ->> 'author', line ->> 'action', about,
            line -> 'detail'
        WHERE NOT EXISTS (
            SELECT FROM (SELECT * FROM event WHERE created = code.time_in(line, 'created') AND node = about
                         UNION ALL
                         SELECT * FROM event WHERE created = code.time_in(line, 'created')
                             AND about IS NULL) same
            WHERE (author, action, detail) = (line ->> 'author', line ->> 'action', line -> 'detail'));
    WHEN 'reuse' THEN
        INSERT INTO reuse (seq, created, run, unit, saved)
        SELECT number, code.time_in(line, 'created'), about, unit, (line -> 'saved')::float8
        FROM code.target_in(line, true) ON CONFLICT DO NOTHING;
    WHEN 'fingerprint' THEN
        INSERT INTO fingerprint VALUES (line ->> 'scheme', line ->> 'value', about) ON CONFLICT DO NOTHING;
    WHEN 'name' THEN
        SELECT format('the name %s stays with %s', name, left(code.hex(node), 12)) INTO difference
        FROM name WHERE name = line ->> 'name' AND node <> about;
        INSERT INTO name (seq, name, node, author, updated)
        VALUES (number, line ->> 'name', about, line ->> 'author', code.time_in(line, 'updated'))
        ON CONFLICT DO NOTHING;
    WHEN 'tag' THEN
        SELECT format('%s has no room for the tag %s', code.short(about), line ->> 'tag') INTO difference
        FROM tag WHERE node = about AND tag <> line ->> 'tag' HAVING count(*) >= 100;
        INSERT INTO tag SELECT line ->> 'tag', about WHERE difference IS NULL ON CONFLICT DO NOTHING;
    WHEN 'note' THEN
        SELECT format('the note on %s stays as it is', code.short(about)) INTO difference
        FROM remark WHERE node = about AND note <> line ->> 'note';
        INSERT INTO remark VALUES (about, line ->> 'note') ON CONFLICT DO NOTHING;
    END CASE;
    RETURN CASE WHEN FOUND THEN 'added' ELSE difference END;
END $$;

CREATE FUNCTION code.import_line(type text, line jsonb, number bigint, who text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF type = 'invalidation' THEN -- It comes before its node, so as to come before all that it marks.
        RETURN code.import_invalidation(line, number);
    ELSIF line ? 'node' AND NOT EXISTS (SELECT FROM node WHERE id = code.id_in(line, 'node')
                                        AND seq < number) THEN
        RAISE 'its node, %, is neither stored nor on an earlier line', line ->> 'node';
    ELSIF type IN ('checkpoint', 'output') THEN
        RETURN code.import_result(line, number, type = 'checkpoint', who);
    ELSIF type = 'inputs' THEN
        RETURN code.import_inputs(line);
    ELSIF type = 'part' THEN
        RETURN code.import_part(line);
    ELSIF type = 'provenance' THEN
        RETURN code.import_provenance(line);
    ELSIF type = 'equivalence' THEN
        RETURN code.import_equivalence(line, number);
    ELSIF type = 'claim' THEN
        RETURN code.import_claim(line, number);
    END IF;
    RETURN code.import_remark(type, line, number);
END $$;

-- Finds the parents that are missing, newer than their child, or of the wrong kind. The first three
-- arrays give each node's parent on the chain, and the last two any further parents.
CREATE FUNCTION code.parent_faults(ids bytea[], parents bytea[], roles text[], children bytea[],
                                   others bytea[])
RETURNS TABLE (id bytea, fault text) LANGUAGE sql STABLE AS $$
    SELECT child, format('its parent %s is %s', code.hex(given.parent), CASE
        WHEN above.kind <> role THEN 'no ' || role ELSE 'missing, or comes after it' END)
    FROM (SELECT * FROM unnest(ids, parents, roles)
          UNION ALL
          SELECT *, NULL FROM unnest(children, others)) given (child, parent, role)
    LEFT JOIN LATERAL (SELECT seq, kind FROM node WHERE id = given.parent OFFSET 0) above ON true
    WHERE given.parent IS NOT NULL AND (above.seq < (SELECT seq FROM node WHERE id = child)
                                        AND above.kind = coalesce(role, above.kind)) IS NOT TRUE
$$;

-- Gives a row for each of the first 1000 differences, and then one with the totals. If that last row has
-- a refusal, the caller rolls back. Its tables are those of src/store/transfer/import.c.
CREATE FUNCTION code.import(
    s_requests integer[], s_authors text[], s_firsts bigint[], s_lasts bigint[],
        s_profiles bigint[],
    n_requests integer[] = NULL, n_ids bytea[] = NULL, n_parents bytea[] = NULL,
        n_roles text[] = NULL, n_kinds text[] = NULL, n_rules text[] = NULL,
    m_requests integer[] = NULL, m_ids bytea[] = NULL, m_corpora bytea[] = NULL,
        m_recipes bigint[] = NULL, m_sketches varbit[] = NULL, m_rules text[] = NULL,
        m_rules_hashes bigint[] = NULL, m_schedules bytea[] = NULL, m_facets text[] = NULL,
    p_requests integer[] = NULL, p_children bytea[] = NULL, p_parents bytea[] = NULL,
    c_requests integer[] = NULL, c_lines bigint[] = NULL, c_authors text[] = NULL,
        c_times text[] = NULL, c_takens text[] = NULL, c_preimages bytea[] = NULL,
    r_requests integer[] = NULL, r_lines bigint[] = NULL, r_types text[] = NULL,
        r_records text[] = NULL)
RETURNS TABLE (refusal text, line bigint, detail text, added bigint, changed bigint, differed bigint)
LANGUAGE plpgsql AS $$
DECLARE
    who text := s_authors[1];
    base bigint; -- what is added to a line's number to give its seq
    tier text;
    stored bigint;
    type text;
    given text;
BEGIN
    -- Other writers are kept out, because the import draws a whole range of numbers at once, and may touch
    -- more locations than PostgreSQL has locks.
    PERFORM code.lock_out_writers();
    base := nextval('happening') - s_firsts[1];
    PERFORM setval('happening', base + s_lasts[1]);
    SELECT s_profiles[1], 0, 0 INTO added, changed, differed;

    FOREACH tier IN ARRAY '{other, run, checkpoint}'::text[] LOOP
        INSERT INTO node (seq, created, id, parent, stem, kind, rules, author, taken, preimage)
        SELECT base + number, created::timestamptz, id, parent,
               CASE WHEN kind = 'model' THEN parent
                    WHEN kind = tier AND parent IS NOT NULL
                    THEN (SELECT stem FROM node WHERE id = new.parent) END,
               kind, rules, author, taken, preimage
        FROM unnest(c_lines, c_times, n_ids, n_parents, n_kinds, n_rules, c_authors, c_takens, c_preimages)
             new (number, created, id, parent, kind, rules, author, taken, preimage)
        WHERE tier = CASE WHEN kind IN ('run', 'checkpoint') THEN kind ELSE 'other' END
        ON CONFLICT (id) DO NOTHING;
        GET DIAGNOSTICS stored = ROW_COUNT;
        added := added + stored;
    END LOOP;

    SELECT c_lines[array_position(n_ids, id)], fault INTO line, detail
    FROM code.parent_faults(n_ids, n_parents, n_roles, p_children, p_parents) ORDER BY 1 LIMIT 1;
    IF FOUND THEN
        RAISE '%', detail;
    ELSIF cardinality(array_positions(n_kinds, 'model')) > coalesce(cardinality(m_ids), 0) THEN
        RAISE 'a stored stage of a model is damaged; ''expid verify'' tells which';
    END IF;

    INSERT INTO model (id, corpus, recipe, sketch, rules, rules_hash, schedule, facets)
    SELECT * FROM unnest(m_ids, m_corpora, m_recipes, m_sketches, m_rules, m_rules_hashes, m_schedules,
                         m_facets::jsonb[])
    ON CONFLICT DO NOTHING;
    INSERT INTO link (above, child, depth)
    SELECT stage.id, child, stage.depth + 1
    FROM unnest(p_children, p_parents) new (child, parent), code.chain(new.parent) stage
    ON CONFLICT DO NOTHING;

    FOR line, type, given IN SELECT * FROM unnest(r_lines, r_types, r_records) LOOP
        detail := code.import_line(type, given::jsonb, base + line, who);
        IF detail = 'added' THEN
            added := added + (type <> 'checkpoint')::integer; -- It was counted as a node.
        ELSIF detail = 'changed' THEN
            changed := changed + 1;
        ELSIF detail IS NOT NULL THEN
            differed := differed + 1;
            IF differed <= 1000 THEN
                RETURN NEXT;
            END IF;
        END IF;
    END LOOP;

    IF added + changed + differed > 0 THEN
        PERFORM code.add_event(who, 'registry.imported', NULL,
                     jsonb_build_object('added', added, 'changed', changed, 'differed', differed));
    END IF;
    RETURN NEXT;
EXCEPTION WHEN raise_exception OR data_exception OR integrity_constraint_violation
            OR program_limit_exceeded THEN
    refusal := code.refusal('input', '', concat('line ' || line || ': ', SQLERRM));
    RETURN NEXT;
END $$;

CALL code.plan_by_index('code.import');
