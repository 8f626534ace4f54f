-- The table of results: choosing its rows, putting them in order, and showing them.
--
-- A row is known by its key, which is that of a summary. A run without a summary has one row all the
-- same, whose key ends in 16 zero bits. Rows with a value in the sorted column come first, and then the
-- others. Ties go by key, in the same direction, so that the rank and key of a row can serve as a cursor.

CREATE TYPE code.results_query AS (
    runs code.search,           -- the filters that whole runs must pass, with `direction` and `most`
    state text,
    scores code.metric_test[],  -- by the name of the column
    best text,                  -- if set, each row is shown at the checkpoint where this score is best
    best_direction integer,     -- 1 if that is the lowest, or -1
    sort_score text,            -- At most one of these three is set.
    sort_field bytea,           -- a term's subject and name
    sort_label text,            -- one of the columns of code.labels
    after_rank text,            -- empty for a row without a value
    after_key bigint
);

CREATE TYPE code.placed_row AS (rank text, key bigint);

-- Whether a sorted array has a value. NULL has all.
CREATE FUNCTION code.is_among(wanted bigint, sorted bigint[]) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT sorted IS NULL OR (sorted[width_bucket(wanted, sorted)] = wanted) IS TRUE
$$;

-- The seqs of the runs in some parts, in order. Unless `wants_all`, it passes over the blocks in which
-- no run has a summary.
CREATE FUNCTION code.seqs_in(q code.search, parts code.part[], wants_all boolean) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    q.direction := 1;
    RETURN ARRAY(
        SELECT unnest(CASE WHEN size = bit_count(bits) THEN seqs ELSE code.block_members(q, id, bits, NULL, NULL) END)
        FROM (SELECT id, size, seqs, bits FROM unnest(parts) part JOIN block ON id = part.block
              WHERE wants_all OR (SELECT true FROM summary WHERE key >= id << 16 AND key < (last + 1) << 16 LIMIT 1)
              ORDER BY id) wanted);
END $$;

-- Those of some sorted keys that lie within a block.
CREATE FUNCTION code.keys_within(which bigint, keys bigint[]) RETURNS bigint[] LANGUAGE sql STABLE AS $$
    SELECT keys[width_bucket((id << 16) - 1, keys) + 1 : width_bucket((last << 16) + 65535, keys)]
    FROM block WHERE id = which
$$;

-- The keys of some runs' rows.
CREATE FUNCTION code.keys_of(seqs bigint[]) RETURNS TABLE (key bigint) LANGUAGE sql STABLE AS $$
    SELECT seq << 16 FROM unnest(seqs) seq
    UNION ALL
    SELECT key FROM unnest(seqs) seq JOIN summary ON key > seq << 16 AND key < (seq + 1) << 16
    WHERE key & 65535 > 0
$$;

CREATE FUNCTION code.row_state(it summary, run node) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN it.is_done THEN 'done'
                WHEN NOT it.is_newest THEN 'stopped'
                ELSE replace(code.run_state(run.id, run.parent), 'done', 'stopped') END
$$;

-- The seqs, in order, of the runs that may be in another state than new: those with a summary, and
-- those of a model that has a claim or a result, or is equivalent to one that has.
CREATE FUNCTION code.runs_touched() RETURNS bigint[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT key >> 16 FROM summary
        UNION
        SELECT run.seq
        FROM (SELECT DISTINCT key FROM (SELECT subject FROM claim UNION SELECT subject FROM result) tried,
                                       code.key_of(subject)) keys,
             code.members(key) member,
             LATERAL (SELECT seq FROM node WHERE parent = member.id AND kind = 'run' OFFSET 0) run
        ORDER BY 1)
$$;

-- The rows that have a number in a column.
CREATE FUNCTION code.scores(of_column text, best_score text, best_direction integer)
RETURNS TABLE (key bigint, value float8) LANGUAGE sql STABLE AS $$
    SELECT key, value FROM score
    WHERE name = of_column AND value IS NOT NULL AND (best_score IS NULL OR lowest IS NULL)
    UNION ALL
    SELECT key, number.value
    FROM score JOIN result ON id = CASE best_direction WHEN 1 THEN lowest ELSE highest END,
         code.numbers_of(epoch, step, metrics) number
    WHERE score.name = best_score AND number.name = of_column
$$;

