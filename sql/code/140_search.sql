-- Searching for nodes.
--
-- A search narrows in three steps. `shortlist` applies the filters that have tables of their own,
-- such as tags. The index's bitmaps then apply the conditions on what never changes about a node,
-- such as its config. Last, `filter_rows` tests what needs each node's rows: its state, its metrics
-- and its time.

-- A condition on terms. A node meets it if it has a term in any of the ranges, each of which
-- includes its low end and excludes its high end.
CREATE TYPE code.clause AS (lows bytea[], highs bytea[], is_negated boolean);

-- A condition on a checkpoint's metric. `signs` lists the accepted outcomes of comparing the metric
-- with the number: -1 for less, 0 for equal and 1 for greater.
CREATE TYPE code.metric_test AS (name text, signs integer[], number numeric);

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
        LEFT JOIN result ON node.kind = 'checkpoint' AND result.id = node.id
        WHERE (q.since IS NULL OR node.created >= q.since) AND (q.until IS NULL OR node.created < q.until)
          AND (q.sort IS NULL OR result.metrics ? q.sort)
          AND (q.state IS NULL OR code.state_of(node.*, result.*) = q.state)
          AND (q.metrics IS NULL OR NOT EXISTS (
              SELECT FROM unnest(q.metrics) test,
                          LATERAL (SELECT (result.metrics ->> name)::numeric) it (value)
              WHERE (CASE WHEN value = number THEN 0 = ANY (signs)
                          WHEN value IS NULL THEN false
                          WHEN 'NaN' IN (value, number) THEN signs = '{-1, 1}'
                          ELSE sign(value - number) = ANY (signs) END) IS NOT TRUE))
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
    test code.clause;
    bits bit(4096);
    met bit(4096);
    seqs bigint[];
    more code.hit[];
    is_on_page boolean;
BEGIN
    hits := '{}';
    total := 0;
    FOR it IN
        SELECT id, size, last, code.is_indexed(block, q.horizon, q.defaults_hashes),
               least(q.direction * id, q.direction * last) AS best,
               greatest(q.direction * id, q.direction * last) <= after.rank AS is_past,
               allowed[width_bucket(id - 1, allowed) + 1 : width_bucket(last, allowed)] AS listed,
               num_nonnulls(q.state, q.metrics, q.sort) > 0 OR earliest < q.since OR latest >= q.until
                   AS needs_rows
        FROM block
        WHERE id <= q.horizon AND coalesce(kind = q.kind, kind <> ALL (q.other_kinds), true)
          AND (latest < q.since OR earliest >= q.until) IS NOT TRUE
        ORDER BY best
    LOOP
        is_on_page := q.sort IS NOT NULL OR NOT (it.is_past OR coalesce(worst < it.best, false));
        EXIT WHEN NOT (is_on_page OR it.is_past OR q.wants_total);
        CONTINUE WHEN it.listed = '{}' OR NOT (is_on_page OR q.wants_total);
        is_cut_off := clock_timestamp() > deadline;
        unindexed := CASE WHEN q.clauses IS NOT NULL AND NOT it.is_indexed THEN it.id END;
        EXIT WHEN is_cut_off OR unindexed IS NOT NULL;

        bits := (~B'0'::bit(4096)) << (4096 - it.size);
        IF it.listed IS NOT NULL THEN
            seqs := (SELECT block.seqs FROM block WHERE id = it.id);
            SELECT bit_or(B'1'::bit(4096) >> (place - 1)) INTO bits
            FROM unnest(it.listed) seq, width_bucket(seq, seqs) place WHERE seqs[place] = seq;
        END IF;
        FOREACH test IN ARRAY coalesce(q.clauses, '{}') LOOP
            SELECT bit_or(posting.bits::bit(4096) >> first) INTO met
            FROM unnest(test.lows, test.highs) span (low, high)
            JOIN posting ON block = it.id AND term >= low AND term < high;
            bits := CASE WHEN test.is_negated THEN coalesce(bits & ~met, bits) ELSE bits & met END;
            EXIT WHEN coalesce(bit_count(bits), 0) = 0;
        END LOOP;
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

-- A row for each hit, in order: its record if it is a checkpoint, and otherwise all NULLs.
CREATE FUNCTION code.results_of_hits(hits code.hit[]) RETURNS SETOF code.result_shown
LANGUAGE sql STABLE AS $$
    SELECT shown.*, NULL::json
    FROM unnest(hits) WITH ORDINALITY hit (rank, seq, place) JOIN node USING (seq)
    LEFT JOIN code.result_row shown ON shown.id = node.id ORDER BY place
$$;

CALL code.plan_by_index('code.run_state', 'code.shortlist', 'code.filter_rows', 'code.block_members',
                        'code.find_nodes', 'code.may_withhold', 'code.show_hits', 'code.results_of_hits');
