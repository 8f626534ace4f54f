-- Searching for nodes.
--
-- A search narrows in three steps. `shortlist` applies the filters that have tables of their own,
-- such as tags. The index's bitmaps then apply the conditions on what never changes about a node,
-- such as its config. Last, `filter_rows` tests what needs each node's rows: its state, its metrics
-- and its time.

-- A condition on terms. A node meets it if it has a term in any of the ranges, each of which
-- includes its low end and excludes its high end.
CREATE TYPE code.clause AS (lows bytea[], highs bytea[], is_negated boolean);

-- A condition on a metric. `signs` lists the accepted outcomes of comparing the metric
-- with the number: -1 for less, 0 for equal and 1 for greater.
CREATE TYPE code.metric_test AS (name text, signs integer[], number numeric);

CREATE FUNCTION code.passes(test code.metric_test, value anyelement, number anyelement) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN value = number THEN 0 = ANY (test.signs)
                WHEN value IS NULL THEN false
                WHEN value = 'NaN' OR number = 'NaN' THEN test.signs = '{-1, 1}'
                ELSE CASE WHEN value < number THEN -1 ELSE 1 END = ANY (test.signs) END
$$;

-- What is asked. Only `direction`, `most`, `horizon` and `defaults_hashes` are required.
CREATE TYPE code.search AS (
    kind text,
    other_kinds text[], -- the kinds to leave out
    clauses code.clause[],
    ids bytea[],
    tags text[],
    facet text,
    scheme text,
    fingerprint text,
    since timestamptz,
    until timestamptz,
    state text,
    metrics code.metric_test[],
    sort text,          -- the name of a metric
    direction integer,  -- 1 or -1; a node's rank is this times its metric, or else its seq
    after_rank numeric,
    after_seq bigint,
    most integer,
    wants_total boolean,
    horizon bigint,
    defaults_hashes jsonb
);

CREATE TYPE code.hit AS (rank numeric, seq bigint);

