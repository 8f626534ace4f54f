-- Storing nodes.
--
-- One call of `register` stores a whole batch of requests in one transaction, and yet each request
-- must be stored whole or not at all. So every check comes before the first insert, and a request
-- that fails one is left out of all the inserts. Otherwise a refusal could leave a chain half
-- written, or a node whose parent is missing, which no foreign key would prevent.

-- Stores those that are new, with an event for each, and gives their number.
CREATE FUNCTION code.add_fingerprints(nodes bytea[], schemes text[], hashes text[], authors text[])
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

-- Stores the requests' nodes, and then gives the facts that they asked for. The arguments are the
-- columns of eight tables (src/store/engine/job.h): a_ the subjects asked about, n_ nodes, m_ models,
-- p_ extra parents, f_ fingerprints, r_ the revision of the profiles that a request used, k_ reuse keys,
-- and s_ the revision of the keys that it used.
--
-- Two idioms are for speed. "(x IN (...)) IS TRUE" makes a hash look-up of what would otherwise be
-- a nested loop, and arrays unnest three times as fast in a select list as in FROM.
CREATE FUNCTION code.register(
    a_requests integer[] = NULL, a_subjects bytea[] = NULL, a_details bigint[] = NULL,
        a_keys bytea[] = NULL, a_codes bytea[] = NULL, a_focuses text[] = NULL,
    n_requests integer[] = NULL, n_ids bytea[] = NULL, n_tiers bigint[] = NULL,
        n_parents bytea[] = NULL, n_stems bytea[] = NULL, n_kinds text[] = NULL,
        n_rules text[] = NULL, n_authors text[] = NULL, n_takens text[] = NULL,
        n_preimages bytea[] = NULL,
    m_requests integer[] = NULL, m_ids bytea[] = NULL, m_corpora bytea[] = NULL,
        m_recipes bigint[] = NULL, m_sketches varbit[] = NULL, m_rules text[] = NULL,
        m_rules_hashes bigint[] = NULL, m_schedules bytea[] = NULL, m_facets text[] = NULL,
    p_requests integer[] = NULL, p_children bytea[] = NULL, p_parents bytea[] = NULL,
        p_pointers text[] = NULL,
    f_requests integer[] = NULL, f_nodes bytea[] = NULL, f_schemes text[] = NULL,
        f_values text[] = NULL, f_authors text[] = NULL,
    r_requests integer[] = NULL, r_revisions bigint[] = NULL,
    k_requests integer[] = NULL, k_nodes bytea[] = NULL, k_keys bytea[] = NULL, k_codes bytea[] = NULL,
        k_trails bytea[] = NULL,
    s_requests integer[] = NULL, s_revisions bigint[] = NULL)
RETURNS SETOF code.fact LANGUAGE plpgsql AS $$
DECLARE
    refused integer[] := '{}';
    made bytea[];
    answer code.fact;
    key_revision bigint;
