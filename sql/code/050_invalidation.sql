-- What an invalidation covers, and what it bars. 052_marking.sql makes and undoes one.
--
-- An invalidation marks every result at or below its node, and ends every claim there, all at one
-- moment. From then on a result is accepted there only under a claim. Any open claim is
-- newer than the invalidation, so a job that began before it cannot record a tainted result as valid.

-- What lies at or below a node, along parents, equivalences and what was resumed from. The walk goes
-- from a node to its reuse key and from there to the others, so that it visits each of them once.
CREATE FUNCTION code.covered(root bytea) RETURNS TABLE (id bytea, kind text) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (id, kind) AS (
        SELECT id, kind FROM code.equivalents(root) JOIN node USING (id)
        UNION
        SELECT next.* FROM down, LATERAL (
            SELECT id, kind FROM node
            WHERE down.kind NOT IN ('checkpoint', '') AND parent = down.id AND kind <> 'model'
            UNION ALL
            SELECT id, kind FROM node WHERE down.kind = 'encoded' AND stem = down.id AND kind = 'model'
            UNION ALL
            SELECT id, kind FROM link JOIN node ON id = child
            WHERE down.kind <> '' AND above = down.id AND depth = 1
            UNION ALL
            SELECT key, '' FROM code.key_of(down.id)
            WHERE down.kind NOT IN ('run', 'checkpoint', '')
              AND (EXISTS (SELECT FROM reuse_key) OR EXISTS (TABLE code.adoption))
            UNION ALL
            SELECT id, (SELECT kind FROM node WHERE id = member.id) FROM code.members(down.id) member
            WHERE down.kind = ''
            UNION ALL
            SELECT id, 'checkpoint' FROM code.adoptions(down.id) JOIN result ON subject = from_model
            WHERE down.kind = '' AND withheld
            UNION ALL
            SELECT result.id, 'checkpoint'
            FROM node run, code.key_of(run.parent), code.adoptions(key) JOIN result ON subject = from_model
            WHERE down.kind = 'run' AND EXISTS (TABLE code.adoption) AND run.id = down.id AND withheld
              AND result.node = code.moved_run(run, from_model)
            UNION ALL
            SELECT id, 'checkpoint' FROM result WHERE down.kind = 'checkpoint' AND origin = down.id) next)
    SELECT * FROM down WHERE kind <> ''
$$;

-- The models, runs, results and open claims that invalidating a node would touch.
CREATE FUNCTION code.touched(root bytea)
RETURNS TABLE (seq bigint, id bytea, kind text, node bytea, uri text, holder text)
LANGUAGE sql STABLE AS $$
    WITH area AS MATERIALIZED (SELECT * FROM code.covered(root))
    SELECT NULL, id, kind, NULL, NULL, NULL FROM area WHERE kind IN ('model', 'run')
    UNION ALL
    SELECT seq, id, kind, node, uri, NULL::text FROM area JOIN result USING (id)
    WHERE kind = 'checkpoint'
    UNION ALL
    SELECT seq, result.id, 'output', node, uri, NULL FROM area JOIN result ON subject = area.id
    WHERE kind NOT IN ('model', 'run', 'checkpoint')
    UNION ALL
    SELECT seq, id, 'claim', node, NULL, holder FROM claim
    WHERE ended IS NULL AND (node IN (SELECT id FROM area) OR origin IN (SELECT id FROM area))
$$;

CREATE FUNCTION code.count_kinds(kinds text[]) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_object_agg(kind || 's', cardinality(array_positions(coalesce(kinds, '{}'), kind)))
    FROM unnest('{model, run, checkpoint, output, claim}'::text[]) kind
$$;

-- Those of some claims that are live and belong to other tokens. `model` is NULL for a stage's.
CREATE FUNCTION code.other_claims(ids bytea[], who text)
RETURNS TABLE (id text, holder text, author text, node text, model text) LANGUAGE sql STABLE AS $$
    SELECT code.hex(id), holder, author, code.hex(node), code.hex(nullif(subject, node))
    FROM code.claim_shown WHERE id = ANY (ids) AND live AND author <> who ORDER BY seq
$$;