-- The rows that have a text in one of the columns that are neither fields nor scores.
CREATE FUNCTION code.labels(q code.results_query) RETURNS TABLE (key bigint, label text) LANGUAGE sql STABLE AS $$
    SELECT key, label
    FROM (SELECT run.seq, coalesce(min(name) FILTER (WHERE node = run.id), min(name))
          FROM name JOIN node run ON run.kind = 'run' AND (run.id = node OR run.parent = node)
          WHERE q.sort_label = 'name' GROUP BY run.seq
          UNION ALL
          SELECT run.seq, ((code.opened(model) -> 'parents') - 'encoded')::text
          FROM (SELECT DISTINCT child FROM link WHERE depth = 1) linked JOIN node model ON model.id = child
          JOIN node run ON run.parent = child AND run.kind = 'run'
          WHERE q.sort_label = 'parents') of_run (seq, label), code.keys_of(ARRAY[seq])
    UNION ALL
    SELECT key, CASE q.sort_label WHEN 'state' THEN code.row_state(summary, run) WHEN 'inputs' THEN code.hex(input_set)
                                  WHEN 'uri' THEN CASE WHEN NOT missing THEN uri END END
    FROM summary JOIN node run ON run.seq = key >> 16 JOIN result ON result.id = checkpoint
    WHERE q.sort_label IN ('state', 'inputs', 'uri')
    UNION ALL
    SELECT seq << 16, code.row_state(NULL, run)
    FROM (SELECT node FROM claim UNION SELECT node FROM result WHERE invalidations <> '{}') tried
    JOIN node run ON run.id = node AND run.kind = 'run'
    WHERE q.sort_label = 'state' AND (SELECT true FROM summary WHERE key = seq << 16) IS NULL
$$;

