-- Finding nodes, showing them, and walking up and down their lineage.
--
-- A walk carries how many levels it may still go. Where `max_depth` is infinite, that count is the
-- same on every path, so UNION merges the paths that meet at a node.

-- Looks up an ID's prefix, given as a range of IDs, or else a name. It gives up to two matches for
-- each request, which is enough to tell that a prefix is ambiguous.
CREATE FUNCTION code.find(requests integer[], kinds text[], lows bytea[], highs bytea[], names text[])
RETURNS TABLE (request integer, id bytea, kind text, parent bytea, run_preimage bytea)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT asked.request, hit.*
    FROM (SELECT request, wanted, coalesce(low, node) AS low, coalesce(high, node) AS high
          FROM unnest(requests, kinds, lows, highs, names) given (request, wanted, low, high, called)
          LEFT JOIN name ON name = called) asked, LATERAL (
        SELECT id, kind, parent, CASE WHEN kind = 'run' THEN preimage END FROM node
        WHERE wanted IN ('node', 'model', 'run', 'checkpoint') AND id BETWEEN low AND high
          AND (wanted IN ('node', kind) OR low = high) -- A whole ID may be of the wrong kind.
        UNION ALL
        SELECT id, wanted, node, NULL FROM result
        WHERE wanted = 'output' AND node = subject AND id BETWEEN low AND high
        UNION ALL -- The ID that a launcher was given while the record was only in its journal.
        SELECT r.id, wanted, node, NULL FROM journal_entry e JOIN result r ON r.id = e.result
        WHERE wanted IN ('checkpoint', 'output') AND low = high AND e.id = low
          AND (wanted = 'output') = (node = subject)
        UNION ALL
        SELECT id, wanted, node, NULL FROM claim
        WHERE wanted = 'claim' AND id BETWEEN low AND high
        UNION ALL
        SELECT id, wanted, node, NULL FROM invalidation
        WHERE wanted = 'invalidation' AND id BETWEEN low AND high
        UNION ALL
        SELECT id, wanted, to_model, NULL FROM equivalence
        WHERE wanted = 'equivalence' AND id BETWEEN low AND high
        LIMIT 2) hit;
END $$;

-- A node and the stages above it.
CREATE FUNCTION code.chain(tip bytea) RETURNS TABLE (id bytea, depth integer) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE up (id, depth) AS (
        SELECT tip, 0
        UNION ALL
        SELECT parent, depth + 1 FROM up JOIN node USING (id) WHERE parent IS NOT NULL)
    SELECT * FROM up
$$;

CREATE FUNCTION code.parents_of(which bytea) RETURNS TABLE (above bytea) LANGUAGE sql STABLE AS $$
    SELECT parent FROM node WHERE id = which AND parent IS NOT NULL
    UNION ALL
    SELECT above FROM link WHERE child = which AND depth = 1
$$;

-- A node and all that it was made from.
CREATE FUNCTION code.ancestry(tip bytea, max_depth float8 DEFAULT 'Infinity') RETURNS TABLE (id bytea)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE up (id, levels) AS (
        SELECT tip, max_depth
        UNION
        SELECT above, levels - 1 FROM up, code.parents_of(up.id) WHERE levels >= 1)
    SELECT DISTINCT id FROM up
$$;

-- The invalidations in force on a node. One that has marked a checkpoint `is_lasting`: a stage can be
-- built again, but those weights cannot.
CREATE FUNCTION code.invalidations_at(which bytea) RETURNS TABLE (it invalidation, is_lasting boolean)
LANGUAGE sql STABLE AS $$
    SELECT i, false FROM invalidation i WHERE i.node = which AND i.undone IS NULL
    UNION ALL
    SELECT i, true FROM result r JOIN invalidation i ON i.seq = ANY (r.invalidations) WHERE r.id = which
$$;

-- Those on a node or on anything that it was made from.
CREATE FUNCTION code.invalidations_over(tip bytea)
RETURNS TABLE (it invalidation, at bytea, is_lasting boolean) LANGUAGE sql STABLE AS $$
    SELECT hit.it, up.id, hit.is_lasting FROM code.ancestry(tip) up, code.invalidations_at(up.id) hit
    WHERE EXISTS (SELECT FROM invalidation WHERE undone IS NULL)
$$;

