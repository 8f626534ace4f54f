-- Finding the stored models that are most like a given one, to explain a miss.
--
-- A model that differs in one field has either the same corpus or the same recipe, so those two groups
-- are searched whole. The indexer packs the first quarter of each sketch into blocks, by corpus, and the
-- server goes through a corpus's blocks in one pass (src/store/queries/nearest.c). The models past the
-- watermark are read one by one, so none is missed. All of it can be made again from the table `model`.

CREATE FUNCTION code.models_after(after bigint)
RETURNS TABLE (seq bigint, id bytea, corpus bytea, recipe bigint, sketch varbit) LANGUAGE sql STABLE AS $$
    SELECT seq, id, corpus, recipe, sketch
    FROM node, LATERAL (SELECT corpus, recipe, sketch FROM model WHERE id = node.id OFFSET 0) it
    WHERE seq > after AND kind = 'model'
$$;

-- Packs the next models. True once it has reached the horizon, which must be settled. A block has 160,
-- which fill a page.
CREATE FUNCTION code.pack_sketches(horizon bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    after bigint;
    upto bigint;
BEGIN
    IF (SELECT through FROM sketch_watermark) >= horizon THEN
        RETURN true;
    END IF;
    SET LOCAL synchronous_commit = off;
    SELECT through INTO after FROM sketch_watermark FOR UPDATE;
    upto := least(horizon, (SELECT min(seq) FROM node WHERE seq > after) + 10000);
    IF upto <= after THEN
        RETURN true;
    END IF;

    WITH
    new AS MATERIALIZED (
        SELECT seq, id, corpus, recipe, sketch FROM code.models_after(after) WHERE seq <= upto),
    listed AS (INSERT INTO model_recipe (recipe, id) SELECT recipe, id FROM new)
    INSERT INTO sketch_block AS old (corpus, number, quarters, ids)
    SELECT corpus, (coalesce(packed, 0) + place - 1) / 160,
           string_agg(substring(varbit_send(sketch) FROM 5 FOR 16), '' ORDER BY place), string_agg(id, '' ORDER BY place)
    FROM (SELECT corpus, array_agg(id ORDER BY seq), array_agg(sketch ORDER BY seq) FROM new GROUP BY corpus)
         each (corpus, ids, sketches)
    LEFT JOIN LATERAL (SELECT number * 160 + length(ids) / 32 FROM sketch_block WHERE corpus = each.corpus
                       ORDER BY number DESC LIMIT 1) so_far (packed) ON true,
         unnest(ids, sketches) WITH ORDINALITY one (id, sketch, place)
    GROUP BY 1, 2
    ON CONFLICT (corpus, number) DO UPDATE
    SET quarters = old.quarters || excluded.quarters, ids = old.ids || excluded.ids;

    UPDATE sketch_watermark SET through = upto;
    RETURN upto = horizon;
END $$;

-- For when stored sketches have changed. The first statement waits for an indexer that is at work.
CREATE FUNCTION code.forget_sketches() RETURNS void LANGUAGE sql AS $$
    UPDATE sketch_watermark SET through = 0;
    DELETE FROM sketch_block;
    DELETE FROM model_recipe;
$$;

-- A corpus's blocks in order; or one row with no `quarters`, if it has none.
CREATE FUNCTION code.sketch_blocks(its_corpus bytea) RETURNS TABLE (through bigint, quarters bytea)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT mark.through, block.quarters FROM sketch_watermark mark
    LEFT JOIN LATERAL (SELECT * FROM sketch_block WHERE corpus = its_corpus ORDER BY number) block ON true;
END $$;

-- Gives the preimages of the closest models and of the stages above them, up to 8 MiB. The distance
-- between two sketches estimates how many fields differ. `places` is an array of those in the corpus's
-- blocks that the server has chosen, when the watermark was at `through`. A sample of other models is
-- added, in case both groups are empty.
CREATE FUNCTION code.nearest(its_corpus bytea, its_recipe bigint, its_sketch varbit, through bigint, places text)
RETURNS TABLE (tip bytea, last_result bigint, preimage bytea) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH
    unpacked AS MATERIALIZED (
        SELECT id, corpus, recipe, bit_count(sketch # its_sketch) AS distance FROM code.models_after(through)
        WHERE corpus = its_corpus OR recipe = its_recipe),
    chosen (id) AS (
        SELECT substring(ids FROM place % 160 * 32 + 1 FOR 32)
        FROM (SELECT place / 160, array_agg(place) FROM unnest(places::integer[]) place GROUP BY 1) asked (which, list),
             LATERAL (SELECT ids FROM sketch_block WHERE corpus = its_corpus AND number = which OFFSET 0) block,
             unnest(list) place),
    of_corpus AS MATERIALIZED (
        SELECT id, bit_count(sketch # its_sketch) AS distance FROM chosen JOIN model USING (id)
        UNION ALL
        SELECT id, distance FROM unpacked WHERE corpus = its_corpus
        ORDER BY distance LIMIT 1000),
    closest AS (
        (SELECT * FROM of_corpus ORDER BY distance LIMIT 24)
        UNION
        (SELECT id, bit_count(sketch # its_sketch) AS distance FROM model_recipe r JOIN model USING (id)
         WHERE r.recipe = its_recipe ORDER BY distance LIMIT 24)
        UNION
        (SELECT id, distance FROM unpacked WHERE recipe = its_recipe ORDER BY distance LIMIT 24)
        UNION
        (SELECT id, bit_count(sketch # its_sketch) AS distance
         FROM (SELECT id, sketch FROM model LIMIT 5000) others ORDER BY distance LIMIT 24)
        ORDER BY distance, id LIMIT 24),
    candidate AS (
        TABLE closest
        UNION
        -- Taken in order, so that it can stop at the distance that gives enough. Most models have
        -- neither a result nor an equivalent, which three small indexes tell.
        (SELECT id, distance
         FROM (SELECT * FROM of_corpus ORDER BY distance OFFSET 0) near,
              LATERAL (SELECT seq FROM code.last_result_of(near.id)
                       WHERE (SELECT true FROM result WHERE subject = near.id LIMIT 1)
                          OR (SELECT true FROM reuse_key WHERE node = near.id)
                          OR (SELECT true FROM lender WHERE key = near.id LIMIT 1) OFFSET 0) latest
         WHERE seq IS NOT NULL
         ORDER BY distance, seq DESC LIMIT 8)),
    part AS (
        SELECT candidate.id, distance, preimage,
               sum(length(preimage)) OVER (ORDER BY distance, candidate.id)
               - sum(length(preimage)) OVER (PARTITION BY candidate.id) AS bytes_before
        FROM candidate, code.chain(candidate.id) stage,
             LATERAL (SELECT preimage FROM node WHERE id = stage.id OFFSET 0) stored)
    SELECT id, seq, preimage FROM part, code.last_result_of(id)
    WHERE bytes_before < 8 << 20 ORDER BY distance, id;
END $$;

CALL code.plan_by_index('code.pack_sketches', 'code.sketch_blocks', 'code.nearest');
ALTER FUNCTION code.sketch_blocks SET enable_bitmapscan = off;