-- The rows that pass all filters: their runs as `parts`, and `kept`, their keys in order. `kept` is
-- NULL if every row of those runs passes.
CREATE FUNCTION code.select_rows(q code.results_query, OUT parts code.part[], OUT kept bigint[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    allowed bigint[] := code.shortlist(q.runs);
    suspects bytea[];
    touched bigint[];
    untouched bigint[] := '{}';
    test code.metric_test;
BEGIN
    parts := code.select_nodes(q.runs, allowed);
    IF q.state IS NULL AND q.scores IS NULL THEN
        RETURN;
    END IF;
    allowed := code.seqs_in(q.runs, parts, (q.state <> 'done') IS TRUE);
    FOREACH test IN ARRAY coalesce(q.scores, '{}') LOOP
        kept := ARRAY(SELECT key FROM code.scores(test.name, q.best, q.best_direction)
                      WHERE code.passes(test, value, test.number::float8)
                        AND code.is_among(key >> 16, allowed) AND code.is_among(key, kept) ORDER BY key);
    END LOOP;
    IF q.state = 'done' THEN
        kept := ARRAY(SELECT key FROM summary
                      WHERE is_done AND code.is_among(key >> 16, allowed) AND code.is_among(key, kept) ORDER BY key);
    ELSIF q.state IS NOT NULL THEN
        suspects := code.may_be_in(q.state, 'run');
        IF suspects IS NOT NULL THEN
            allowed := ARRAY(SELECT seq FROM code.seqs_of(suspects) seq WHERE code.is_among(seq, allowed));
        ELSIF q.state = 'new' THEN
            touched := code.runs_touched();
            untouched := ARRAY(SELECT seq FROM unnest(allowed) seq WHERE NOT code.is_among(seq, touched));
            allowed := ARRAY(SELECT seq FROM unnest(allowed) seq WHERE code.is_among(seq, touched));
        END IF;
        kept := ARRAY(SELECT key FROM code.keys_of(allowed) JOIN node run ON seq = key >> 16
                      LEFT JOIN summary USING (key)
                      WHERE code.is_among(key, kept) AND code.row_state(summary, run) = q.state
                      UNION ALL
                      SELECT seq << 16 FROM unnest(untouched) seq WHERE code.is_among(seq << 16, kept)
                      ORDER BY 1);
    END IF;
    parts := code.select_nodes(q.runs, ARRAY(SELECT DISTINCT key >> 16 FROM unnest(kept) key ORDER BY 1));
END $$;

-- The first keys of a part's rows that come after `after`, which may be NULL, and are not `skipped`.
CREATE FUNCTION code.next_keys(q code.search, it code.part, kept bigint[], after bigint,
                               skipped bigint[] DEFAULT '{}')
RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := code.block_members(q, it.block, it.bits, q.direction * (after >> 16) - 1,
                                        q.most + 1 + cardinality(skipped));
BEGIN
    RETURN ARRAY(SELECT key FROM code.keys_of(seqs)
                 WHERE (q.direction * key <= q.direction * after) IS NOT TRUE
                   AND code.is_among(key, kept) AND NOT code.is_among(key, skipped)
                 ORDER BY q.direction * key LIMIT q.most);
END $$;

-- A page of the rows that have a field, by its value. Terms sort as their values do, so each block's
-- postings are read in order, and only as far as the last row of the page so far.
CREATE FUNCTION code.rows_by_field(q code.results_query, parts code.part[], kept bigint[])
RETURNS code.placed_row[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    is_rising boolean := (q.runs).direction > 0;
    head bytea := q.sort_field || '\x00'::bytea;
    after bytea := head || decode(q.after_rank, 'hex');
    low bytea := coalesce(CASE WHEN is_rising THEN after END, head || 'j'::bytea);
    high bytea := coalesce(CASE WHEN NOT is_rising THEN after END, head || 'u'::bytea);
    page code.placed_row[] := '{}';
    it code.part;
    arrays bit(4096);
    filed record;
    taken integer;
    kept_here bigint[];
    keys bigint[];
BEGIN
    FOR it IN SELECT * FROM unnest(parts) ORDER BY (q.runs).direction * block LOOP
        -- A node is also filed under each item of an array, and under a long integer as a text. Neither counts here.
        SELECT coalesce(bit_or(code.spread(posting)), B'0'::bit(4096)) INTO arrays FROM posting
        WHERE block = it.block AND term >= head || 'j['::bytea AND term < head || '\x6a5c'::bytea;
        kept_here := code.keys_within(it.block, kept);
        taken := 0;
        FOR filed IN
            SELECT term, rank, it.bits & marks & CASE WHEN rank LIKE 'j[%' THEN arrays ELSE ~arrays END AS marks
            FROM ((SELECT term, code.spread(posting) FROM posting
                   WHERE is_rising AND block = it.block AND term BETWEEN low AND high ORDER BY term)
                  UNION ALL
                  (SELECT term, code.spread(posting) FROM posting
                   WHERE NOT is_rising AND block = it.block AND term BETWEEN low AND high ORDER BY term DESC)
                 ) ordered (term, marks), substring(term FROM length(head) + 1) rank
            WHERE rank NOT LIKE 'r%' AND encode(rank, 'escape') !~ '^t-?(Infinity|[1-9]\d{15,127})$'
        LOOP
            EXIT WHEN taken >= (q.runs).most OR code.hex(filed.rank) = (page[(q.runs).most]).rank;
            CONTINUE WHEN bit_count(filed.marks) = 0;
            keys := code.next_keys(q.runs, (it.block, filed.marks), kept_here,
                                   CASE WHEN filed.term = after THEN q.after_key END);
            page := page || ARRAY(SELECT (code.hex(filed.rank), key)::code.placed_row FROM unnest(keys) key);
            taken := taken + cardinality(keys);
        END LOOP;
        CONTINUE WHEN taken = 0;
        page := code.first_placed(page, q.runs);
        IF cardinality(page) = (q.runs).most AND is_rising THEN
            high := head || decode((page[(q.runs).most]).rank, 'hex');
        ELSIF cardinality(page) = (q.runs).most THEN
            low := head || decode((page[(q.runs).most]).rank, 'hex');
        END IF;
    END LOOP;
    RETURN page;
END $$;

-- The first rows in the search's direction, where ranks are hex digits.
CREATE FUNCTION code.first_placed(page code.placed_row[], q code.search) RETURNS code.placed_row[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT one FROM unnest(page) one
                 ORDER BY CASE WHEN q.direction > 0 THEN rank END COLLATE "C", rank COLLATE "C" DESC,
                          q.direction * key
                 LIMIT q.most)
$$;

-- A page of the rows that have a number in the sorted column. NaN counts as none. The statement is
-- planned for its direction, so that it can walk the index and stop early. A rank has no +, which a
-- URL would take for a space.
CREATE FUNCTION code.rows_by_score(q code.results_query, seqs bigint[], kept bigint[], OUT page code.placed_row[])
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 AS $$
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT (replace(value::text, ''+'', ''''), key)::code.placed_row FROM code.scores($1, $2, $3)
                      WHERE value < ''NaN'' AND ($4 IS NULL OR (value, key) %s ($4, $5))
                        AND code.is_among(key >> 16, $6) AND code.is_among(key, $7)
                      ORDER BY value %2$s, key %2$s LIMIT $8)',
        VARIADIC CASE WHEN (q.runs).direction > 0 THEN '{>, ASC}'::text[] ELSE '{<, DESC}' END)
    INTO page
    USING q.sort_score, q.best, q.best_direction, q.after_rank::float8, q.after_key, seqs, kept, (q.runs).most;
END $$;

-- Fills a page up with rows that have nothing to be sorted by. `ranked` have a score or a label.
CREATE FUNCTION code.fill_page(q code.results_query, page code.placed_row[], parts code.part[], kept bigint[],
                               ranked bigint[]) RETURNS code.placed_row[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    direction integer := (q.runs).direction;
    it code.part;
BEGIN
    FOR it IN SELECT part.* FROM unnest(parts) part JOIN block ON id = part.block
              WHERE (greatest(direction * id, direction * last) < direction * (q.after_key >> 16)) IS NOT TRUE
              ORDER BY direction * id
    LOOP
        EXIT WHEN cardinality(page) >= (q.runs).most;
        it.bits := it.bits & coalesce((SELECT coalesce(~holders, B'0'::bit(4096)) FROM block_field
                                       WHERE block = it.block AND name = q.sort_field), it.bits);
        page := page || ARRAY(
            SELECT ('', key)::code.placed_row
            FROM unnest(code.next_keys(q.runs, it, code.keys_within(it.block, kept), q.after_key,
                                       code.keys_within(it.block, ranked))) key);
    END LOOP;
    RETURN page[:(q.runs).most];
END $$;

-- A page of rows, in order.
CREATE FUNCTION code.place_rows(q code.results_query, parts code.part[], seqs bigint[], kept bigint[])
RETURNS code.placed_row[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    page code.placed_row[] := '{}';
    labelled code.placed_row[];
    ranked bigint[] := '{}'; -- the keys of the rows that have a score or a label to sort by
BEGIN
    IF q.sort_label IS NOT NULL THEN
        labelled := ARRAY(SELECT (code.hex(convert_to(left(label, 200), 'UTF8')), key)::code.placed_row
                          FROM code.labels(q)
                          WHERE label <> '' AND code.is_among(key >> 16, seqs) AND code.is_among(key, kept));
        ranked := ARRAY(SELECT key FROM unnest(labelled) ORDER BY key);
    END IF;
    IF q.after_rank IS DISTINCT FROM '' THEN
        IF q.sort_field IS NOT NULL THEN
            page := code.rows_by_field(q, parts, kept);
        ELSIF q.sort_score IS NOT NULL THEN
            page := code.rows_by_score(q, seqs, kept);
        ELSIF q.sort_label IS NOT NULL THEN
            page := code.first_placed(ARRAY(
                SELECT one FROM unnest(labelled) one WHERE q.after_key IS NULL OR key <> q.after_key
                   AND ((rank COLLATE "C", key) > (q.after_rank, q.after_key)) = ((q.runs).direction > 0)), q.runs);
        END IF;
        q.after_key := NULL;
    END IF;

    IF q.sort_score IS NOT NULL AND cardinality(page) < (q.runs).most THEN
        ranked := ARRAY(SELECT key FROM code.scores(q.sort_score, q.best, q.best_direction)
                        WHERE value < 'NaN' AND code.is_among(key >> 16, seqs) ORDER BY key);
    END IF;
    RETURN code.fill_page(q, page, parts, kept, ranked);
END $$;

-- The names of the scores that any of the rows has. Few summaries differ in their names, so this steps
-- from each shape to the next, and reads one summary of each.
CREATE FUNCTION code.score_names(seqs bigint[], kept bigint[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    low bigint := coalesce(seqs[1], 0) << 16;
    high bigint := (coalesce(seqs[cardinality(seqs)], 1::bigint << 46) + 1) << 16;
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE shapes (one) AS (
            SELECT min(shape) FROM summary WHERE seqs IS DISTINCT FROM '{}'
            UNION ALL
            SELECT (SELECT min(shape) FROM summary WHERE shape > one) FROM shapes WHERE one IS NOT NULL)
        SELECT name
        FROM shapes, LATERAL (SELECT key FROM summary
                              WHERE shape = one AND key >= low AND key < high
                                AND code.is_among(key >> 16, seqs) AND code.is_among(key, kept)
                              ORDER BY shape, key LIMIT 1) sample JOIN score USING (key)
        GROUP BY name ORDER BY name NOT IN ('epoch', 'step'), name NOT LIKE 'metrics.%', name);
END $$;

-- Answers a query, in one snapshot. The page is left out if `most` is NULL, and so the search may be
-- for nodes of any kind, whose fields are then all that is wanted. `fields` is [[subject, name, varies]].
-- If a block is named in `unlisted`, the server must index it and ask again. The server sets a
-- statement_timeout.
CREATE FUNCTION code.find_results(q code.results_query, compares boolean, OUT page code.placed_row[],
                                  OUT total bigint, OUT fields json, OUT scores json,
                                  OUT unlisted bigint, OUT is_cut_off boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    parts code.part[];
    kept bigint[];
    seqs bigint[]; -- NULL for all runs
BEGIN
    unlisted := code.unlisted_block(q.runs);
    IF unlisted IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT * INTO parts, kept FROM code.select_rows(q);
    total := (SELECT coalesce(sum(bit_count(bits)), 0) FROM unnest(parts));
    fields := (SELECT coalesce(json_agg(json_build_array(subject, name, varies)), '[]')
               FROM code.fields_of(parts, compares) WHERE (subject, name) <> ('n', 'author'));
    IF (q.runs).kind = 'run' THEN
        IF total < (SELECT sum(size) FROM block WHERE kind = 'run') THEN
            seqs := code.seqs_in(q.runs, parts, q.sort_label IS NOT NULL);
        END IF;
        total := coalesce(cardinality(kept), total + (SELECT count(*) FROM summary
                                                      WHERE key & 65535 > 0 AND code.is_among(key >> 16, seqs)));
    END IF;
    scores := to_json(code.score_names(seqs, kept));
    IF (q.runs).most IS NOT NULL THEN
        page := code.place_rows(q, parts, seqs, kept);
    END IF;
EXCEPTION WHEN query_canceled THEN
    is_cut_off := true;
END $$;

-- The rows of a page. `preimage` is the run's. Once the models' configs come to `room` bytes, the
-- remaining rows have no `model_preimage`, which tells the server to end the page there.
CREATE FUNCTION code.show_rows(page code.placed_row[], best text, best_direction integer, room bigint)
RETURNS TABLE (rank text, key bigint, preimage bytea, model_preimage bytea, stem bytea, may_be_withheld boolean,
               scores json, evaluations json, run bytea, model bytea, name text, state text, inputs bytea,
               checkpoint bytea, uri text, author text, created timestamptz)
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT placed.rank, placed.key, run.preimage,
           CASE WHEN sum(length(model.preimage)) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING)
                     - length(model.preimage) < room THEN model.preimage END,
           run.stem, is_done AND NOT tip.missing AND (lender IS NOT NULL OR code.may_withhold(model.id)),
           CASE WHEN summary.key IS NOT NULL THEN (
               SELECT json_object_agg(name, value)
               FROM (SELECT name, value FROM score
                     WHERE key = placed.key AND value IS NOT NULL AND (show_rows.best IS NULL OR lowest IS NULL)
                     UNION ALL
                     SELECT * FROM code.numbers_of(shown.epoch, shown.step, shown.metrics) WHERE show_rows.best IS NOT NULL) own) END,
           evaluations::json, run.id, model.id,
           coalesce((SELECT min(name) FROM name WHERE node = run.id), (SELECT min(name) FROM name WHERE node = model.id)),
           code.row_state(summary, run), tip.input_set, shown.id, CASE WHEN NOT shown.missing THEN shown.uri END,
           run.author, run.created
    FROM unnest(page) WITH ORDINALITY placed (rank, key, place)
    JOIN node run ON run.seq = placed.key >> 16 JOIN node model ON model.id = run.parent
    LEFT JOIN summary ON summary.key = placed.key
    LEFT JOIN result tip ON tip.id = summary.checkpoint
    LEFT JOIN result shown ON shown.id = CASE WHEN show_rows.best IS NULL THEN tip.id ELSE (
        SELECT CASE best_direction WHEN 1 THEN lowest ELSE highest END FROM score
        WHERE key = placed.key AND name = show_rows.best) END
    ORDER BY place;
END $$;

-- The stages above the runs of a page, each once for every encoded node that it leads to.
CREATE FUNCTION code.stages_of_rows(page code.placed_row[]) RETURNS TABLE (stem bytea, preimage bytea)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT tip, preimage
    FROM (SELECT DISTINCT stem FROM unnest(page) JOIN node ON seq = key >> 16) stems (tip),
         code.chain(tip) JOIN node USING (id);
END $$;

CALL code.plan_by_index('code.seqs_in', 'code.runs_touched', 'code.select_rows',
                        'code.next_keys', 'code.rows_by_field',
                        'code.fill_page', 'code.place_rows', 'code.score_names', 'code.find_results',
                        'code.show_rows', 'code.stages_of_rows');
ALTER FUNCTION code.rows_by_field SET enable_bitmapscan = off;
-- A generic plan would copy an array variable whole each time that is_among looks into it.
ALTER FUNCTION code.select_rows SET plan_cache_mode = force_custom_plan;
ALTER FUNCTION code.place_rows SET plan_cache_mode = force_custom_plan;
ALTER FUNCTION code.score_names SET plan_cache_mode = force_custom_plan;
ALTER FUNCTION code.find_results SET plan_cache_mode = force_custom_plan;
