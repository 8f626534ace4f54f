-- Lineage as OpenLineage's run events: docs/reference/formats.md has the mapping.

CREATE FUNCTION code.ol_facet(producer text, name text, version text, members jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT members || jsonb_build_object('_producer', producer, '_schemaURL',
        'https://openlineage.io/spec/facets/' || version || '/' || name || '.json#/$defs/' || name)
$$;

CREATE FUNCTION code.ol_dataset(which bytea) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('namespace', 'expid', 'name', kind || '/' || code.hex(id))
    FROM node WHERE id = which
$$;

-- A checkpoint, or the stage that an output is of, with where it lies.
CREATE FUNCTION code.ol_output(producer text, it result) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT code.ol_dataset(CASE WHEN it.node = it.subject THEN it.node ELSE it.id END) || jsonb_build_object(
        'facets', jsonb_build_object(
            'version', code.ol_facet(producer, 'DatasetVersionDatasetFacet', '1-0-1',
                                jsonb_build_object('datasetVersion', coalesce(it.digest, code.hex(it.id)))),
            'symlinks', CASE WHEN NOT it.missing AND it.invalidations = '{}' THEN
                code.ol_facet(producer, 'SymlinksDatasetFacet', '1-0-1', jsonb_build_object(
                    'identifiers', jsonb_build_array(jsonb_build_object(
                        'namespace', coalesce(substring(it.location FROM '^[^/]+://[^/]*'), 'file'),
                        'name', regexp_replace(it.location, '^[^/]+://[^/]*/?', ''), 'type', 'LOCATION'))))
                END))
$$;

-- A UUID of version 8, which is the one for any bits.
CREATE FUNCTION code.ol_run_id(seed bytea) RETURNS uuid LANGUAGE sql IMMUTABLE AS $$
    SELECT overlay(overlay(left(code.hex(seed), 32) PLACING '8' FROM 13) PLACING '8' FROM 17)::uuid
$$;

-- The events of one node's job, between commas.
CREATE FUNCTION code.ol_events(producer text, job node) RETURNS text LANGUAGE sql STABLE AS $$
    WITH
    made AS (
        SELECT claim, min(created) AS first, max(created) AS last,
               bool_or(outcome IS NOT NULL) AS is_done,
               array_agg(origin) AS origins,
               jsonb_agg(code.ol_output(producer, result) ORDER BY seq) AS outputs
        FROM result
        WHERE subject = CASE job.kind WHEN 'run' THEN job.parent ELSE job.id END AND node = job.id
        GROUP BY claim),
    attempt (seed, began, latest, state, error, origins, outputs) AS (
        SELECT c.id, c.created, coalesce(ended, last),
               CASE WHEN outcome IS NULL THEN 'RUNNING' WHEN outcome = 'failed' THEN 'FAIL'
                    WHEN outcome IN ('finished', 'stopped_early') THEN 'COMPLETE' ELSE 'ABORT' END,
               CASE WHEN outcome = 'failed' THEN detail END, origins || origin, outputs
        FROM claim c LEFT JOIN made ON made.claim = c.id
        WHERE subject = CASE job.kind WHEN 'run' THEN job.parent ELSE job.id END AND node = job.id
        UNION ALL
        SELECT sha256(job.id), first, last, CASE WHEN is_done THEN 'COMPLETE' ELSE 'RUNNING' END, NULL,
               origins, outputs
        FROM made WHERE claim IS NULL),
    happened (began, seed, nth, moment, state, error, origins, outputs) AS (
        SELECT '-infinity', job.id, 0, job.created, 'OTHER', NULL, NULL,
            jsonb_build_array(code.ol_dataset(job.id))
        UNION ALL
        SELECT began, seed, 1, began, 'START', NULL, origins, NULL::jsonb FROM attempt
        UNION ALL
        SELECT began, seed, 2, latest, state, error, origins, outputs FROM attempt WHERE latest IS NOT NULL)
    SELECT string_agg(json_strip_nulls(json_build_object(
        'eventType', state, 'eventTime', code.exact(moment), 'producer', producer,
        'schemaURL', 'https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent',
        'job', code.ol_dataset(job.id),
        'run', json_build_object('runId', code.ol_run_id(seed), 'facets', CASE WHEN error IS NOT NULL THEN
            json_build_object('errorMessage', code.ol_facet(producer, 'ErrorMessageRunFacet', '1-0-1',
                              jsonb_build_object('message', error, 'programmingLanguage', 'unknown'))) END),
        'inputs', ARRAY(SELECT code.ol_dataset(input) FROM (
                            SELECT job.parent UNION SELECT above FROM link WHERE child = job.id AND depth = 1
                            UNION SELECT unnest(origins)) used (input)
                        WHERE input IS NOT NULL ORDER BY input),
        'outputs', coalesce(outputs, '[]')))::text, ',' ORDER BY began, seed, nth)
    FROM happened
$$;

-- A row for each node above, at or below the root. A corpus and a checkpoint have no job, and so no
-- events. A page ends early at a NULL, once it holds 4 MiB.
CREATE FUNCTION code.open_lineage(root bytea, producer text, after bigint, most bigint)
RETURNS TABLE (seq bigint, events text) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
    job node;
    size bigint := 0;
BEGIN
    FOR job IN
        SELECT node.* FROM (SELECT seq FROM code.ancestry(root) JOIN node USING (id) WHERE seq > after
                            UNION SELECT * FROM code.below(root, NULL, 'Infinity', after, most)
                            ORDER BY seq LIMIT most) page JOIN node USING (seq) ORDER BY seq
    LOOP
        seq := job.seq;
        events := CASE WHEN size >= 4 << 20 THEN NULL WHEN job.kind IN ('corpus', 'checkpoint') THEN ''
                       ELSE code.ol_events(producer, job) END;
        size := size + coalesce(length(events), 0);
        RETURN NEXT;
    END LOOP;
END $$;

CALL code.plan_by_index('code.open_lineage');