-- The same for many nodes, with the time of each invalidation. Their ancestries mostly overlap, so this
-- walks up them all at once, and then carries what it has found down the same edges.
CREATE FUNCTION code.invalidations_over_each(tips bytea[])
RETURNS TABLE (tip bytea, since timestamptz, is_lasting boolean) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE
    up (id, child) AS (
        SELECT unnest(tips), NULL::bytea
        UNION
        SELECT above, up.id FROM up, code.parents_of(up.id)),
    children AS MATERIALIZED (
        SELECT jsonb_object_agg(code.hex(id), list)
        FROM (SELECT id, jsonb_agg(code.hex(child)) FROM up WHERE child IS NOT NULL GROUP BY id) each (id, list)),
    down (id, made, lasts) AS (
        SELECT id, (hit.it).created, hit.is_lasting
        FROM (SELECT DISTINCT id FROM up) seen, code.invalidations_at(seen.id) hit
        UNION
        SELECT decode(child, 'hex'), made, lasts
        FROM down, jsonb_array_elements_text((TABLE children) -> code.hex(down.id)) child)
    SELECT * FROM down WHERE (id IN (SELECT unnest(tips))) IS TRUE;
END $$;

-- The invalidations in force on what is equivalent to the node, or to anything that it was made from.
CREATE FUNCTION code.invalidations_beside(tip bytea) RETURNS SETOF invalidation LANGUAGE sql STABLE AS $$
    SELECT i.* FROM code.ancestry(tip) up, code.equivalents(up.id) other,
                    LATERAL (SELECT * FROM invalidation WHERE node = other.id AND undone IS NULL OFFSET 0) i
    WHERE other.id <> up.id AND EXISTS (SELECT FROM invalidation WHERE undone IS NULL)
$$;

-- Whether a corpus or a data stage has been used again since that moment: an output or a checkpoint
-- has been recorded below it. That is the only sign of a rebuilding where it has no outputs itself.
CREATE FUNCTION code.is_used_since(stage bytea, moment timestamptz) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE down (id) AS (
            SELECT stage
            UNION ALL
            SELECT node.id FROM down JOIN node ON parent = down.id AND kind IN ('preprocessed', 'encoded'))
        SELECT FROM down, LATERAL (
            (SELECT created FROM node WHERE stem = down.id AND kind = 'checkpoint' ORDER BY seq DESC LIMIT 1)
            UNION ALL
            SELECT created FROM result WHERE subject = down.id AND invalidations = '{}') made
        WHERE created > moment);
END $$;

-- Those of the nodes that are made from an invalid checkpoint, or were invalidated and have not been
-- rebuilt.
CREATE FUNCTION code.invalid_among(tips bytea[]) RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (SELECT FROM invalidation WHERE undone IS NULL) THEN
        RETURN QUERY
        SELECT tip FROM code.invalidations_over_each(tips), LATERAL (SELECT * FROM node WHERE id = tip OFFSET 0) n
        WHERE is_lasting OR since > n.created AND (
            SELECT true FROM result WHERE subject = CASE WHEN n.kind = 'run' THEN n.parent ELSE tip END
                                      AND tip IN (subject, node) AND invalidations = '{}' LIMIT 1) IS NULL
           AND NOT (n.kind IN ('corpus', 'preprocessed', 'encoded')
                    AND (SELECT true FROM result WHERE subject = tip LIMIT 1) IS NULL
                    AND code.is_used_since(tip, since));
    END IF;
END $$;

-- A node as lists show it.
CREATE TYPE code.node_shown AS (
    seq bigint, id bytea, preimage bytea, author text, created timestamptz,
    names json, tags json, invalid boolean);

-- Shows the nodes in the order given. Once the page holds 4 MiB, the remaining rows have no
-- preimage, which tells the server to end the page there.
CREATE FUNCTION code.node_page(seqs bigint[]) RETURNS SETOF code.node_shown LANGUAGE sql STABLE AS $$
    SELECT seq, id,
           CASE WHEN sum(length(preimage)) OVER so_far - length(preimage) < 4 << 20 THEN preimage END,
           author, created, names, tags,
           EXISTS (SELECT FROM invalidation WHERE undone IS NULL)
           AND id IN (SELECT code.invalid_among(ARRAY(SELECT id FROM node WHERE seq = ANY (seqs))))
    FROM unnest(seqs) WITH ORDINALITY page (seq, place) JOIN node USING (seq),
         code.names_of(id), code.tags_of(id)
    WINDOW so_far AS (ORDER BY place ROWS UNBOUNDED PRECEDING)
    ORDER BY place
$$;

