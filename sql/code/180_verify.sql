-- Checking what is stored. The server rehashes a page of nodes and derives their rows again; this
-- compares those with the tables, and checks what hangs on each node.

-- The results at these nodes that an invalidation in force should have marked.
CREATE FUNCTION code.results_to_mark(ids bytea[]) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT r.id FROM code.invalidations_over_each(ids), LATERAL (
        SELECT * FROM result WHERE id = tip
        UNION ALL
        SELECT * FROM result WHERE (SELECT kind <> 'model' FROM node WHERE id = tip) AND subject = tip) r
    WHERE (is_lasting OR r.claim IS NULL OR since > r.created)
      AND EXISTS (SELECT FROM invalidation WHERE undone IS NULL)
$$;

CREATE FUNCTION code.result_faults(ids bytea[], kinds text[], parents bytea[])
RETURNS TABLE (id bytea, fault text) LANGUAGE sql STABLE AS $$
    SELECT r.id, fault
    FROM unnest(ids, kinds, parents) n (id, kind, parent), LATERAL (
             SELECT * FROM result WHERE n.kind = 'checkpoint' AND id = n.id
             UNION ALL
             SELECT * FROM result WHERE n.kind <> 'model' AND subject = n.id) r
    LEFT JOIN code.target t USING (node), LATERAL (VALUES
        ((r.node, r.subject, r.unit, r.amount)
         IS DISTINCT FROM (CASE n.kind WHEN 'checkpoint' THEN n.parent ELSE n.id END,
                           t.subject, t.unit, t.amount),
         'its run, model or budget is not what its parent says'),
        (r.origin IS NOT NULL AND (SELECT true FROM result WHERE id = r.origin) IS NULL,
         'the checkpoint that it was resumed from is missing'),
        (r.claim IS NOT NULL AND (SELECT node FROM claim WHERE id = r.claim) IS DISTINCT FROM r.node,
         'the claim that it was made under is missing'),
        (r.input_set IS NOT NULL AND (SELECT true FROM input_set WHERE id = r.input_set) IS NULL,
         'its set of inputs is missing'),
        (r.final AND NOT r.intermediate AND r.outcome IS NULL OR r.intermediate AND r.outcome IS NOT NULL,
         'its outcome is not what the rest of its record says'),
        (cardinality(r.invalidations)
         <> (SELECT count(*) FROM invalidation WHERE seq = ANY (r.invalidations) AND undone IS NULL),
         'it is marked by an invalidation that is not in force'),
        (r.invalidations = '{}' AND (
             r.id IN (SELECT code.results_to_mark(ids))
             OR (SELECT invalidations <> '{}' FROM result WHERE id = r.origin)),
         'it is valid, though an invalidation covers it'),
        (r.copies ? r.location OR r.missing AND r.copies <> '[]',
         'it has a copy at its own location, or has one though it is missing'),
        (NOT r.missing AND EXISTS (SELECT FROM jsonb_array_elements_text(r.copies || to_jsonb(r.location)) place
                                   JOIN result ON code.is_at(location, copies, place)
                                   WHERE id <> r.id AND NOT missing AND (digest = r.digest) IS NOT TRUE),
         'another record is in use at its location')) checks (is_wrong, fault)
    WHERE is_wrong
$$;

-- Its tables are those of src/store/transfer/derivation.h.
CREATE FUNCTION code.node_faults(
    n_requests integer[] = NULL, n_ids bytea[] = NULL, n_parents bytea[] = NULL,
        n_roles text[] = NULL, n_kinds text[] = NULL, n_rules text[] = NULL,
    m_requests integer[] = NULL, m_ids bytea[] = NULL, m_corpora bytea[] = NULL,
        m_recipes bigint[] = NULL, m_sketches varbit[] = NULL, m_rules text[] = NULL,
        m_rules_hashes bigint[] = NULL, m_schedules bytea[] = NULL, m_facets text[] = NULL,
    p_requests integer[] = NULL, p_children bytea[] = NULL, p_parents bytea[] = NULL)
