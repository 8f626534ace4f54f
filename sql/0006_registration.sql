-- Storing nodes, and telling what a verdict needs to know.

-- Changes when a subject gains a result or a claim, or a claim ends or expires.
CREATE FUNCTION stamp(of_subject bytea) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT count(*) << 36 FROM result WHERE subject = of_subject)
         + (SELECT (count(*) << 14) + count(*) FILTER (WHERE live) FROM claim_shown
            WHERE subject = of_subject);
END $$;

-- The subject of all zeros stands for the whole history.
CREATE FUNCTION stamps(subjects bytea) RETURNS TABLE (stamp bigint) LANGUAGE sql STABLE AS $$
    WITH each AS MATERIALIZED (
        SELECT CASE WHEN ltrim(id, '\x00') = '' THEN latest() ELSE stamp(id) END AS stamp,
               array_agg(place) AS places
        FROM split_ids(subjects) GROUP BY id)
    SELECT stamp FROM each, unnest(places) place ORDER BY place
$$;

-- Only the type matters. A row says that a request was 'refused' or 'made' something; or is the
-- 'head' of what is known `about` a subject; or is one of its results; or has its `names`.
CREATE VIEW fact AS
SELECT 0 AS request, '' AS fact, '' AS refusal, ''::bytea AS about, '' AS rules, ''::bytea AS schedule,
       0::bigint AS judged_by, 0::bigint AS revision, 0::bigint AS stamp, '[]'::json AS holds,
       result_shown.*
FROM result_shown WHERE false;

-- A detail is the sum of what is wanted: 1 for results, 2 for a head, 4 for its stamp and 8 for
-- names. Being stable, all the statements see the same moment.
CREATE FUNCTION facts(requests integer[], subjects bytea[], details bigint[]) RETURNS SETOF fact
LANGUAGE plpgsql STABLE AS $$
DECLARE
    named fact;
BEGIN
    RETURN QUERY
    SELECT request, 'head', NULL, about, rules, schedule, judged_by,
           (SELECT revision FROM profile_revision), CASE WHEN asked.detail & 4 > 0 THEN stamp(about) END,
           (SELECT json_agg(json_build_object(
                       'node', hex(node), 'holder', holder, 'expires', iso(expires),
                       'unit', unit, 'amount', amount, 'from', hex(origin)))
            FROM claim WHERE subject = about AND ended IS NULL AND expires > clock_timestamp()),
           (NULL::result_shown).*
    FROM unnest(requests, subjects, details) asked (request, about, detail)
    LEFT JOIN model ON id = about
    WHERE asked.detail & 2 > 0;

    RETURN QUERY
    SELECT request, 'result', NULL, about, NULL, NULL::bytea, NULL::bigint, NULL::bigint, NULL::bigint,
           NULL::json, shown.*
    FROM unnest(requests, subjects, details) asked (request, about, detail)
    JOIN result_shown shown ON subject = about
    WHERE detail & 1 > 0;

    IF 8 <= ANY (details) AND EXISTS (SELECT FROM name) THEN
        named.fact := 'names';
        FOR named.request, named.about, named.names IN
            SELECT request, about, names
            FROM unnest(requests, subjects, details) asked (request, about, detail), names_of(about)
            WHERE detail & 8 > 0 AND (SELECT true FROM name WHERE node = about LIMIT 1)
        LOOP
            RETURN NEXT named;
        END LOOP;
    END IF;
END $$;

CREATE FUNCTION add_fingerprints(nodes bytea[], schemes text[], hashes text[], authors text[])
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    added bigint;
BEGIN
    WITH given AS (
        SELECT DISTINCT ON (scheme, value, node) *
        FROM unnest(schemes, hashes, nodes, authors) given (scheme, value, node, author)),
    new AS (
        INSERT INTO fingerprint SELECT scheme, value, node FROM given ORDER BY scheme, value, node
        ON CONFLICT DO NOTHING RETURNING *)
    INSERT INTO event (author, action, node, detail)
    SELECT author, 'fingerprint.added', node, jsonb_build_object('scheme', scheme, 'value', value)
    FROM given WHERE ((scheme, value, node) IN (SELECT * FROM new)) IS TRUE;
    GET DIAGNOSTICS added = ROW_COUNT;
    RETURN added;
END $$;

-- Stores each request whole or not at all, and then gives the facts that it asked for.
-- "(x IN (...)) IS TRUE" makes a hash look-up of what would otherwise be a nested loop, and arrays
-- unnest three times as fast in a select list as in FROM.
CREATE FUNCTION register(
    a_requests integer[], a_subjects bytea[], a_details bigint[],
    n_requests integer[], n_ids bytea[], n_tiers bigint[], n_parents bytea[], n_stems bytea[],
        n_kinds text[], n_rules text[], n_authors text[], n_takens text[], n_preimages bytea[],
    m_requests integer[], m_ids bytea[], m_corpora bytea[], m_recipes bigint[], m_sketches varbit[],
        m_rules text[], m_judges bigint[], m_schedules bytea[], m_facets text[],
    p_requests integer[], p_children bytea[], p_parents bytea[], p_pointers text[],
    f_requests integer[], f_nodes bytea[], f_schemes text[], f_values text[], f_authors text[],
    r_requests integer[], r_revisions bigint[])
