-- Finding the stored models that are most like a given one, to explain a miss.

-- Gives the preimages of the closest models and of the stages above them, up to 8 MiB. The distance
-- between two sketches estimates how many fields differ. A model that differs in one field has
-- either the same corpus or the same recipe, so those two groups are searched whole. A sample of
-- other models is added, in case both are empty.
CREATE FUNCTION code.nearest(its_corpus bytea, its_recipe bigint, its_sketch varbit)
RETURNS TABLE (tip bytea, last_result bigint, preimage bytea) LANGUAGE sql STABLE SET jit = off AS $$
    WITH of_corpus AS MATERIALIZED (
        SELECT id, bit_count(sketch # its_sketch) AS distance FROM model
        WHERE corpus = its_corpus ORDER BY distance LIMIT 1000),
    closest AS (
        (SELECT * FROM of_corpus ORDER BY distance LIMIT 24)
        UNION
        (SELECT id, bit_count(sketch # its_sketch) AS distance FROM model
         WHERE recipe = its_recipe ORDER BY distance LIMIT 24)
        UNION
        (SELECT id, bit_count(sketch # its_sketch) AS distance
         FROM (SELECT id, sketch FROM model LIMIT 5000) others ORDER BY distance LIMIT 24)
        ORDER BY distance, id LIMIT 24),
    candidate AS (
        TABLE closest
        UNION
        (SELECT id, distance FROM of_corpus, code.last_result_of(id) WHERE seq IS NOT NULL
         ORDER BY distance, seq DESC LIMIT 8)),
    part AS (
        SELECT candidate.id, distance, preimage,
               sum(length(preimage)) OVER (ORDER BY distance, candidate.id)
               - sum(length(preimage)) OVER (PARTITION BY candidate.id) AS bytes_before
        FROM candidate, code.chain(candidate.id) stage,
             LATERAL (SELECT preimage FROM node WHERE id = stage.id OFFSET 0) stored)
    SELECT id, seq, preimage FROM part, code.last_result_of(id)
    WHERE bytes_before < 8 << 20 ORDER BY distance, id
$$;
