-- Choosing the few checkpoints of a model that can matter to a verdict.
--
-- A series is the checkpoints that differ only in their position, such as those that one attempt saves
-- as it goes. The reuse rule treats them alike up to some position, and prefers the furthest. So of each
-- series a verdict needs only the last few within the budget, and the first few past it to explain a
-- miss. Every series must be represented, or a run that is done could be trained again. Its newest must
-- be too, wherever that lies: what a model said last of its budget decides what it may borrow.
--
-- This file knows nothing else of the rule. If a series stops serving short of the budget, the server
-- sees that in the checkpoints that it was given, and asks again for those at that limit
-- (src/store/queries/shortlist.h).

-- True or NULL. It is quicker to read a few results than to choose among them.
CREATE FUNCTION code.has_many_results(of_subject bytea) RETURNS SETOF boolean LANGUAGE sql STABLE AS $$
    SELECT true FROM result WHERE subject = of_subject OFFSET 8 LIMIT 1
$$;

-- The expressions are those of the index result_by_series.
CREATE VIEW code.placed_result AS
SELECT subject, series, coalesce(CASE unit WHEN 'epochs' THEN epoch ELSE step END, -1) AS along,
       CASE unit WHEN 'epochs' THEN step ELSE epoch END AS across, seq, id, origin, final,
       coalesce(unit, 'steps') AS unit
FROM result;

-- The last checkpoints of a series up to a position; all of them if `most` is NULL.
CREATE FUNCTION code.last_in_series(of_subject bytea, of_series bigint, upto float8, most integer)
RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT id FROM code.placed_result WHERE subject = of_subject AND series = of_series AND along <= upto
    ORDER BY along DESC, across DESC, seq DESC LIMIT most
$$;

-- The shortlist for a budget, with the checkpoints that those on it were resumed from. An ID may come
-- twice. `limits` has a position for some series, or null for the whole of it. The index cannot order a
-- series by another unit than its budget's, so such a one is given whole too. Three is the number of
-- skipped checkpoints that a verdict lists.
CREATE FUNCTION code.shortlist_of(of_subject bytea, its_unit text, its_amount float8, limits jsonb)
RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE furthest AS (
        (SELECT * FROM code.placed_result WHERE subject = of_subject
         ORDER BY series DESC, along DESC, across DESC, seq DESC LIMIT 1)
        UNION ALL
        SELECT next.* FROM furthest, LATERAL (
            SELECT * FROM code.placed_result WHERE subject = of_subject AND series < furthest.series
            ORDER BY series DESC, along DESC, across DESC, seq DESC LIMIT 1) next)
    SELECT chosen.id FROM furthest top,
         LATERAL (SELECT unit <> its_unit OR (limits -> series::text = 'null') IS TRUE) it (is_whole),
         LATERAL (
        SELECT top.origin WHERE top.origin IS NOT NULL
        UNION ALL
        SELECT top.id WHERE top.final
        UNION ALL
        SELECT id FROM (SELECT id FROM result WHERE (subject, series) <= (of_subject, top.series)
                        ORDER BY subject DESC, series DESC, seq DESC LIMIT 1) newest -- as no other index can
        WHERE id <> top.id OR top.along > its_amount AND NOT top.final
        UNION ALL
        SELECT id FROM code.last_in_series(of_subject, top.series, CASE WHEN is_whole THEN 'Infinity' ELSE its_amount END,
                                           CASE WHEN NOT is_whole THEN 3 END)
        WHERE NOT top.final
        UNION ALL
        SELECT id FROM code.last_in_series(of_subject, top.series, (limits ->> top.series::text)::float8, 3)
        WHERE limits ? top.series::text AND NOT is_whole
        UNION ALL
        (SELECT id FROM code.placed_result
         WHERE top.along > its_amount AND NOT top.final AND NOT is_whole
           AND subject = of_subject AND series = top.series AND along > its_amount
         ORDER BY along, across, seq LIMIT 3)) chosen (id)
$$;

-- A checkpoint, the one that it was resumed from, and so on.
CREATE FUNCTION code.resumed_from(tip bytea) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE up (id) AS (
        SELECT tip
        UNION ALL
        SELECT origin FROM up, LATERAL (SELECT origin FROM result WHERE id = up.id OFFSET 0) it WHERE origin IS NOT NULL)
    TABLE up
$$;

-- A run's final checkpoints, with all that they were resumed from; or none, if those are too many.
CREATE FUNCTION code.delivered(of_subject bytea, its_unit text, its_amount float8, most integer) RETURNS bytea[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    ids bytea[] := ARRAY(SELECT line.id FROM result, code.resumed_from(result.id) line
                         WHERE subject = of_subject AND final AND amount = its_amount AND unit = its_unit
                         LIMIT most + 1);
BEGIN
    RETURN CASE WHEN cardinality(ids) <= most THEN ids END;
END $$;

-- The results to send to each request whose subjects have many. A `focus` is a JSON object with the
-- `unit` and `amount` of the budget, and perhaps `limits` and the `most` results to send for a subject.
-- If there are more, a row with no ID says so, and only what the run has delivered is sent, since that
-- is often the answer. With `only`, just that checkpoint and those that it was resumed from are sent.
-- Launchers that ask the same at the same moment share the work.
CREATE FUNCTION code.shortlists(requests integer[], subjects bytea[], focuses text[])
RETURNS TABLE (request integer, id bytea) LANGUAGE sql STABLE AS $$
    SELECT DISTINCT request, id
    FROM (SELECT about, focus::jsonb, array_agg(request)
          FROM (SELECT unnest(requests), unnest(subjects), unnest(focuses)) given (request, about, focus)
          GROUP BY about, given.focus) asked (about, focus, askers),
         LATERAL (SELECT ARRAY(
             SELECT id FROM code.resumed_from(decode(focus ->> 'only', 'hex')) WHERE focus ? 'only'
             UNION ALL
             SELECT origin FROM claim
             WHERE NOT focus ? 'only' AND subject = about AND ended IS NULL AND origin IS NOT NULL
             UNION ALL
             SELECT id FROM code.shortlist_of(about, focus ->> 'unit', coalesce((focus ->> 'amount')::float8, 'Infinity'),
                                           focus -> 'limits')
             WHERE NOT focus ? 'only'
             LIMIT (focus ->> 'most')::integer + 1) OFFSET 0) listed (ids),
         unnest(CASE WHEN cardinality(ids) > (focus ->> 'most')::integer
                     THEN '{NULL}' || code.delivered(about, focus ->> 'unit', (focus ->> 'amount')::float8,
                                                     (focus ->> 'most')::integer)
                     ELSE ids END) id,
         unnest(askers) request
$$;