BEGIN
    PERFORM code.lock_for_writing();
    key_revision := (SELECT revision FROM key_state);

    IF p_requests IS NOT NULL OR r_requests IS NOT NULL OR key_revision <> ANY (s_revisions) THEN
        FOR answer.request, answer.refusal IN
            SELECT DISTINCT ON (request) * FROM (
                SELECT request, code.refusal('stale', '', 'the profiles have changed')
                FROM unnest(r_requests, r_revisions) used (request, revision)
                WHERE revision <> (SELECT revision FROM code.profile_revision)
                UNION ALL
                SELECT request, code.refusal('stale', '', 'the equivalences have changed')
                FROM unnest(s_requests, s_revisions) used (request, revision) WHERE revision <> key_revision
                UNION ALL
                SELECT request,
                       CASE WHEN (SELECT true FROM node WHERE id = given.parent)
                            THEN code.barred(parent, true, pointer)
                            ELSE code.refusal('input', pointer,
                                              'no node has the ID ' || code.hex(parent)) END
                FROM unnest(p_requests, p_parents, p_pointers) given (request, parent, pointer)
            ) checked (request, why) WHERE why IS NOT NULL
        LOOP
            refused := refused || answer.request;
            RETURN NEXT answer;
        END LOOP;
    END IF;

    -- All writers insert in the same order, so they cannot deadlock. Parents come first, and so get
    -- the lower seq.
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
        INSERT INTO model (id, corpus, recipe, sketch, rules, rules_hash, schedule, facets)
        SELECT DISTINCT ON (id) id, corpus, recipe, sketch, rules, rules_hash, schedule, facets::jsonb
        FROM (SELECT unnest(m_requests), unnest(m_ids), unnest(m_corpora), unnest(m_recipes),
                     unnest(m_sketches), unnest(m_rules), unnest(m_rules_hashes), unnest(m_schedules),
                     unnest(m_facets))
             given (request, id, corpus, recipe, sketch, rules, rules_hash, schedule, facets)
        WHERE request <> ALL (refused) AND (id IN (SELECT unnest(made))) IS TRUE;

        -- Tells the first request that gave each new node that it made something. The rows that
        -- requests have in common, whose number is negative, can be passed over: whoever makes such
        -- a stage also makes the model below it.
        answer.refusal := NULL;
        FOR answer.request IN
            SELECT DISTINCT min(request) FROM (SELECT unnest(n_requests), unnest(n_ids)) given (request, id)
            WHERE request >= 0 AND request <> ALL (refused) AND (id IN (SELECT unnest(made))) IS TRUE
            GROUP BY id
        LOOP
            RETURN NEXT answer;
        END LOOP;
    END IF;

    IF made IS NOT NULL AND k_requests IS NOT NULL THEN
        INSERT INTO reuse_key (node, key, code, trail)
        SELECT DISTINCT ON (node) node, key, its_code, trail
        FROM unnest(k_requests, k_nodes, k_keys, k_codes, k_trails) given (request, node, key, its_code, trail)
        WHERE request <> ALL (refused) AND (node IN (SELECT unnest(made))) IS TRUE
        ORDER BY node, request;
    END IF;

    IF p_requests IS NOT NULL THEN
        INSERT INTO link (above, child, depth)
        SELECT stage.id, child, stage.depth + 1
        FROM unnest(p_children, p_parents) given (child, parent), code.chain(given.parent) stage
        WHERE (child IN (SELECT unnest(made))) IS TRUE
        ON CONFLICT DO NOTHING;
    END IF;

    IF f_requests IS NOT NULL THEN
        PERFORM code.add_fingerprints(array_agg(node), array_agg(scheme), array_agg(value),
                                      array_agg(author))
        FROM unnest(f_requests, f_nodes, f_schemes, f_values, f_authors)
             given (request, node, scheme, value, author)
        WHERE request <> ALL (refused);
    END IF;

    -- A node that has just been made has no facts yet, unless it has peers.
    SELECT array_agg(request), array_agg(subject), array_agg(detail), array_agg(key), array_agg(its_code),
           array_agg(focus)
    INTO a_requests, a_subjects, a_details, a_keys, a_codes, a_focuses
    FROM (SELECT unnest(a_requests), unnest(a_subjects), unnest(a_details), unnest(a_keys), unnest(a_codes),
                 unnest(a_focuses)) asked (request, subject, detail, key, its_code, focus)
    WHERE subject NOT IN (SELECT unnest(made))
       OR detail & 32 > 0 AND (key IS NOT NULL OR EXISTS (TABLE code.adoption)
           OR (SELECT true FROM lender WHERE key = subject LIMIT 1));
    RETURN QUERY SELECT * FROM code.facts(a_requests, a_subjects, a_details, a_keys, a_codes, a_focuses);

    -- FACTS_SAVED: a row about a run whose `amount` is what its reuse has been counted to save.
    IF 64 <= ANY (a_details) THEN
        answer := NULL;
        FOR answer.request, answer.about, answer.amount IN
            SELECT request, subject, saved
            FROM (SELECT unnest(a_requests), unnest(a_subjects), unnest(a_details)) asked (request, subject, detail),
                 LATERAL (SELECT saved FROM reuse WHERE run = subject OFFSET 0) counted
            WHERE detail & 64 > 0
        LOOP
            RETURN NEXT answer;
        END LOOP;
    END IF;
END $$;

CALL code.plan_by_index('code.register');