-- One node, with all that is known about it.
CREATE FUNCTION code.show_node(which bytea)
RETURNS TABLE (id bytea, preimage bytea, author text, created timestamptz, names json, tags json,
               invalid boolean, note text, taken json, facets json, fingerprints json, invalidation json)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT id, preimage, author, created, names, tags, EXISTS (SELECT FROM code.invalid_among(ARRAY[which])),
           (SELECT note FROM remark WHERE node = id), coalesce(taken, '{}')::json,
           (SELECT facets::json FROM model WHERE model.id = n.id),
           (SELECT coalesce(json_object_agg(scheme, hashes), '{}')
            FROM (SELECT scheme, json_agg(value ORDER BY value) AS hashes FROM fingerprint
                  WHERE node = n.id GROUP BY scheme) by_scheme),
           (SELECT json_build_object('id', code.hex((it).id), 'node', code.hex((it).node),
                                     'reason', (it).reason, 'counts', (it).counts,
                                     'author', (it).author, 'created', code.iso((it).created),
                                     'undone', NULL)
            FROM code.invalidations_over(n.id) WHERE is_lasting OR n.kind <> 'checkpoint'
            ORDER BY (it).seq DESC LIMIT 1)
    FROM node n, code.names_of(id), code.tags_of(id) WHERE id = which;
END $$;

CREATE FUNCTION code.ancestors(start bytea, wanted text, max_depth float8, after bigint, most bigint)
RETURNS SETOF code.node_shown LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := ARRAY(
        SELECT seq FROM code.ancestry(start, max_depth) up,
                        LATERAL (SELECT seq, kind FROM node WHERE id = up.id OFFSET 0) above
        WHERE up.id <> start AND seq > after AND coalesce(kind = wanted, true)
        ORDER BY seq LIMIT most);
BEGIN
    RETURN QUERY SELECT * FROM code.node_page(seqs);
END $$;

-- The seqs of the first `most` descendants after the cursor. An encoded node may have millions of
-- models, so those, their runs and their checkpoints are not walked, but read in order from the
-- index on `stem`.
CREATE FUNCTION code.below(root bytea, wanted text, max_depth float8, after bigint, most bigint)
RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
    WITH RECURSIVE
    linked (id, levels) AS (
        SELECT root, max_depth
        UNION
        SELECT child, levels - depth FROM linked JOIN link ON above = id WHERE levels >= depth),
    near (id, seq, kind, levels) AS (
        SELECT id, seq, kind, levels FROM linked JOIN node USING (id)
        UNION ALL
        SELECT node.id, node.seq, node.kind, levels - 1
        FROM near JOIN node ON node.parent = near.id AND node.kind <> 'model'
        WHERE levels >= 1 AND near.kind <> 'checkpoint')
    SELECT seq FROM near WHERE id <> root AND seq > after AND coalesce(kind = wanted, true)
    UNION
    SELECT page.seq
    FROM near, unnest('{model, run, checkpoint}'::text[]) WITH ORDINALITY tier (kind, depth), LATERAL (
        SELECT seq FROM node
        WHERE near.kind = 'encoded' AND levels >= depth AND coalesce(tier.kind = wanted, true)
          AND stem = near.id AND kind = tier.kind AND seq > after
        ORDER BY seq LIMIT most) page
    ORDER BY seq LIMIT most
$$;

CREATE FUNCTION code.descendants(start bytea, wanted text, max_depth float8, after bigint, most bigint)
RETURNS SETOF code.node_shown LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := ARRAY(SELECT * FROM code.below(start, wanted, max_depth, after, most));
BEGIN
    RETURN QUERY SELECT * FROM code.node_page(seqs);
END $$;

-- The seq of the newest result in use of a model or its equivalents, or NULL.
CREATE FUNCTION code.last_result_of(its_model bytea) RETURNS TABLE (seq bigint) LANGUAGE sql STABLE AS $$
    SELECT max(seq) FROM code.key_of(its_model), code.lenders(key) lender,
         LATERAL (SELECT max(seq) AS seq FROM result
                  WHERE subject = lender.id AND NOT missing AND invalidations = '{}') latest
$$;

CALL code.plan_by_index('code.find', 'code.invalidations_over_each', 'code.invalid_among',
                        'code.show_node', 'code.ancestors', 'code.descendants');
-- The planner greatly overestimates a recursive walk, and would spend its time zeroing a hash table
-- of that size.
ALTER FUNCTION code.descendants SET enable_hashagg = off SET enable_bitmapscan = off;
ALTER FUNCTION code.invalidations_over_each SET work_mem = '1MB';
