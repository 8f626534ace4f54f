-- The search index.
--
-- Nodes are grouped in blocks of up to 4096, each of one kind and in the order of seq. A posting is
-- a bitmap of the nodes in one block that have one term (src/store/search/terms.h). So a search
-- costs a few probes for each block, however common a value is, and a value that many nodes share
-- takes one bit for each.
--
-- The index must never answer from less than all the nodes. They are put into blocks only up to a
-- settled seq, the horizon, since a node that committed late would otherwise be skipped for ever.
-- And a block records how far its postings go and under which profiles' defaults they were made, so
-- that a search can tell that it must index the block first. All of it can be made again from the
-- nodes, so no commit here waits for the disk.
--
-- Here and in searches, width_bucket(x, sorted) is a binary search: it gives how many are at or
-- below x.

-- How far the index must reach to cover every node. Call it in a transaction of its own.
CREATE FUNCTION code.search_horizon(OUT horizon bigint, OUT is_in_blocks boolean) LANGUAGE sql AS $$
    SELECT * FROM code.horizon_after((SELECT through FROM index_watermark))
$$;

-- Puts the next nodes into blocks. True once it has reached the horizon.
CREATE FUNCTION code.assign_blocks(horizon bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    after bigint;
    upto bigint;
BEGIN
    SET LOCAL synchronous_commit = off;
    SELECT through INTO after FROM index_watermark FOR UPDATE;
    upto := least(horizon, (SELECT min(seq) FROM node WHERE seq > after) + 50000);
    IF upto <= after THEN
        RETURN true;
    END IF;

    -- The new nodes of each kind first fill up its newest block. For that block `start` is below 1,
    -- and a slice ignores the positions outside its array.
    INSERT INTO block AS old (id, last, earliest, latest, size, kind, seqs)
    SELECT CASE WHEN start < 1 THEN newest.id ELSE part[1] END, part[cardinality(part)], earliest, latest,
           cardinality(part), kind, part
    FROM (SELECT kind, array_agg(seq ORDER BY seq), min(created), max(created) FROM node
          WHERE seq > after AND seq <= upto GROUP BY kind) new (kind, seqs, earliest, latest)
    LEFT JOIN LATERAL (SELECT id, size FROM block WHERE kind = new.kind ORDER BY id DESC LIMIT 1) newest
         ON size < 4096,
         generate_series(1 - coalesce(size, 0), cardinality(seqs), 4096) start,
         LATERAL (SELECT seqs[start : start + 4095]) cut (part)
    ON CONFLICT (id) DO UPDATE
    SET last = excluded.last, size = old.size + excluded.size, seqs = old.seqs || excluded.seqs,
        earliest = least(old.earliest, excluded.earliest), latest = greatest(old.latest, excluded.latest);

    UPDATE index_watermark SET through = upto;
    RETURN upto = horizon;
END $$;

-- Whether a block's postings are complete and current. `defaults_hashes` has the hash of each
-- profile's defaults as they are now.
CREATE FUNCTION code.is_indexed(it block, horizon bigint, defaults_hashes jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT it.indexed >= least(it.last, horizon) AND defaults_hashes @> it.defaults
$$;

-- Locks a block that needs indexing and that nobody else has locked. Runs and checkpoints come
-- last, and newer blocks first, since those are searched for most.
CREATE FUNCTION code.pick_block(horizon bigint, defaults_hashes jsonb) RETURNS bigint
LANGUAGE sql AS $$
    SELECT id FROM (SELECT id FROM block
                    WHERE id <= horizon AND NOT code.is_indexed(block, horizon, defaults_hashes)
                    ORDER BY kind IN ('run', 'checkpoint'), id DESC OFFSET 0) waiting
    WHERE pg_try_advisory_xact_lock(hashtext('expid.block'), hashint8(id)) LIMIT 1
$$;

-- Locks a block, and gives the next of its nodes to index, each with its `place` in the block, and
-- then all that they were made from. `others` are the IDs of a node's extra parents. A long
-- preimage is left out, for the server to fetch by itself. A block whose defaults have changed
-- starts again.
CREATE FUNCTION code.begin_indexing(which bigint, horizon bigint, defaults_hashes jsonb, most bigint)
RETURNS TABLE (place integer, seq bigint, id bytea, kind text, author text, parent bytea,
               others bytea, preimage bytea) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    done integer;
    batch bigint[];
    upto bigint;
BEGIN
    SET LOCAL synchronous_commit = off;
    PERFORM pg_advisory_xact_lock(hashtext('expid.block'), hashint8(which));
    UPDATE block SET indexed = 0, defaults = '{}' WHERE id = which AND NOT defaults_hashes @> defaults;
    IF FOUND THEN
        DELETE FROM posting WHERE block = which;
    END IF;
    SELECT width_bucket(indexed, seqs), seqs[:width_bucket(horizon, seqs)] INTO done, batch
    FROM block WHERE id = which;
    batch := batch[done + 1 : done + most];

    RETURN QUERY
    WITH RECURSIVE up (id) AS (
        SELECT id FROM unnest(batch) seq JOIN node USING (seq)
        UNION
        SELECT above FROM up, LATERAL (
            SELECT parent FROM node WHERE id = up.id AND parent IS NOT NULL
            UNION ALL
            SELECT above FROM link WHERE child = up.id AND depth = 1) parents (above))
    SELECT CASE WHEN batch[width_bucket(seq, batch)] = seq THEN done + width_bucket(seq, batch) - 1 END,
           seq, id, kind, author, parent,
           (SELECT string_agg(above, '') FROM link WHERE child = up.id AND depth = 1),
           CASE WHEN length(preimage) <= 4096 THEN preimage END
    FROM up JOIN node USING (id) ORDER BY 1;

    -- The horizon may lie between two of the block's nodes, or a damaged registry may have lost them.
    IF NOT FOUND THEN
        upto := coalesce(batch[cardinality(batch)], horizon);
        UPDATE block SET indexed = least(last, upto) WHERE id = which AND indexed < least(last, upto);
    END IF;
END $$;

-- Stores the postings of the nodes that begin_indexing gave, as far as the seq `upto`.
CREATE FUNCTION code.end_indexing(which bigint, upto bigint, defaults_hashes jsonb,
                                  terms bytea[], firsts bigint[], bitmaps varbit[])
RETURNS void LANGUAGE sql AS $$
    INSERT INTO posting AS old (block, term, first, bits)
    SELECT which, * FROM unnest(terms, firsts, bitmaps) ORDER BY 2 -- to keep a range of terms together
    ON CONFLICT (block, term) DO UPDATE
    SET bits = substring(old.bits::bit(4096) FOR excluded.first - old.first) || excluded.bits;
    UPDATE block SET indexed = upto, defaults = defaults || defaults_hashes WHERE id = which;
$$;

CALL code.plan_by_index('code.assign_blocks', 'code.begin_indexing');
