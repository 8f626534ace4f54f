-- Exports. One transaction takes a snapshot, which any server then hands out page by page. Nodes and
-- events never change, so the snapshot holds only their numbers.

CREATE FUNCTION code.exact(moment timestamptz) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
$$;

-- The runs and stages, each with the subject and budget that its claims and results carry a copy of.
CREATE VIEW code.target AS
SELECT id AS node, kind, CASE kind WHEN 'run' THEN parent ELSE id END AS subject, unit,
       coalesce((budget -> unit)::float8, 0) AS amount
FROM node,
     LATERAL (SELECT CASE WHEN kind = 'run' AND id = sha256(preimage)
                          THEN convert_from(preimage, 'UTF8')::jsonb -> 'config' END OFFSET 0) run (budget),
     LATERAL (SELECT CASE WHEN budget ? 'epochs' THEN 'epochs'
                          WHEN budget ? 'steps' THEN 'steps' END) named (unit)
WHERE kind NOT IN ('corpus', 'model', 'checkpoint');

-- A corpus, a preprocessed node and a model are never stored without a child. This gives the first.
CREATE FUNCTION code.sequel(above bytea, its_kind text) RETURNS SETOF bytea LANGUAGE sql STABLE AS $$
    SELECT id FROM node
    WHERE its_kind IN ('corpus', 'preprocessed', 'model') AND parent = above AND kind <> 'model'
    ORDER BY seq + 0 LIMIT 1 -- By seq alone, the planner might walk all nodes to meet the first.
$$;

-- Some nodes, and all that they were made or resumed from.
CREATE FUNCTION code.with_sources(ids bytea[]) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE up (id) AS (
        SELECT unnest(ids)
        UNION
        SELECT needed FROM up JOIN node n USING (id), LATERAL (
            SELECT n.parent
            UNION ALL
            SELECT above FROM link WHERE child = n.id AND depth = 1
            UNION ALL
            SELECT origin FROM result WHERE n.kind = 'checkpoint' AND id = n.id
            UNION ALL
            SELECT origin FROM claim WHERE n.kind = 'run' AND subject = n.parent AND node = n.id
            UNION ALL -- It may have been marked by way of an equivalence.
            SELECT i.node FROM (SELECT invalidations FROM result WHERE n.kind = 'checkpoint' AND id = n.id
                                UNION ALL SELECT invalidations FROM result WHERE n.kind <> 'model' AND subject = n.id) r
            JOIN invalidation i ON i.seq = ANY (invalidations)
            OFFSET 0) more (needed)
        WHERE needed IS NOT NULL)
    SELECT * FROM up
$$;

