-- Reuse keys: which nodes may stand in for one another. The server works them out (src/reuse/keys/).
--
-- Whatever decides who may write goes by the key and not by the node: the lock on a subject, its
-- state_version, and the rule that a run has one open claim. Otherwise two equivalent launches would
-- both train. The key of a stored node changes only while writers are locked out, and in the
-- transaction that raises key_state.revision. A registration or a claim names the revision that it
-- was worked out under, and is refused as stale under any other.

CREATE FUNCTION code.key_of(subject bytea) RETURNS TABLE (key bytea) LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT key FROM reuse_key WHERE node = subject), subject)
$$;

-- The node, if there is one, whose own ID is the key.
CREATE FUNCTION code.namesake(its_key bytea) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT id FROM node WHERE id = its_key AND (SELECT true FROM reuse_key WHERE node = its_key) IS NULL
$$;

-- All the stored nodes that have a key.
CREATE FUNCTION code.members(its_key bytea) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT node FROM reuse_key WHERE key = its_key UNION ALL SELECT * FROM code.namesake(its_key)
$$;

-- Those of them that may have results or claims.
CREATE FUNCTION code.lenders(its_key bytea) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT node FROM lender WHERE key = its_key UNION ALL SELECT * FROM code.namesake(its_key)
$$;

-- The subjects whose results and claims count for this one.
CREATE FUNCTION code.peers(subject bytea) RETURNS bytea[] LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    its_key bytea := (SELECT key FROM reuse_key WHERE node = subject);
BEGIN
    IF its_key IS NULL THEN
        RETURN subject || ARRAY(SELECT node FROM lender WHERE key = subject);
    END IF;
    RETURN ARRAY(SELECT id FROM code.lenders(its_key));
END $$;

CREATE VIEW code.adoption AS SELECT from_model, to_model FROM equivalence WHERE adopts AND undone IS NULL;

-- The models whose withheld results serve a key, each with the model that has adopted them.
CREATE FUNCTION code.adoptions(its_key bytea) RETURNS SETOF code.adoption LANGUAGE sql STABLE AS $$
    SELECT adoption.* FROM code.adoption, code.key_of(to_model) WHERE key = its_key
$$;

-- The ID of the same run of another model.
CREATE FUNCTION code.moved_run(run node, to_model bytea) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(replace(convert_from(run.preimage, 'UTF8'), code.hex(run.parent),
                                     code.hex(to_model)), 'UTF8'))
$$;

-- A node and the stored nodes that are equivalent to it. Runs are, if their models are and their
-- budgets are equal.
CREATE FUNCTION code.equivalents(which bytea) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    SELECT other FROM node n, code.key_of(CASE n.kind WHEN 'run' THEN n.parent ELSE n.id END),
         code.members(key) member,
         LATERAL (SELECT CASE n.kind WHEN 'run' THEN code.moved_run(n, member.id) ELSE member.id END) it (other)
    WHERE n.id = which AND (SELECT true FROM node WHERE id = other)
$$;

-- For each stored node, its key and then its trail, as src/reuse/keys/key.h takes a parent's.
CREATE FUNCTION code.parent_keys(parents jsonb) RETURNS TABLE (parent text, known bytea)
LANGUAGE sql STABLE AS $$
    SELECT hex, CASE n.kind WHEN 'run' THEN code.moved_run(n, key) ELSE key END || trail
    FROM jsonb_object_keys(parents) hex, LATERAL (SELECT * FROM node WHERE id = decode(hex, 'hex')) n,
         LATERAL (SELECT key, trail FROM reuse_key
                  WHERE node = CASE n.kind WHEN 'run' THEN n.parent ELSE n.id END OFFSET 0) keyed
$$;

-- A node and the stages above it. Each has a line with its preimage, and one with its `taken`.
CREATE FUNCTION code.chain_text(tip bytea) RETURNS TABLE (chain bytea) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE up AS (
        SELECT parent, preimage, taken FROM node WHERE id = tip
        UNION ALL
        SELECT above.* FROM up,
               LATERAL (SELECT parent, preimage, taken FROM node WHERE id = up.parent OFFSET 0) above)
    SELECT string_agg(preimage || convert_to(E'\n' || coalesce(taken, '{}') || E'\n', 'UTF8'), '') FROM up
$$;

-- To be called once a subject has gained a claim or a result. `reported` is the set of inputs that
-- came with it, which is empty bytes for no inputs, and NULL if none were reported.
CREATE FUNCTION code.note_lender(subject bytea, reported bytea DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    it reuse_key;
BEGIN
    SELECT * INTO it FROM reuse_key WHERE node = subject;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    -- ON CONFLICT alone would wait for a declaration that is changing the row.
    INSERT INTO lender (node, key) SELECT subject, it.key
    WHERE NOT EXISTS (SELECT FROM lender WHERE node = subject);
    PERFORM code.note_reads(it.code, reported) WHERE reported IS NOT NULL;
END $$;

CREATE FUNCTION code.note_reads(its_code bytea, reported bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO code_read (code, name)
    SELECT its_code, given.name
    FROM (SELECT '' UNION SELECT jsonb_object_keys(digests::jsonb) FROM input_set WHERE id = reported) given (name)
    WHERE ltrim(its_code, '\x00') <> ''
      AND (SELECT true FROM code_read WHERE code = its_code AND md5(name) = md5(given.name)) IS NULL;
END $$;

CALL code.plan_by_index('code.parent_keys', 'code.note_lender', 'code.note_reads');