RETURNS SETOF fact LANGUAGE plpgsql AS $$
DECLARE
    refused integer[] := '{}';
    made bytea[];
    answer fact;
BEGIN
    PERFORM lock_for_writing();

    IF p_requests IS NOT NULL OR r_requests IS NOT NULL THEN
        answer.fact := 'refused';
        FOR answer.request, answer.refusal IN
            SELECT DISTINCT ON (request) * FROM (
                SELECT request, refusal('stale', '', 'the profiles have changed')
                FROM unnest(r_requests, r_revisions) used (request, revision)
                WHERE revision <> (SELECT revision FROM profile_revision)
                UNION ALL
                SELECT request,
                       CASE WHEN (SELECT true FROM node WHERE id = given.parent)
                            THEN barred(parent, true, pointer)
                            ELSE refusal('input', pointer, 'no node has the ID ' || hex(parent)) END
                FROM unnest(p_requests, p_parents, p_pointers) given (request, parent, pointer)
            ) checked (request, why) WHERE why IS NOT NULL
        LOOP
            refused := refused || answer.request;
            RETURN NEXT answer;
        END LOOP;
    END IF;

    -- One order for all writers prevents deadlock; parents come first, and so get the lower seq.
    WITH new AS (
        INSERT INTO node (id, parent, stem, kind, rules, author, taken, preimage)
        SELECT DISTINCT ON (tier, id) id, parent, stem, kind, rules, author, taken, preimage
        FROM (SELECT unnest(n_requests), unnest(n_ids), unnest(n_tiers), unnest(n_parents),
                     unnest(n_stems), unnest(n_kinds), unnest(n_rules), unnest(n_authors),
                     unnest(n_takens), unnest(n_preimages))
             given (request, id, tier, parent, stem, kind, rules, author, taken, preimage)
        WHERE request <> ALL (refused)
        ORDER BY tier, id, request
        ON CONFLICT DO NOTHING RETURNING id)
    SELECT array_agg(id) INTO made FROM new;

    IF made IS NOT NULL THEN
        INSERT INTO model (id, corpus, recipe, sketch, rules, judged_by, schedule, facets)
        SELECT DISTINCT ON (id) id, corpus, recipe, sketch, rules, judged_by, schedule, facets::jsonb
        FROM (SELECT unnest(m_requests), unnest(m_ids), unnest(m_corpora), unnest(m_recipes),
                     unnest(m_sketches), unnest(m_rules), unnest(m_judges), unnest(m_schedules),
                     unnest(m_facets))
             given (request, id, corpus, recipe, sketch, rules, judged_by, schedule, facets)
        WHERE request <> ALL (refused) AND (id IN (SELECT unnest(made))) IS TRUE;

        -- A common part needs no credit: whoever makes it also makes the model below it.
        RETURN QUERY
        SELECT DISTINCT ON (maker) maker, 'made', NULL, NULL::bytea, NULL, NULL::bytea, NULL::bigint,
               NULL::bigint, NULL::bigint, NULL::json, (NULL::result_shown).*
        FROM (SELECT min(request) FROM unnest(n_requests, n_ids) given (request, id)
              WHERE request >= 0 AND request <> ALL (refused) AND (id IN (SELECT unnest(made))) IS TRUE
              GROUP BY id) makers (maker);
    END IF;

    IF p_requests IS NOT NULL THEN
        INSERT INTO link (above, child, depth)
        SELECT stage.id, child, stage.depth + 1
        FROM unnest(p_children, p_parents) given (child, parent), chain(given.parent) stage
        WHERE (child IN (SELECT unnest(made))) IS TRUE
        ON CONFLICT DO NOTHING;
    END IF;

    IF f_requests IS NOT NULL THEN
        PERFORM add_fingerprints(array_agg(node), array_agg(scheme), array_agg(value), array_agg(author))
        FROM unnest(f_requests, f_nodes, f_schemes, f_values, f_authors)
             given (request, node, scheme, value, author)
        WHERE request <> ALL (refused);
    END IF;

    -- There is nothing to know of what has just been made.
    SELECT array_agg(request), array_agg(subject), array_agg(detail)
    INTO a_requests, a_subjects, a_details
    FROM unnest(a_requests, a_subjects, a_details) asked (request, subject, detail)
    WHERE subject NOT IN (SELECT unnest(made));
    RETURN QUERY SELECT * FROM facts(a_requests, a_subjects, a_details);
END $$;

CALL plan_by_index('stamps', 'facts', 'register');
ALTER FUNCTION facts SET enable_bitmapscan = off;