-- The nodes of a lineage's export: those at or below the root, and all that they were made from. If one
-- of them needs a child in order to verify, that child is added too, with whatever it was made from.
-- So are the models that the equivalences of their corpora name.
CREATE FUNCTION code.lineage(root bytea) RETURNS bytea[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE
    own AS (SELECT id FROM code.with_sources(ARRAY(SELECT id FROM code.covered(root)))),
    core AS (TABLE own UNION SELECT id FROM code.with_sources(ARRAY(
        SELECT unnest(ARRAY[from_model, to_model]) FROM equivalence JOIN model ON model.id = from_model
        WHERE (corpus IN (TABLE own)) IS TRUE))),
    loose_end (id) AS (
        TABLE core EXCEPT SELECT parent FROM core JOIN node USING (id)
        UNION
        SELECT next FROM loose_end JOIN node USING (id), code.sequel(id, kind) next)
    SELECT ARRAY(TABLE core UNION SELECT id FROM code.with_sources(ARRAY(TABLE loose_end EXCEPT TABLE core)))
$$;

-- The results and open claims that were made since an invalidation above them. Here and below,
-- `ids` are the nodes to export, or NULL for all.
CREATE FUNCTION code.spared(ids bytea[]) RETURNS TABLE (id bytea, invalidation bytea)
LANGUAGE sql STABLE AS $$
    SELECT below.id, i.id FROM invalidation i, code.touched(i.node) below
    WHERE i.undone IS NULL AND (ids IS NULL OR i.node IN (SELECT unnest(ids))) AND below.node IS NOT NULL
      AND (SELECT i.seq = ANY (invalidations) FROM result WHERE id = below.id) IS NOT TRUE
$$;

CREATE FUNCTION code.exported_equivalences(ids bytea[]) RETURNS SETOF equivalence LANGUAGE sql STABLE AS $$
    SELECT * FROM equivalence
    WHERE ids IS NULL OR from_model = ANY (ids) AND to_model = ANY (ids)
       OR from_profile IN (SELECT (SELECT rules FROM node WHERE id = one) FROM unnest(ids) one)
$$;

CREATE FUNCTION code.export_head(ids bytea[]) RETURNS text LANGUAGE sql STABLE AS $$
    WITH RECURSIVE needed AS (
        SELECT name, document FROM profile
        WHERE ids IS NULL OR name IN (SELECT (SELECT rules FROM node WHERE id = one) FROM unnest(ids) one)
           OR name IN (SELECT to_profile FROM code.exported_equivalences(ids))
        UNION
        SELECT above.name, above.document FROM needed, profile above
        WHERE strpos(needed.document, format('"extends":"%s"', above.name)) > 0)
    SELECT format('{"type":"expid-export","version":1,"profiles":{%s}%s}',
                  string_agg(format('"%s":%s', name, document), ','),
                  (SELECT ',"redactions":' || json_agg(json_build_object(
                              'digest', code.hex(digest), 'size', size, 'tail', tail, 'plain', plain) ORDER BY seq)
                   FROM redaction))
    FROM needed
$$;

-- The lines of docs/reference/formats.md. Their order is that of the first three columns.
CREATE FUNCTION code.export_lines(ids bytea[])
RETURNS TABLE (part integer, seq bigint, key text, stored_size bigint, record text)
LANGUAGE sql STABLE AS $$
    WITH
    chosen AS NOT MATERIALIZED (
        SELECT * FROM result WHERE ids IS NULL OR id = ANY (ids) OR subject = ANY (ids) AND node = subject),
    outlasting AS (
        SELECT here.id, gone.id AS other FROM chosen here JOIN chosen gone USING (location)
        WHERE gone.missing AND NOT here.missing AND gone.created >= here.created
          AND (gone.digest = here.digest) IS NOT TRUE),
    known AS (
        SELECT id, json_agg(code.hex(other) ORDER BY other) AS despite
        FROM (TABLE outlasting UNION SELECT other, id FROM outlasting
              UNION SELECT * FROM code.spared(ids)) pairs
        GROUP BY id),
    marked AS (
        SELECT chosen.id, json_agg(code.hex(i.id) ORDER BY i.id) AS marks
        FROM chosen, unnest(invalidations) mark JOIN invalidation i ON i.seq = mark
        WHERE invalidations <> '{}' GROUP BY chosen.id),
    -- Unless a checkpoint of these models says whether it is withheld, an import withholds it.
    merged AS MATERIALIZED (
        SELECT subject FROM (SELECT DISTINCT subject FROM chosen OFFSET 0) each
        WHERE was_merged_by_format_1(subject)),
    made AS NOT MATERIALIZED (
        SELECT * FROM chosen LEFT JOIN known USING (id) LEFT JOIN marked USING (id))

    SELECT 0, 0, NULL, NULL::bigint, code.export_head(ids)
    UNION ALL
    SELECT 1, seq, NULL, NULL, json_build_object(
        'type', 'invalidation', 'id', code.hex(id), 'node', code.hex(node), 'reason', reason,
        'counts', counts, 'repeated', code.exact(repeated),
        'undone', code.exact(undone), 'author', author, 'created', code.exact(created))::text
    FROM invalidation WHERE ids IS NULL OR node = ANY (ids)
    UNION ALL
    SELECT 1, NULL, code.hex(id), NULL,
           json_build_object('type', 'inputs', 'id', code.hex(id), 'digests', digests::json)::text
    FROM input_set WHERE id IN (SELECT input_set FROM chosen)
    UNION ALL
    SELECT 2, seq, NULL, 150 + length(preimage) + coalesce(octet_length(taken), 0), NULL
    FROM node WHERE kind <> 'checkpoint' AND (ids IS NULL OR id = ANY (ids))
    UNION ALL
    SELECT 2, n.seq, NULL, 150 + length(preimage), CASE WHEN uri IS NOT NULL THEN
        json_strip_nulls(json_build_object('result', json_build_object(
            'uri', uri, 'copies', nullif(copies, '[]'),
            'resumable', resumable, 'final', final, 'from', code.hex(origin), 'layout', layout,
            'claim', code.hex(claim), 'digest', digest, 'bytes', bytes, 'metrics', metrics, 'pinned', pinned,
            'missing', missing, 'invalidations', marks, 'despite', despite,
            'input_set', code.hex(input_set), 'pending', nullif(pending, false), 'budget_free', budget_free,
            'basis', basis, 'budget_use', budget_use, 'decay', decay, 'resume', resume,
            'intermediate', nullif(intermediate, false), 'best', nullif(best, false),
            'separate', nullif(separate, false),
            'withheld', CASE WHEN withheld OR subject IN (TABLE merged) THEN withheld END,
            'exact', CASE WHEN origin IS NOT NULL THEN exact END)))::text END
    FROM node n LEFT JOIN made USING (id) WHERE kind = 'checkpoint' AND (ids IS NULL OR id = ANY (ids))
    UNION ALL
    SELECT 2, seq, NULL, NULL, json_build_object(
        'type', 'output', 'id', code.hex(id), 'node', code.hex(node), 'uri', uri, 'claim', code.hex(claim),
        'digest', digest, 'bytes', bytes, 'metrics', metrics, 'pinned', pinned, 'missing', missing,
        'invalidations', marks, 'despite', despite, 'input_set', code.hex(input_set),
        'copies', nullif(copies, '[]'), 'pending', nullif(pending, false), 'separate', nullif(separate, false),
        'author', author, 'created', code.exact(created))::text
    FROM made WHERE node = subject
    UNION ALL
    SELECT 2, seq, NULL, NULL, json_build_object(
        'type', 'claim', 'id', code.hex(id), 'node', code.hex(node), 'holder', holder, 'ttl', ttl,
        'from', code.hex(origin), 'expires', code.exact(expires), 'ended', code.exact(ended),
        'outcome', outcome,
        'detail', detail, 'despite', despite, 'reports_inputs', nullif(reports_inputs, false),
        'edited', edited, 'rests_on', rests_on, 'budget_free', budget_free, 'decay', decay,
        'exact', CASE WHEN origin IS NOT NULL THEN exact END, 'separate', nullif(separate, false),
        'author', author, 'created', code.exact(created))::text
    FROM claim LEFT JOIN known USING (id) WHERE ids IS NULL OR subject = ANY (ids) AND node = ANY (ids)
    UNION ALL
    SELECT 2, seq, NULL, NULL, json_build_object(
        'type', 'equivalence', 'id', code.hex(id), 'from', code.hex(from_model), 'to', code.hex(to_model),
        'from_profile', from_profile, 'to_profile', to_profile, 'any_value', terms -> 'any_value',
        'files', terms -> 'files', 'inputs', terms -> 'inputs', 'adopts', nullif(adopts, false), 'reason', reason,
        'undone', code.exact(undone), 'withdrawn', withdrawn, 'author', author, 'created', code.exact(created))::text
    FROM code.exported_equivalences(ids)
    UNION ALL
    SELECT 2, seq, NULL, NULL, json_build_object(
        'type', 'reuse', 'node', code.hex(run), 'saved', saved, 'created', code.exact(created))::text
    FROM reuse WHERE ids IS NULL OR run = ANY (ids)
    UNION ALL -- Events about tokens, imports and redactions concern only this registry.
    SELECT 2, seq, NULL, 150 + pg_column_size(detail), NULL
    FROM event WHERE action NOT LIKE 'token.%' AND action NOT LIKE 'registry.%'
                 AND (ids IS NULL OR node = ANY (ids))
    UNION ALL
    SELECT 3, seq, NULL, NULL, json_build_object(
        'type', 'name', 'node', code.hex(node), 'name', name, 'author', author,
        'updated', code.exact(updated))::text
    FROM name WHERE ids IS NULL OR node = ANY (ids)
    UNION ALL
    SELECT 4, NULL, code.hex(node) || tag, NULL,
           json_build_object('type', 'tag', 'node', code.hex(node), 'tag', tag)::text
    FROM tag WHERE ids IS NULL OR node = ANY (ids)
    UNION ALL
    SELECT 5, NULL, code.hex(node), NULL,
           json_build_object('type', 'note', 'node', code.hex(node), 'note', note)::text
    FROM remark WHERE ids IS NULL OR node = ANY (ids)
    UNION ALL
    SELECT 6, NULL, code.hex(node) || scheme || ' ' || value, NULL,
           json_build_object('type', 'fingerprint', 'node', code.hex(node), 'scheme', scheme,
                             'value', value)::text
    FROM fingerprint WHERE ids IS NULL OR node = ANY (ids)
    UNION ALL
    SELECT 9, NULL, key, NULL, record FROM code.export_provenance(ids)
$$;

-- Takes the snapshot of a lineage, or of everything. `bytes` is an estimate. Call it at REPEATABLE
-- READ, so that the lines are of the same moment as the choice of nodes.
CREATE FUNCTION code.begin_export(which bytea, root bytea, OUT lines bigint, OUT bytes bigint)
LANGUAGE plpgsql SET jit = off SET work_mem = '64MB' SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    ids bytea[] := CASE WHEN root IS NOT NULL THEN code.lineage(root) END;
BEGIN
    INSERT INTO export VALUES (which);
    WITH
    sized AS (
        SELECT CASE WHEN stored_size IS NOT NULL THEN seq END AS seq, record, size,
               sum(size) OVER (ORDER BY part, seq, key COLLATE "C" ROWS UNBOUNDED PRECEDING) - size AS start
        FROM (SELECT *, coalesce(stored_size, 0) + coalesce(octet_length(record), 0) AS size
              FROM code.export_lines(ids) OFFSET 0) line),
    paged AS (
        INSERT INTO export_page
        SELECT which, 1 + start::bigint / (2 << 20) AS page, array_agg(seq ORDER BY start),
               array_agg(record ORDER BY start)
        FROM sized GROUP BY page)
    SELECT count(*), sum(size) INTO lines, bytes FROM sized;
END $$;

-- Makes room for one more, by dropping those that seem to have been abandoned.
CREATE FUNCTION code.drop_old_exports() RETURNS void LANGUAGE sql AS $$
    DELETE FROM export WHERE used < now() - interval '1 hour'
                          OR id IN (SELECT id FROM export ORDER BY used DESC OFFSET 15)
$$;

-- The lines of one page, each with the number of the next page. No rows if the snapshot is gone.
CREATE FUNCTION code.read_export(which bytea, wanted bigint)
RETURNS TABLE (next bigint, record text, id bytea, preimage bytea, taken json, author text, created text)
LANGUAGE sql AS $$
    UPDATE export SET used = now() WHERE id = which;
    SELECT (SELECT min(page) FROM export_page WHERE export = which AND page > wanted),
           CASE WHEN n.id IS NOT NULL OR line.seq IS NULL THEN line.record ELSE (
               SELECT json_build_object('type', 'event', 'action', action, 'node', code.hex(node),
                                        'detail', detail, 'author', author,
                                        'created', code.exact(created))::text
               FROM event WHERE seq = line.seq) END,
           n.id, preimage, taken::json, author, code.exact(created)
    FROM export_page, unnest(seqs, records) WITH ORDINALITY line (seq, record, place)
    LEFT JOIN node n USING (seq)
    WHERE export = which AND page = wanted ORDER BY place
$$;

CALL code.plan_by_index('code.lineage', 'code.spared', 'code.read_export');
