-- Sets of inputs. The server matches them; here they are only joined and stored.

-- NULL for an empty set, which is not stored.
CREATE FUNCTION code.input_set_id(digests jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(nullif(digests, '{}')::text, 'UTF8'))
$$;

CREATE FUNCTION code.store_inputs(given jsonb) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    its_id bytea := code.input_set_id(given);
BEGIN
    IF its_id IS NOT NULL THEN
        INSERT INTO input_set (id, digests) VALUES (its_id, given::text) ON CONFLICT DO NOTHING;
    END IF;
    RETURN its_id;
END $$;

-- The union of some inputs and a stored set; either may be NULL. A name that has two digests was
-- read with two contents, so it gets the digest that matches nothing. `edited` has the new digests of
-- stored inputs whose edits have been declared harmless.
CREATE FUNCTION code.join_inputs(given jsonb, stored_id bytea, edited jsonb DEFAULT NULL) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored jsonb;
BEGIN
    IF stored_id IS NULL THEN
        RETURN given;
    END IF;
    stored := (SELECT digests::jsonb FROM input_set WHERE id = stored_id) || coalesce(edited, '{}');
    RETURN stored || coalesce((
        SELECT jsonb_object_agg(key, CASE WHEN stored -> key <> value THEN '"changed"' ELSE value END)
        FROM jsonb_each(given)), '{}');
END $$;

-- Gives a claim's pending results the inputs that its launcher has now reported. A result that was
-- recorded after they were gathered may have been made from more, and so waits for the next report.
CREATE FUNCTION code.complete_results(its_claim bytea, given jsonb, gathered timestamptz, who text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH
    joined AS MATERIALIZED (
        SELECT before, code.store_inputs(code.join_inputs(given, before)) AS after
        FROM (SELECT DISTINCT input_set FROM result WHERE claim = its_claim AND pending) sets (before)),
    completed AS (
        UPDATE result SET input_set = after, pending = false FROM joined
        WHERE claim = its_claim AND pending AND created < gathered AND input_set IS NOT DISTINCT FROM before
        RETURNING id, node, subject, input_set)
    INSERT INTO event (author, action, node, detail)
    SELECT who, 'result.corrected', CASE WHEN node = subject THEN node ELSE id END,
           jsonb_strip_nulls(jsonb_build_object('result', code.hex(id), 'pending', false,
                                                'input_set', code.hex(input_set)))
    FROM completed;
    IF FOUND THEN
        PERFORM code.note_lender(subject, coalesce(input_set, ''))
        FROM (SELECT DISTINCT subject, input_set FROM result
              WHERE subject = (SELECT subject FROM claim WHERE id = its_claim) AND claim = its_claim) sets;
    END IF;
END $$;