-- Raises an error if any of these claims is another token's, which also takes back the marks made so far.
CREATE FUNCTION code.refuse_endings(ids bytea[], who text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    complaint text;
BEGIN
    SELECT format(
        'this would end %s of other tokens: %s%s; confirm with "end_claims": true, or --end-claims',
        CASE count(*) WHEN 1 THEN 'a claim' ELSE count(*) || ' claims' END,
        array_to_string((array_agg(format(
            '%s of %L (token %L) on %s', left(id, 12), left(holder, 40), left(author, 40),
            CASE WHEN model IS NULL THEN 'stage ' ELSE 'model ' END || left(coalesce(model, node), 12))))[:5], ', '),
        CASE WHEN count(*) > 5 THEN ', and more, which the preview lists' END)
    INTO complaint FROM code.other_claims(ids, who) HAVING count(*) > 0;
    IF FOUND THEN
        RAISE SQLSTATE 'EXP01' USING MESSAGE = complaint;
    END IF;
END $$;

-- The first 100 of some models, those with a name first.
CREATE FUNCTION code.first_models(ids bytea[]) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(SELECT code.hex(id) FROM unnest(ids) id
                         ORDER BY (id IN (SELECT node FROM name)) DESC LIMIT 100))
$$;

-- The first 100 of some claims that are live, whoever holds them.
CREATE FUNCTION code.first_running(ids bytea[]) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(SELECT it FROM code.other_claims(ids, '') it LIMIT 100))
$$;

-- A first row with the counts of what `touched` finds, its first models and running jobs, and the first
-- 1000 claims of other tokens; and then one page of those results and claims.
CREATE FUNCTION code.preview_invalidation(root bytea, who text, after bigint, most bigint)
RETURNS TABLE (counts json, models json, running json, other_claims json,
               seq bigint, id bytea, kind text, node bytea, uri text, holder text) LANGUAGE sql STABLE AS $$
    WITH everything AS MATERIALIZED (SELECT * FROM code.touched(root))
    SELECT code.count_kinds(array_agg(kind)), code.first_models(array_agg(id) FILTER (WHERE kind = 'model')),
           code.first_running(array_agg(id) FILTER (WHERE kind = 'claim')),
           to_json(ARRAY(SELECT it FROM code.other_claims(ARRAY(SELECT id FROM everything WHERE kind = 'claim'), who) it
                         LIMIT 1000)),
           0 AS seq, NULL, NULL, NULL, NULL, NULL FROM everything
    UNION ALL
    (SELECT NULL, NULL, NULL, NULL, * FROM everything WHERE seq > after ORDER BY seq LIMIT most)
    ORDER BY seq
$$;

-- What undoing an invalidation would do. It restores the results that no other one has marked. The
-- jobs that are running on their models and stages have begun since, and go on.
CREATE FUNCTION code.preview_undoing(which bytea)
RETURNS TABLE (counts json, still_invalid bigint, models json, running json) LANGUAGE sql STABLE AS $$
    WITH marked AS MATERIALIZED (
        SELECT subject, result.node, cardinality(invalidations) = 1 AS is_restored FROM invalidation it, result
        WHERE it.id = which AND invalidations <> '{}' AND it.seq = ANY (invalidations)),
    restored AS (SELECT subject, node, subject <> node AS is_checkpoint FROM marked WHERE is_restored)
    SELECT json_build_object('models', count(DISTINCT subject) FILTER (WHERE is_checkpoint),
                             'runs', count(DISTINCT node) FILTER (WHERE is_checkpoint),
                             'checkpoints', count(*) FILTER (WHERE is_checkpoint),
                             'outputs', count(*) FILTER (WHERE NOT is_checkpoint), 'claims', 0),
           (SELECT count(*) FROM marked WHERE NOT is_restored),
           code.first_models(array_agg(DISTINCT subject) FILTER (WHERE is_checkpoint)),
           code.first_running(ARRAY(SELECT id FROM claim
                                    WHERE ended IS NULL AND subject IN (SELECT subject FROM restored)))
    FROM restored
$$;

-- Why nothing may be made at or from a node, or NULL. Invalidation ends every claim that it
-- covers, so an open claim was made since.
CREATE FUNCTION code.barred(tip bytea, is_claimed boolean, pointer text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT code.refusal('conflict', pointer, format(
            CASE WHEN is_lasting
                 THEN 'checkpoint %s is invalid (%s), and so is whatever is made from it'
                 ELSE '%s was invalidated (%s); results below it need a claim made since' END,
            code.short(at), (it).reason))
        FROM (SELECT * FROM code.invalidations_over(tip)
              UNION ALL
              SELECT beside, beside.node, false FROM code.invalidations_beside(tip) beside WHERE NOT is_claimed) found
        WHERE is_lasting OR NOT is_claimed
        ORDER BY is_lasting DESC, (it).seq DESC LIMIT 1);
END $$;

CALL code.plan_by_index('code.preview_invalidation');
-- PostgreSQL sizes the walk's hash table from a wild estimate, which only a small work_mem limits.
ALTER FUNCTION code.preview_invalidation RESET work_mem;
