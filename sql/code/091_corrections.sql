-- Correcting checkpoints and outputs. Only a record's author or an admin may, and each event keeps
-- the old values as `was`, so that a wrong correction can be taken back.

-- An event leaves out what is null, so a budget_free that is not stated is put in words.
CREATE FUNCTION code.correction_detail(changes jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN changes -> 'budget_free' = 'null' THEN changes || '{"budget_free": "unstated"}'
                ELSE changes END
$$;

-- The members of `old` that `new` has changed. Of the metrics, likewise only those that it has changed.
CREATE FUNCTION code.old_values(old jsonb, new jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(key, CASE WHEN key = 'metrics' AND jsonb_typeof(value) = 'object'
                                              THEN code.old_values(value, new -> key) ELSE value END)
            FROM jsonb_each(old) WHERE value IS DISTINCT FROM new -> key);
END $$;

-- Stores a correction that has been checked. The caller has locked the locations that it adds.
CREATE FUNCTION code.store_correction(old result, new result, changes jsonb, who text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE result SET (uri, location, copies, resumable, missing, pinned, bytes, metrics, layout, best,
                       budget_free, basis, budget_use, decay) =
        (new.uri, new.location, new.copies, new.resumable, new.missing, new.pinned, new.bytes, new.metrics,
         new.layout, new.best, new.budget_free, new.basis, new.budget_use, new.decay)
    WHERE id = old.id;
    PERFORM code.add_event(who, 'result.corrected', code.event_node(old),
        code.correction_detail(changes) || jsonb_build_object(
            'result', code.hex(old.id),
            'was', code.correction_detail(code.old_values(to_jsonb(old) - 'location' - 'series', to_jsonb(new)))));
    PERFORM code.displace(old.id, location, new.digest, who) FROM code.locations_of(new)
    WHERE NOT new.missing AND (old.missing OR NOT code.is_at(old.location, old.copies, location));
END $$;

-- A record with the changes applied. `add_copies` and `remove_copies` are locations in their normal form.
CREATE FUNCTION code.corrected(INOUT it result, changes jsonb, new_location text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    old_metrics jsonb := it.metrics;
    place text;
BEGIN
    IF new_location <> it.location THEN -- A new location means that it was found.
        SELECT new_location, it.copies - new_location, false INTO it.location, it.copies, it.missing;
    END IF;
    it := jsonb_populate_record(it, changes);
    it.metrics := old_metrics || it.metrics;
    IF it.missing THEN
        it.copies := '[]';
    END IF;
    FOR place IN SELECT jsonb_array_elements_text(changes -> 'add_copies') LOOP
        it := code.with_location(it, place);
    END LOOP;
    FOR place IN SELECT jsonb_array_elements_text(changes -> 'remove_copies') LOOP
        it := code.without_location(it, place);
    END LOOP;
END $$;

-- Why `who` may not make this correction, or NULL. A pin only keeps a record, so anyone may add one,
-- and remove the one that they added.
CREATE FUNCTION code.check_corrector(old result, new result, who text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF old.author = who THEN
        RETURN NULL;
    ELSIF new.pinned > old.pinned OR new.pinned < old.pinned AND who = code.changed_by(
            code.event_node(old), 'result.corrected',
            jsonb_build_object('result', code.hex(old.id), 'was', '{"pinned": false}'::jsonb)) THEN
        new.pinned := old.pinned;
    END IF;
    RETURN CASE WHEN new IS DISTINCT FROM old THEN code.check_owner(old.author, who,
        CASE WHEN old.node = old.subject THEN 'output ' ELSE 'checkpoint ' END || code.short(old.id)) END;
END $$;

-- `changes` has the members to set. While a record's run is held, a correction that points it elsewhere
-- or makes it offer more needs that claim.
CREATE FUNCTION code.correct_result(which bytea, changes jsonb, new_location text, its_claim bytea,
                               who text, OUT refusal text, OUT shown code.result_shown)
LANGUAGE plpgsql AS $$
DECLARE
    old result;
    new result;
BEGIN
    SELECT * INTO old FROM result WHERE id = which;
    PERFORM code.lock_for_writing(ARRAY[old.subject],
        ARRAY[old.location, coalesce(new_location, old.location)]
        || ARRAY(SELECT jsonb_array_elements_text(changes -> 'add_copies')));
    SELECT * INTO old FROM result WHERE id = which FOR UPDATE;
    new := code.corrected(old, changes, new_location);

    refusal := code.check_corrector(old, new, who);
    IF its_claim IS NOT NULL THEN
        refusal := coalesce(refusal, code.check_claim(its_claim, old.subject, NULL, who));
    END IF;
    IF (changes ->> 'uri' <> old.uri OR new.layout IS DISTINCT FROM old.layout OR new.missing < old.missing
        OR new.resumable > old.resumable)
       AND NOT EXISTS (SELECT FROM claim WHERE id = its_claim AND node = old.node) THEN
        refusal := coalesce(refusal, code.check_unheld(old));
    END IF;
    IF changes ? 'add_copies' THEN
        refusal := coalesce(refusal, code.check_copies(new));
    END IF;
    IF (SELECT count(*) FROM jsonb_object_keys(new.metrics)) > 1000 THEN
        refusal := code.refusal('input', '/metrics', 'may have at most 1000 members, with those it has');
    END IF;

    IF refusal IS NULL AND new IS DISTINCT FROM old THEN
        PERFORM code.store_correction(old, new, changes, who);
    END IF;
    SELECT * INTO shown FROM code.result_shown WHERE id = which;
END $$;

-- Of some of a model's checkpoints, those that `who` may correct, and the number of the others. It is a
-- refusal if there are only others.
CREATE FUNCTION code.own_among(ids bytea[], who text, OUT refusal text, OUT own bytea[], OUT others bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_admin boolean := code.is_admin(who);
BEGIN
    own := ARRAY(SELECT id FROM result WHERE id = ANY (ids) AND (is_admin OR author = who));
    others := cardinality(ids) - cardinality(own);
    refusal := (SELECT code.check_owner(author, who, 'checkpoint ' || code.short(id)) FROM result
                WHERE own = '{}' AND id = ids[1]);
END $$;

-- Gives a model's checkpoints the budget_free of `changes`, and counts those that differed. Where a
-- program has intermediate checkpoints, its others were made after the loop, as by averaging weights.
-- No longer run passes through those, so they stay tied to their budget.
CREATE FUNCTION code.correct_model(which bytea, changes jsonb, who text,
                                   OUT refusal text, OUT count bigint, OUT others bigint)
LANGUAGE plpgsql AS $$
DECLARE
    new result := jsonb_populate_record(NULL::result, changes);
    has_intermediates boolean;
    chosen bytea[];
    was jsonb;
BEGIN
    PERFORM code.lock_for_writing(ARRAY[which]);
    has_intermediates := EXISTS (SELECT FROM result WHERE subject = which AND intermediate);
    SELECT * INTO refusal, chosen, others FROM code.own_among(ARRAY(
        SELECT id FROM result
        WHERE subject = which AND (budget_free, decay) IS DISTINCT FROM (new.budget_free, coalesce(new.decay, decay))
          AND NOT (has_intermediates AND NOT intermediate AND budget_free IS FALSE)), who);
    IF refusal IS NOT NULL THEN
        RETURN;
    END IF;

    was := (SELECT jsonb_agg(said || jsonb_build_object('results', results)) FROM (
        SELECT code.correction_detail(jsonb_build_object('budget_free', budget_free, 'basis', basis,
                                                         'budget_use', budget_use, 'decay', decay)) AS said,
               jsonb_agg(code.hex(id) ORDER BY seq) AS results
        FROM result WHERE id = ANY (chosen) GROUP BY 1) alike);
    UPDATE result SET (budget_free, basis, budget_use, decay) =
        (new.budget_free, new.basis, new.budget_use, coalesce(new.decay, decay))
    WHERE id = ANY (chosen);
    GET DIAGNOSTICS count = ROW_COUNT;

    -- Otherwise a run in progress would go on recording what has just been corrected.
    UPDATE claim SET (budget_free, decay) = (new.budget_free, coalesce(new.decay, decay))
    WHERE subject = which AND ended IS NULL AND (author = who OR code.is_admin(who));
    IF count > 0 THEN
        PERFORM code.add_event(who, 'checkpoints.corrected', which,
            code.correction_detail(changes) || jsonb_build_object('count', count, 'was', was));
    END IF;
END $$;

-- Offers a model's withheld checkpoints again, and counts them. See migrations/0021_withheld.sql.
CREATE FUNCTION code.confirm_model(which bytea, who text, OUT refusal text, OUT count bigint, OUT others bigint)
LANGUAGE plpgsql AS $$
DECLARE
    chosen bytea[];
BEGIN
    PERFORM code.lock_for_writing(ARRAY[which]);
    SELECT * INTO refusal, chosen, others
    FROM code.own_among(ARRAY(SELECT id FROM result WHERE subject = which AND withheld), who);
    UPDATE result SET withheld = false WHERE id = ANY (chosen);
    GET DIAGNOSTICS count = ROW_COUNT;
    IF count > 0 THEN
        PERFORM code.add_event(who, 'checkpoints.corrected', which,
                               jsonb_build_object('withheld', false, 'count', count));
    END IF;
END $$;

CALL code.plan_by_index('code.correct_result', 'code.correct_model', 'code.confirm_model');