CREATE FUNCTION code.run_state(run bytea, its_model bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    models bytea[] := code.peers(its_model);
    runs bytea[] := ARRAY[run];
BEGIN
    IF models <> ARRAY[its_model] THEN
        runs := ARRAY(SELECT code.moved_run(n, other) FROM node n, unnest(models) other WHERE id = run);
    END IF;
    RETURN (
        SELECT CASE WHEN bool_or(state = 'running') THEN 'running'
                    WHEN bool_or(state = 'done') THEN 'done'
                    ELSE coalesce((array_agg(state ORDER BY moment DESC))[1], 'new') END
        FROM (SELECT CASE outcome WHEN 'taken_over' THEN expires ELSE coalesce(ended, 'infinity') END,
                     CASE WHEN live THEN 'running'
                          WHEN outcome = 'invalidated' THEN 'invalid'
                          WHEN outcome IN ('finished', 'stopped_early') THEN 'stopped'
                          ELSE 'failed' END
              FROM code.claim_shown WHERE subject = ANY (models) AND node = ANY (runs)
              UNION ALL
              -- A mark of invalidity outweighs how the claim that it was made under ended.
              SELECT CASE WHEN invalid THEN coalesce(
                         (SELECT coalesce(ended, 'infinity') + '1 microsecond' FROM claim
                          WHERE id = shown.claim), created) ELSE created END,
                     CASE WHEN invalid THEN 'invalid'
                          WHEN outcome IS NOT NULL AND NOT missing AND NOT pending THEN 'done'
                          ELSE 'stopped' END
              FROM code.result_row shown WHERE subject = ANY (models) AND node = ANY (runs)
             ) happened (moment, state));
END $$;

CREATE FUNCTION code.state_of(it node, its_result result) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN it.kind = 'run' THEN code.run_state(it.id, it.parent)
                WHEN it.kind <> 'checkpoint' THEN NULL
                WHEN its_result.invalidations <> '{}' THEN 'invalid'
                WHEN its_result.missing THEN 'missing'
                ELSE 'available' END
$$;

-- The record that has a node's metrics: a checkpoint's own, or the newest valid output of a stage.
CREATE FUNCTION code.record_of(which bytea, its_kind text) RETURNS SETOF result LANGUAGE sql STABLE AS $$
    SELECT * FROM result WHERE its_kind = 'checkpoint' AND id = which
    UNION ALL
    (SELECT * FROM result WHERE its_kind NOT IN ('model', 'run', 'checkpoint') AND subject = which
                            AND invalidations = '{}' ORDER BY seq DESC LIMIT 1)
$$;

-- The seqs of some nodes and, if `wanted` is run or checkpoint, of the runs and checkpoints below
-- them.
CREATE FUNCTION code.seqs_of(ids bytea[], wanted text DEFAULT NULL) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (id, kind, seq) AS (
        SELECT id, kind, seq FROM unnest(ids) id JOIN node USING (id)
        UNION ALL
        SELECT node.id, node.kind, node.seq
        FROM down JOIN node ON parent = down.id AND node.kind <> 'model'
        WHERE (down.kind, wanted) IN (('model', 'run'), ('model', 'checkpoint'), ('run', 'checkpoint')))
    SELECT DISTINCT seq FROM down
$$;

-- A superset of the nodes that are in a state. NULL if there are so many that a plain scan soon
-- fills a page.
CREATE FUNCTION code.may_be_in(state text, wanted text) RETURNS bytea[] LANGUAGE sql STABLE AS $$
    WITH found (id) AS MATERIALIZED (
        SELECT node FROM claim WHERE state IN ('running', 'failed') AND ended IS NULL
        UNION ALL
        SELECT node FROM claim WHERE state = 'failed' AND outcome IN ('failed', 'taken_over')
        UNION ALL
        SELECT node FROM claim WHERE state IN ('stopped', 'invalid')
                                 AND wanted IS DISTINCT FROM 'checkpoint'
        UNION ALL
        SELECT node FROM result WHERE state IN ('stopped', 'done')
        UNION ALL
        SELECT unnest(ARRAY[id, node]) FROM result
        WHERE state IN ('missing', 'invalid') AND (missing OR invalidations <> '{}')
        LIMIT 20000)
    SELECT CASE WHEN count(*) < 20000 THEN coalesce(array_agg(id), '{}') END FROM (
        TABLE found
        UNION ALL
        SELECT other.id FROM (SELECT DISTINCT id FROM found) own, code.equivalents(own.id) other
        WHERE EXISTS (SELECT FROM reuse_key) AND other.id <> own.id
        LIMIT 20000) either
    HAVING state NOT IN ('new', 'available')
$$;

-- The seqs, in order, that pass the filters which need no index. NULL if there are no such filters.
CREATE FUNCTION code.shortlist(q code.search) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    allowed bigint[];
    ids bytea[];
    wanted_below text;
BEGIN
    FOR ids, wanted_below IN
        SELECT q.ids, NULL
        UNION ALL
        SELECT ARRAY(SELECT node FROM tag WHERE tag = wanted), q.kind FROM unnest(q.tags) wanted
        UNION ALL
        SELECT ARRAY(SELECT id FROM model WHERE facets IS NOT NULL
                     AND jsonb_path_query_array(facets, '$.*') @> jsonb_build_array(q.facet)), q.kind
        WHERE q.facet IS NOT NULL
        UNION ALL
        SELECT ARRAY(SELECT node FROM fingerprint WHERE scheme = q.scheme AND value = q.fingerprint), NULL
        WHERE q.scheme IS NOT NULL
        UNION ALL
        SELECT code.may_be_in(q.state, q.kind), NULL WHERE q.state IS NOT NULL
    LOOP
        CONTINUE WHEN ids IS NULL;
        allowed := ARRAY(SELECT seq FROM code.seqs_of(ids, wanted_below) seq
                         WHERE allowed IS NULL OR allowed[width_bucket(seq, allowed)] = seq ORDER BY seq);
    END LOOP;
    RETURN allowed;
END $$;

-- The first `most` of these nodes that pass the tests which need their rows; all, if `most` is
-- NULL.
CREATE FUNCTION code.filter_rows(q code.search, seqs bigint[], most integer)
RETURNS code.hit[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT (q.direction * coalesce((result.metrics ->> q.sort)::numeric, candidate.seq),
                candidate.seq)::code.hit
        FROM unnest(seqs) WITH ORDINALITY candidate (seq, place)
        JOIN node ON node.seq = candidate.seq
        LEFT JOIN code.record_of(node.id, node.kind) result ON true
        WHERE (q.since IS NULL OR node.created >= q.since) AND (q.until IS NULL OR node.created < q.until)
          AND (q.sort IS NULL OR result.metrics ? q.sort)
          AND (q.state IS NULL OR code.state_of(node.*, result.*) = q.state)
          AND (q.metrics IS NULL OR NOT EXISTS (
              SELECT FROM unnest(q.metrics) test
              WHERE NOT code.passes(test, (result.metrics ->> name)::numeric, number)))
        ORDER BY place LIMIT most);
END $$;

-- The seqs of the nodes of a block whose bits are set, in the search's direction. It gives at most
-- `most`, and only those whose rank is past `after`. Either may be NULL.
CREATE FUNCTION code.block_members(q code.search, which bigint, bits varbit, after numeric, most integer)
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := (SELECT seqs FROM block WHERE id = which);
    marks text := CASE q.direction WHEN 1 THEN bits::text ELSE reverse(bits::text) END;
BEGIN
    RETURN ARRAY(
        SELECT seq
        FROM (SELECT sum(length(gap) + 1) OVER (ORDER BY nth ROWS UNBOUNDED PRECEDING)
              FROM string_to_table(marks, '1') WITH ORDINALITY gaps (gap, nth)) marked (place),
             LATERAL (SELECT seqs[CASE q.direction WHEN 1 THEN place ELSE 4097 - place END]) it (seq)
        WHERE seq <= q.horizon AND (after IS NULL OR q.direction * seq > after) LIMIT most);
END $$;

-- The bitmap of those of some seqs that are in a block.
CREATE FUNCTION code.bits_of(which bigint, listed bigint[]) RETURNS bit(4096) LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := (SELECT block.seqs FROM block WHERE id = which);
BEGIN
    RETURN (SELECT bit_or(B'1'::bit(4096) >> (place - 1))
            FROM unnest(listed) seq, width_bucket(seq, seqs) place WHERE seqs[place] = seq);
END $$;

-- The bitmap of those among a block's first `size` nodes that meet the clauses, and are `listed` unless
-- that is NULL. It may be NULL if there are none.
CREATE FUNCTION code.matching_bits(q code.search, which bigint, size integer, listed bigint[])
RETURNS bit(4096) LANGUAGE plpgsql STABLE AS $$
DECLARE
    matching bit(4096) := code.first_bits(size);
    test code.clause;
    met bit(4096);
BEGIN
    IF listed IS NOT NULL THEN
        matching := matching & code.bits_of(which, listed);
    END IF;
    FOREACH test IN ARRAY coalesce(q.clauses, '{}') LOOP
        SELECT bit_or(code.spread(posting)) INTO met
        FROM unnest(test.lows, test.highs) span (low, high)
        JOIN posting ON block = which AND term >= low AND term < high;
        matching := CASE WHEN test.is_negated THEN coalesce(matching & ~met, matching) ELSE matching & met END;
        EXIT WHEN coalesce(bit_count(matching), 0) = 0;
    END LOOP;
    RETURN matching;
END $$;

-- The blocks that may have a match, each with its share of `allowed`, and whether bitmaps alone decide.
CREATE FUNCTION code.blocks_for(q code.search, allowed bigint[])
RETURNS TABLE (id bigint, size integer, last bigint, is_indexed boolean, has_fields boolean, listed bigint[],
               needs_rows boolean) LANGUAGE sql STABLE AS $$
    SELECT id, CASE WHEN last > q.horizon THEN width_bucket(q.horizon, seqs) ELSE size END, last,
           code.is_indexed(block, q.horizon, q.defaults_hashes), fields_listed >= least(last, q.horizon),
           allowed[width_bucket(id - 1, allowed) + 1 : width_bucket(last, allowed)],
           num_nonnulls(q.state, q.metrics, q.sort) > 0 OR earliest < q.since OR latest >= q.until
    FROM block
    WHERE id <= q.horizon AND coalesce(kind = q.kind, kind <> ALL (q.other_kinds), true)
      AND (latest < q.since OR earliest >= q.until) IS NOT TRUE
$$;

-- The newest block that a search needs and that is not yet ready to tell its fields, or NULL.
CREATE FUNCTION code.unlisted_block(q code.search) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    allowed bigint[] := code.shortlist(q);
BEGIN
    RETURN (SELECT max(id) FROM code.blocks_for(q, allowed)
            WHERE NOT (is_indexed AND has_fields) AND listed IS DISTINCT FROM '{}');
END $$;

-- All the matches among the seqs `allowed`, which may be NULL. The blocks must have been indexed.
CREATE FUNCTION code.select_nodes(q code.search, allowed bigint[]) RETURNS code.part[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    it record;
    bits bit(4096);
    parts code.part[] := '{}';
BEGIN
    FOR it IN SELECT * FROM code.blocks_for(q, allowed) WHERE listed IS DISTINCT FROM '{}' ORDER BY id LOOP
        bits := code.matching_bits(q, it.id, it.size, it.listed);
        IF it.needs_rows AND bit_count(bits) > 0 THEN
            bits := code.bits_of(it.id, ARRAY(
                SELECT seq FROM unnest(code.filter_rows(q, code.block_members(q, it.id, bits, NULL, NULL), NULL))));
        END IF;
        IF bit_count(bits) > 0 THEN
            parts := parts || (it.id, bits)::code.part;
        END IF;
    END LOOP;
    RETURN parts;
END $$;

-- Gives the first hits past the cursor. It may instead name a block in `unindexed`, which the
-- server must index before it asks again, or report in `is_cut_off` that its time ran out.
CREATE FUNCTION code.find_nodes(q code.search, seconds float8, OUT hits code.hit[], OUT total bigint,
                                OUT unindexed bigint, OUT is_cut_off boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + make_interval(secs => seconds);
    allowed bigint[] := code.shortlist(q);
    after code.hit := (coalesce(q.after_rank, '-Infinity'), coalesce(q.after_seq, 0));
    worst numeric; -- the rank of the last hit, once the page is full
    it record;
    bits bit(4096);
    more code.hit[];
    is_on_page boolean;
BEGIN
    hits := '{}';
    total := 0;
    FOR it IN
        SELECT *, least(q.direction * id, q.direction * last) AS best,
               greatest(q.direction * id, q.direction * last) <= after.rank AS is_past
        FROM code.blocks_for(q, allowed) ORDER BY best
    LOOP
        is_on_page := q.sort IS NOT NULL OR NOT (it.is_past OR coalesce(worst < it.best, false));
        EXIT WHEN NOT (is_on_page OR it.is_past OR q.wants_total);
        CONTINUE WHEN it.listed = '{}' OR NOT (is_on_page OR q.wants_total);
        is_cut_off := clock_timestamp() > deadline;
        unindexed := CASE WHEN q.clauses IS NOT NULL AND NOT it.is_indexed THEN it.id END;
        EXIT WHEN is_cut_off OR unindexed IS NOT NULL;

        bits := code.matching_bits(q, it.id, it.size, it.listed);
        CONTINUE WHEN coalesce(bit_count(bits), 0) = 0;

        IF it.needs_rows IS NOT TRUE THEN
            total := total + bit_count(bits);
            CONTINUE WHEN NOT is_on_page;
            more := ARRAY(SELECT (q.direction * seq, seq)::code.hit
                          FROM unnest(code.block_members(q, it.id, bits, after.rank, q.most)) seq);
        ELSIF q.sort IS NOT NULL OR q.wants_total THEN
            more := code.filter_rows(q, code.block_members(q, it.id, bits, NULL, NULL), NULL);
            total := total + cardinality(more);
            more := ARRAY(SELECT one FROM unnest(more) one
                          WHERE one > after AND (rank > worst) IS NOT TRUE);
        ELSE
            more := code.filter_rows(q, code.block_members(q, it.id, bits, after.rank, NULL), q.most);
        END IF;
        hits := hits || more;
        IF cardinality(hits) >= q.most THEN
            hits := ARRAY(SELECT one FROM unnest(hits) one ORDER BY rank, seq LIMIT q.most);
            worst := (hits[q.most]).rank;
        END IF;
    END LOOP;
    hits := ARRAY(SELECT one FROM unnest(hits) one ORDER BY rank, seq);
END $$;

-- Whether the verdict may refuse some result of a model for how it was made. Only the server can
-- say whether it does, since that depends on the schedule rules.
CREATE FUNCTION code.may_withhold(its_model bytea) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    models bytea[] := code.peers(its_model);
BEGIN
    RETURN EXISTS (
        SELECT FROM result it WHERE subject = ANY (models)
        AND (withheld OR (SELECT node <> it.node FROM result WHERE id = it.origin)));
END $$;

CREATE FUNCTION code.show_hits(hits code.hit[])
RETURNS TABLE (rank text, state text, model bytea, may_be_withheld boolean, shown code.node_shown)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := ARRAY(SELECT seq FROM unnest(hits));
BEGIN
    RETURN QUERY
    SELECT (hits[place]).rank::text, code.state_of(node.*, result.*),
           CASE node.kind WHEN 'run' THEN node.parent ELSE result.subject END,
           CASE node.kind WHEN 'run' THEN code.may_withhold(node.parent) END, page.shown
    FROM (SELECT row_number() OVER (), it FROM code.node_page(seqs) it) page (place, shown)
    JOIN node ON node.id = (page.shown).id
    LEFT JOIN result ON node.kind = 'checkpoint' AND result.id = node.id
    ORDER BY place;
END $$;

-- A row for each hit, in order: the record that has its metrics, or all NULLs.
CREATE FUNCTION code.results_of_hits(hits code.hit[]) RETURNS SETOF code.result_shown
LANGUAGE sql STABLE AS $$
    SELECT shown.*, NULL::json
    FROM unnest(hits) WITH ORDINALITY hit (rank, seq, place) JOIN node USING (seq)
    LEFT JOIN code.result_row shown ON shown.id = (SELECT id FROM code.record_of(node.id, node.kind))
    ORDER BY place
$$;

CALL code.plan_by_index('code.run_state', 'code.shortlist', 'code.filter_rows', 'code.block_members',
                        'code.unlisted_block', 'code.select_nodes', 'code.find_nodes', 'code.may_withhold',
                        'code.show_hits', 'code.results_of_hits');
