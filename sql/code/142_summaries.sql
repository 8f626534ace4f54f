-- Summaries: for each run and set of inputs, the checkpoint that stands for it, and its numbers.
--
-- A summary must never be read while it is out of date. Every write to a result leaves its subject in
-- stale_summary, by a trigger. A reader first takes whatever is there and makes those summaries again,
-- in one transaction and under one lock, so that it also waits for a reader that took them before it.

-- Whether all that the first set of inputs has is in the second. NULL is the empty set.
CREATE FUNCTION code.inputs_within(part bytea, whole bytea) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN part IS NULL OR part = whole THEN true
                ELSE ((SELECT digests::jsonb FROM input_set WHERE id = part)
                      <@ (SELECT digests::jsonb FROM input_set WHERE id = whole)) IS TRUE END
$$;

-- The checkpoints that led to one, itself included: those of its own attempt, then those that led to
-- the checkpoint which that attempt resumed from, and so on. Without claims to tell attempts apart,
-- a run's checkpoints belong together unless their inputs disagree.
CREATE FUNCTION code.curve(last bytea) RETURNS bytea[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    tip result;
    line bytea[] := '{}';
BEGIN
    LOOP
        SELECT * INTO tip FROM result WHERE id = last;
        EXIT WHEN NOT FOUND;
        line := line || ARRAY(
            SELECT id FROM result it
            WHERE subject = tip.subject AND node = tip.node AND id NOT IN (SELECT unnest(line))
              AND (id = tip.id OR NOT final AND invalidations <@ tip.invalidations
                   AND (epoch > tip.epoch OR step > tip.step) IS NOT TRUE
                   AND coalesce(claim = tip.claim, code.inputs_within(input_set, tip.input_set))));
        last := (SELECT origin FROM unnest(line) id JOIN result USING (id)
                 WHERE origin IS NOT NULL AND origin NOT IN (SELECT unnest(line)) ORDER BY seq DESC LIMIT 1);
    END LOOP;
    RETURN line;
END $$;

-- One point for each position on a checkpoint's curve, from the start. A final record comes second at
-- its position, since it may hold the best weights and not the last.
CREATE FUNCTION code.list_curve(last bytea, after bigint, most bigint)
RETURNS TABLE (seq bigint, id bytea, run bytea, epoch float8, step float8, metrics json)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT row_number() OVER (ORDER BY coalesce(epoch, step), step), id, node, epoch, step, metrics::json
    FROM (SELECT DISTINCT ON (epoch, step) * FROM unnest(code.curve(last)) id JOIN result USING (id)
          ORDER BY epoch, step, metrics = '{}', final, seq DESC) point
    ORDER BY 1 OFFSET after LIMIT most;
END $$;

-- A node's preimage. jsonb cannot hold a NUL.
CREATE FUNCTION code.opened(it node) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(convert_from(it.preimage, 'UTF8'), '\u0000', '\u0020')::jsonb
$$;

-- What an evaluation's columns are called, such as evaluation[task:arc]. Two evaluations have the same
-- label only if they differ in nothing but what they evaluate, the parent `subject`. So where the
-- brackets cannot tell all, they end in a hash. They hold nothing that a condition gives a meaning to.
CREATE FUNCTION code.evaluation_label(it node, subject bytea) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT translate(it.kind, '.', '_') || CASE
        WHEN others <> '{}' OR NOT is_plain OR length(pairs) > 60
             OR it.kind ~ '\.|^(metrics|budget|parents|config)$'
        THEN format('[%s#%s]', left(regexp_replace(pairs, '[^\w.,:/+-]+', '', 'g'), 40),
                    left(md5(it.kind || config::text || others::text), 6))
        ELSE coalesce('[' || pairs || ']', '') END
    FROM code.opened(it) whole, LATERAL (SELECT whole -> 'config') own (config),
         LATERAL (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each_text(whole -> 'parents')
                  WHERE value <> code.hex(subject)) besides (others),
         LATERAL (SELECT string_agg(key || ':' || value, ',' ORDER BY key COLLATE "C"),
                         bool_and((key || value ~ '^[\w./+-]+$') IS TRUE)
                  FROM jsonb_each_text(config)) spelt (pairs, is_plain)
$$;

-- The checkpoints that stand for a run, oldest first: for each set of inputs, the result, or else the
-- newest. A training reads more as it goes on, so one that is not done is left out if another has read
-- all that it has. A job whose inputs are still to be reported may differ from any, and stands apart.
CREATE FUNCTION code.own_tips(its_model bytea, run bytea) RETURNS result[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    newest bigint := (SELECT max(seq) FROM result WHERE subject = its_model AND node = run);
    it result;
    tips result[] := '{}';
BEGIN
    FOR it IN
        SELECT * FROM (
            SELECT DISTINCT ON (input_set, pending) * FROM result
            WHERE subject = its_model AND node = run AND invalidations = '{}'
            ORDER BY input_set, pending, outcome IS NULL, withheld, missing AND outcome IS NOT NULL,
                     final DESC, seq DESC) each
        ORDER BY outcome IS NULL OR pending, seq DESC
    LOOP
        IF it.outcome IS NOT NULL AND NOT it.pending OR it.pending AND it.seq = newest OR NOT EXISTS (
            SELECT FROM unnest(tips) other
            WHERE it.pending OR code.inputs_within(it.input_set, other.input_set)) THEN
            tips := tips || it;
        END IF;
    END LOOP;
    RETURN ARRAY(SELECT one FROM unnest(tips) one ORDER BY seq);
END $$;

-- The same for a run that has no checkpoints, and that a launcher was told is done. The verdict has
-- decided that it may reuse one, and this finds which: an equivalent run's result, or else a longer
-- run's checkpoint at its budget, or else a result that stopped early.
CREATE FUNCTION code.borrowed_tips(run node) RETURNS result[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    budget jsonb := code.opened(run) -> 'config';
    its_unit text := (SELECT jsonb_object_keys(budget) LIMIT 1);
    its_amount float8 := budget ->> its_unit;
    models bytea[] := code.peers(run.parent);
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ON ((it).input_set) it FROM (
            SELECT it, rank() OVER (ORDER BY NOT is_same, outcome = 'stopped_early' IS TRUE) AS tier
            FROM result it, LATERAL (SELECT CASE unit WHEN 'epochs' THEN epoch ELSE step END,
                                            amount IS NOT DISTINCT FROM its_amount) its (reached, is_same)
            WHERE subject = ANY (models) AND unit IS NOT DISTINCT FROM its_unit AND NOT pending
              AND CASE WHEN is_same THEN outcome IS NOT NULL
                       ELSE budget_free IS NOT FALSE AND (reached = its_amount AND NOT intermediate
                                                          OR outcome = 'stopped_early' AND reached < its_amount) END
              AND (SELECT (saved < its_amount) IS NOT TRUE FROM reuse WHERE reuse.run = borrowed_tips.run.id)) found
        WHERE tier = 1 AND (it).invalidations = '{}'
        ORDER BY (it).input_set, (it).missing, (it).final DESC, (it).seq DESC);
END $$;

-- A metric may be an integer that is too large for a double.
CREATE FUNCTION code.to_float(metric text) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN abs(metric::numeric) > 1.7976931348623157e308
                THEN sign(metric::numeric)::float8 * 'Infinity' ELSE metric::float8 END
$$;

-- A checkpoint's position and metrics, under the names of their columns.
CREATE FUNCTION code.numbers_of(epoch float8, step float8, metrics jsonb) RETURNS TABLE (name text, value float8)
LANGUAGE sql IMMUTABLE AS $$
    SELECT 'metrics.' || key, code.to_float(value) FROM jsonb_each_text(metrics)
    UNION ALL
    SELECT * FROM (VALUES ('epoch', epoch), ('step', step)) place (name, value) WHERE value IS NOT NULL
$$;

-- Stores one summary and its scores. `wholes` are its run and its model, where it is their only
-- summary: an evaluation may name those in place of a checkpoint.
CREATE FUNCTION code.add_summary(new summary, wholes bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line bytea[] := code.curve(new.checkpoint);
    -- A result that was recorded without metrics has those of the last checkpoint before it.
    measured bytea := (SELECT id FROM unnest(line) id JOIN result USING (id)
                       ORDER BY metrics = '{}', id <> new.checkpoint, step DESC, epoch DESC, seq DESC LIMIT 1);
BEGIN
    WITH evaluated AS (
        SELECT DISTINCT ON (label) label, child, above, output.metrics
        FROM unnest(line || wholes) above JOIN link USING (above) JOIN node ON node.id = child
        LEFT JOIN result point ON point.id = above,
             code.record_of(node.id, node.kind) output, code.evaluation_label(node.*, above) label
        WHERE depth = 1 AND output.metrics <> '{}'
        ORDER BY label, above <> new.checkpoint, point.step DESC, point.epoch DESC, output.seq DESC),
    scored AS (
        INSERT INTO score (key, name, value, lowest, highest)
        SELECT new.key, name, max(value) FILTER (WHERE id = measured),
               (array_agg(id ORDER BY value, missing, seq DESC))[1],
               (array_agg(id ORDER BY -value, missing, seq DESC))[1]
        FROM unnest(line) id JOIN result USING (id), code.numbers_of(epoch, step, metrics) GROUP BY name
        UNION ALL
        SELECT new.key, label || '.' || key, code.to_float(value), NULL, NULL
        FROM evaluated, jsonb_each_text(metrics)
        RETURNING name)
    INSERT INTO summary (key, is_done, is_newest, model, checkpoint, lender, shape, evaluations)
    SELECT new.key, new.is_done, new.is_newest, new.model, new.checkpoint, new.lender,
           (SELECT coalesce(bit_xor(hashtextextended(name, 0)), 0) FROM scored),
           (SELECT coalesce(jsonb_object_agg(label, jsonb_build_object('id', code.hex(child),
                                                                       'of', code.hex(above))), '{}')
            FROM evaluated);
END $$;

CREATE FUNCTION code.drop_summaries(its_model bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH gone AS (DELETE FROM summary WHERE model = its_model RETURNING key)
    DELETE FROM score WHERE key = ANY (ARRAY(TABLE gone));
END $$;

CREATE FUNCTION code.summarize(its_model bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    trained bytea[] := ARRAY(SELECT DISTINCT node FROM result WHERE subject = its_model);
    run node;
    tips result[];
    new summary;
BEGIN
    PERFORM code.drop_summaries(its_model);
    new.model := its_model;
    FOR run IN SELECT * FROM node WHERE parent = its_model AND kind = 'run'
                                    AND (id = ANY (trained) OR (SELECT true FROM reuse WHERE reuse.run = id))
    LOOP
        tips := CASE WHEN run.id = ANY (trained) THEN code.own_tips(its_model, run.id)
                     ELSE code.borrowed_tips(run) END;
        FOR nth IN 1 .. least(cardinality(tips), 65536) LOOP
            new.key := (run.seq << 16) + nth - 1;
            new.checkpoint := (tips[nth]).id;
            new.lender := CASE WHEN (tips[nth]).node <> run.id THEN (tips[nth]).subject END;
            new.is_done := new.lender IS NOT NULL OR (tips[nth]).outcome IS NOT NULL AND NOT (tips[nth]).pending;
            new.is_newest := nth = cardinality(tips);
            PERFORM code.add_summary(new, CASE WHEN cardinality(tips) > 1 THEN '{}'
                                               WHEN trained = ARRAY[run.id] THEN ARRAY[run.id, its_model]
                                               ELSE ARRAY[run.id] END);
        END LOOP;
    END LOOP;
EXCEPTION WHEN data_exception THEN
    -- One damaged row must not stop the indexer, and fail the table for everyone.
    RAISE WARNING 'model % cannot be summarized: %', code.hex(its_model), sqlerrm;
    PERFORM code.drop_summaries(its_model);
END $$;

-- The models whose summaries depend on these subjects' results. An evaluation's output changes those of
-- the model above it, and a resume carries a model's checkpoints into the curves of its peers.
CREATE FUNCTION code.stale_models(subjects bytea[]) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    WITH changed (id) AS MATERIALIZED (
        SELECT unnest(subjects)
        UNION
        SELECT coalesce(result.subject, CASE parent.kind WHEN 'run' THEN parent.parent END, above)
        FROM (SELECT DISTINCT unnest(subjects)) stage (child) JOIN link USING (child)
        JOIN node parent ON parent.id = above LEFT JOIN result ON result.id = above
        WHERE depth = 1 AND (SELECT true FROM model WHERE id = child) IS NULL)
    SELECT unnest(code.peers(id)) FROM changed JOIN model USING (id)
    UNION SELECT id FROM changed JOIN model USING (id)
    UNION SELECT model FROM changed JOIN summary ON lender = id
    UNION SELECT model FROM summary
          WHERE lender IS NOT NULL AND lender <> model AND array_position(subjects, NULL) > 0
$$;

-- For when the stale summaries must not even stay on disk until they are made again.
CREATE FUNCTION code.drop_stale_summaries() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('expid.summary'), 0);
    WITH dropped AS (
        SELECT id, code.drop_summaries(id) FROM code.stale_models(ARRAY(SELECT subject FROM stale_summary)))
    INSERT INTO stale_summary SELECT id FROM dropped;
END $$;

-- Makes some stale summaries again. False if more may be left. A subject is noted once for each write,
-- so this takes many rows but few subjects.
CREATE FUNCTION code.refresh_summaries() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    most_rows constant integer := 2000;
    most_subjects constant integer := 50;
    subjects bytea[];
    taken_rows integer;
BEGIN
    IF NOT EXISTS (SELECT FROM stale_summary) THEN
        RETURN true;
    END IF;
    SET LOCAL synchronous_commit = off;
    PERFORM pg_advisory_xact_lock(hashtext('expid.summary'), 0);
    WITH chosen (places) AS (
        SELECT array_agg(ctid) FROM (SELECT ctid, subject FROM stale_summary LIMIT most_rows) head
        GROUP BY subject LIMIT most_subjects),
    taken AS (DELETE FROM stale_summary WHERE ctid = ANY (ARRAY(SELECT unnest(places) FROM chosen))
              RETURNING subject)
    SELECT coalesce(array_agg(DISTINCT subject), '{}'), count(*) INTO subjects, taken_rows FROM taken;
    PERFORM code.summarize(id) FROM code.stale_models(subjects);
    RETURN cardinality(subjects) < most_subjects AND taken_rows < most_rows;
END $$;

CALL code.plan_by_index('code.curve', 'code.list_curve', 'code.own_tips', 'code.borrowed_tips',
                        'code.add_summary', 'code.summarize', 'code.drop_stale_summaries',
                        'code.refresh_summaries');