RETURNS TABLE (id bytea, fault text) LANGUAGE sql STABLE AS $$
    SELECT id, fault FROM code.parent_faults(n_ids, n_parents, n_roles, p_children, p_parents)
    UNION ALL
    SELECT id, fault
    FROM unnest(n_ids, n_parents, n_kinds, n_rules) due (id, parent, kind, rules)
    JOIN node n USING (id), LATERAL (VALUES
        ((n.parent, n.kind, n.rules) IS DISTINCT FROM (due.parent, due.kind, due.rules),
         'its parent, kind or rules are not those of its hashed bytes'),
        (n.stem IS DISTINCT FROM CASE WHEN due.kind = 'model' THEN due.parent
                                      WHEN due.kind IN ('run', 'checkpoint')
                                      THEN coalesce((SELECT stem FROM node WHERE id = due.parent),
                                                    n.stem) END,
         'its stem is wrong'),
        (due.kind IN ('corpus', 'preprocessed', 'model')
         AND NOT EXISTS (SELECT FROM code.sequel(n.id, due.kind)),
         'its chain is half written: the next stage is missing'),
        (due.kind = 'checkpoint' AND (SELECT true FROM result WHERE id = n.id) IS NULL,
         'the checkpoint has no record')) checks (is_wrong, fault)
    WHERE is_wrong
    UNION ALL
    SELECT id, CASE WHEN m.rules IS NULL THEN 'the model has no row in the table model'
                    ELSE 'its row in the table model is wrong' END
    FROM unnest(m_ids, m_corpora, m_recipes, m_sketches, m_rules, m_rules_hashes, m_schedules,
                m_facets::jsonb[])
         due (id, corpus, recipe, sketch, rules, rules_hash, schedule, facets)
    LEFT JOIN model m USING (id)
    WHERE (m.corpus, m.recipe, m.sketch, m.rules, m.facets)
          IS DISTINCT FROM (due.corpus, due.recipe, due.sketch, due.rules, due.facets)
       OR m.rules_hash = due.rules_hash AND m.schedule <> due.schedule
    UNION ALL
    SELECT DISTINCT child, 'its rows in the table link are wrong' FROM (
        WITH due AS (SELECT stage.id AS above, child, stage.depth + 1 AS depth
                     FROM unnest(p_children, p_parents) given (child, parent), code.chain(given.parent) stage)
        SELECT child FROM due
        WHERE (SELECT true FROM link WHERE (above, child, depth) = (due.above, due.child, due.depth)) IS NULL
        UNION ALL
        SELECT child FROM (SELECT above, child, depth FROM unnest(n_ids) child JOIN link USING (child)
                           WHERE depth = 1
                           EXCEPT TABLE due) stray) wrong
    UNION ALL
    SELECT * FROM code.result_faults(n_ids, n_kinds, n_parents)
$$;

-- The faults that a walk over the nodes cannot find, such as rows whose node is missing.
CREATE FUNCTION code.stray_faults() RETURNS TABLE (id bytea, fault text)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT DISTINCT node, format('the node is missing, though the table %s has it', place) FROM (
        SELECT id, 'model' FROM model
        UNION ALL SELECT child, 'link' FROM link
        UNION ALL SELECT CASE WHEN node = subject THEN node ELSE id END, 'result' FROM result
        UNION ALL SELECT node, 'claim' FROM claim
        UNION ALL SELECT node, 'invalidation' FROM invalidation WHERE node NOT IN (SELECT id FROM equivalence)
        UNION ALL SELECT unnest(ARRAY[from_model, to_model]), 'equivalence' FROM equivalence
                  WHERE from_model IS NOT NULL
        UNION ALL SELECT node, 'reuse_key' FROM reuse_key
        UNION ALL SELECT node, 'fingerprint' FROM fingerprint
        UNION ALL SELECT run, 'reuse' FROM reuse
        UNION ALL SELECT node, 'event' FROM event WHERE node IS NOT NULL) used (node, place)
    WHERE NOT EXISTS (SELECT FROM node WHERE id = used.node)
    UNION ALL
    SELECT id, 'the set of inputs does not have this ID' FROM input_set
    WHERE id <> sha256(convert_to(digests, 'UTF8')) AND NOT code.is_redacted(digests)
    UNION ALL
    SELECT * FROM code.provenance_faults()
    UNION ALL
    SELECT node, 'its row in the table lender is wrong' FROM reuse_key k FULL JOIN lender l USING (node)
    WHERE k.key IS DISTINCT FROM l.key
      AND (l.key IS NOT NULL OR node IN (SELECT subject FROM result UNION ALL SELECT subject FROM claim))
    UNION ALL
    SELECT node, format('it has %s open claims', count(*)) FROM claim WHERE ended IS NULL
    GROUP BY node HAVING count(*) > 1
    UNION ALL
    SELECT id, 'the claim''s model or budget is not what its node says'
    FROM claim c JOIN code.target t USING (node)
    WHERE (c.subject, c.unit, c.amount) IS DISTINCT FROM (t.subject, t.unit, t.amount)
$$;

-- The next nodes, within 4 MiB, each with its results. If there are several parts, the numbers are dealt
-- out to them in stripes of 4,096, and a page ends with its stripe.
CREATE FUNCTION code.nodes_to_verify(after bigint, part bigint, parts bigint)
RETURNS TABLE (seq bigint, id bytea, preimage bytea, epoch float8, step float8, places json)
LANGUAGE sql STABLE AS $$
    SELECT n.seq, id, preimage, epoch, step,
           (SELECT json_agg(own) FROM (
                SELECT code.hex(r.id) AS id, r.uri, r.location WHERE r.id IS NOT NULL
                UNION ALL
                SELECT code.hex(id), uri, location FROM result
                WHERE kind NOT IN ('model', 'run', 'checkpoint') AND subject = n.id) own)
    FROM (SELECT seq, id, kind, preimage,
                 sum(length(preimage)) OVER (ORDER BY seq) - length(preimage) AS before
          FROM (SELECT seq FROM node WHERE seq > after AND seq / 4096 % parts = part ORDER BY seq LIMIT 1)
               next (first),
               LATERAL (SELECT * FROM node WHERE seq >= first
                           AND seq <= CASE parts WHEN 1 THEN 1::bigint << 62 ELSE first | 4095 END
                        ORDER BY seq LIMIT 4096) stripe) n
    LEFT JOIN result r USING (id)
    WHERE before < 4 << 20 ORDER BY n.seq
$$;

CALL code.plan_by_index('code.node_faults', 'code.nodes_to_verify');
