-- Which fields some nodes have, and which of those they differ in.
--
-- A block has thousands of postings for a field such as a seed, and reading them all would take seconds
-- at a million nodes. So the indexer condenses each block's postings into one row of block_field for
-- each field. Those rows decide for every field that is constant within a block. Postings are read only
-- for the others, and only until two values have been found.

-- Some of the nodes of a block.
CREATE TYPE code.part AS (block bigint, bits bit(4096));

-- A posting's bitmap, as wide as a block.
CREATE FUNCTION code.spread(it posting) RETURNS bit(4096) LANGUAGE sql IMMUTABLE AS $$
    SELECT it.bits::bit(4096) >> it.first
$$;

CREATE FUNCTION code.first_bits(amount integer) RETURNS bit(4096) LANGUAGE sql IMMUTABLE AS $$
    SELECT (~B'0'::bit(4096)) << (4096 - amount)
$$;

CREATE FUNCTION code.term_hash(term bytea) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended(encode(term, 'hex'), 0)
$$;

-- Condenses a block's postings. A field is constant if each of its terms has the same bitmap; an
-- array has several terms. Of the facts about a node, only its profile and author count as fields.
CREATE FUNCTION code.list_fields(which bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    size integer;
BEGIN
    SET LOCAL synchronous_commit = off;
    PERFORM pg_advisory_xact_lock(hashtext('expid.block'), hashint8(which));
    UPDATE block SET fields_listed = indexed WHERE id = which AND fields_listed < indexed
    RETURNING width_bucket(indexed, seqs) INTO size;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM block_field WHERE block = which;
    INSERT INTO block_field (block, name, holders, value_hash)
    SELECT which, name, nullif(bit_or(marks), code.first_bits(size)),
           CASE WHEN bit_or(marks) = bit_and(marks) THEN bit_xor(code.term_hash(term)) END
    FROM (SELECT term, substring(term FOR position('\x00' IN term) - 1), code.spread(posting)
          FROM posting WHERE block = which OFFSET 0) filed (term, name, marks)
    WHERE substring(term FROM length(name) + 2 FOR 1) IN ('j', 'n', 't')
      AND (substring(name FOR 1) <> 'n' OR name IN ('nprofile', 'nauthor'))
    GROUP BY name;
END $$;

-- The hash of a field's value in a part whose nodes all have the field, or NULL if they differ in it.
CREATE FUNCTION code.common_value(it code.part, field bytea) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    filed record;
    hash bigint := 0;
BEGIN
    FOR filed IN
        SELECT term, code.spread(posting) & it.bits AS marks FROM posting
        WHERE block = it.block AND term > field || '\x00'::bytea AND term < field || '\x01'::bytea
          AND substring(term FROM length(field) + 2 FOR 1) <> 'r'
          AND bit_count(code.spread(posting) & it.bits) > 0
    LOOP
        IF filed.marks <> it.bits THEN
            RETURN NULL;
        END IF;
        hash := hash # code.term_hash(filed.term);
    END LOOP;
    RETURN hash;
END $$;

-- The fields that the nodes have, the most widely held first. Unless `compares`, `varies` may be wrong.
CREATE FUNCTION code.fields_of(parts code.part[], compares boolean)
RETURNS TABLE (subject text, name text, varies boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
    total bigint := (SELECT sum(bit_count(bits)) FROM unnest(parts));
    field record;
    place integer;
    hash bigint;
BEGIN
    FOR field IN
        SELECT it.name, sum(held) AS held, min(value_hash) AS hash, max(value_hash) AS other,
               array_agg(nth::integer) FILTER (WHERE value_hash IS NULL) AS mixed
        FROM (SELECT *, bit_count(bits) AS size FROM unnest(parts) WITH ORDINALITY part (block, bits, nth)
              OFFSET 0) part,
             LATERAL (SELECT block_field.name, value_hash, coalesce(bit_count(holders & bits), size) AS held
                      FROM block_field WHERE block = part.block OFFSET 0) it
        WHERE held > 0 GROUP BY it.name ORDER BY 2 DESC, 1
    LOOP
        varies := field.held < total OR (field.hash <> field.other) IS TRUE;
        FOREACH place IN ARRAY coalesce(field.mixed, '{}') LOOP
            EXIT WHEN varies OR NOT compares OR total = 1;
            hash := code.common_value(parts[place], field.name);
            field.hash := coalesce(field.hash, hash);
            varies := (hash = field.hash) IS NOT TRUE;
        END LOOP;
        subject := chr(get_byte(field.name, 0));
        name := convert_from(substring(field.name FROM 2), 'UTF8');
        RETURN NEXT;
    END LOOP;
END $$;

CALL code.plan_by_index('code.list_fields', 'code.common_value', 'code.fields_of');
ALTER FUNCTION code.common_value SET enable_bitmapscan = off;
