-- Declaring and undoing equivalences. src/store/queries/rekey.c has the order of the steps.
--
-- Undoing must take with it whatever was made from a result that was only borrowed. Otherwise a run
-- that was resumed from the other code's checkpoint would go on serving as this code's own. Such
-- results are marked by an invalidation, whose `node` is the ID of the equivalence.

CREATE VIEW code.equivalence_shown AS
SELECT seq, old.chain AS from_chain, new.chain AS to_chain, id, from_model AS "from", to_model AS "to",
       CASE WHEN from_profile IS NOT NULL
            THEN json_build_object('from', from_profile, 'to', to_profile) END AS profiles,
       coalesce(terms -> 'any_value', '[]')::json AS any_value,
       (SELECT count(*) FROM jsonb_object_keys(terms -> 'files')) AS files,
       coalesce(terms -> 'inputs', '[]')::json AS inputs, reason, author, created, undone, withdrawn
FROM equivalence, code.chain_text(from_model) old, code.chain_text(to_model) new;

-- The first row has only the revision.
CREATE FUNCTION code.equivalences_in_force()
RETURNS TABLE (seq bigint, revision bigint, id bytea, author text, reason text, terms text, adopts boolean,
               from_profile text, to_profile text, from_chain bytea, to_chain bytea)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT 0 AS seq, revision, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM key_state
    UNION ALL
    SELECT seq, NULL, id, author, reason, terms::text, adopts, from_profile, to_profile, old.chain, new.chain
    FROM equivalence, code.chain_text(from_model) old, code.chain_text(to_model) new WHERE undone IS NULL
    ORDER BY seq
$$;

-- Rekeying.

-- Opens the cursor `rekeyed` on the nodes in a range of seqs whose keys may change, parents first:
-- the models of a corpus, or of all if it is NULL, and whatever has a parent that may have a key.
-- The `known` ones, whose keys the server has already, come without their chains.
-- The table reuse_key may be empty when this is planned, and grows while the cursor is read.
CREATE FUNCTION code.open_rekeyed(its_corpus bytea, after bigint, upto bigint, known bytea) RETURNS refcursor
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan SET cursor_tuple_fraction = 1
SET enable_seqscan = off AS $$
DECLARE
    rekeyed refcursor := 'rekeyed';
BEGIN
    OPEN rekeyed NO SCROLL FOR
    SELECT n.id, is_known, CASE WHEN NOT is_known THEN (SELECT chain FROM code.chain_text(n.id)) END AS chain,
           has_keyed_parent, old.key, old.code, old.trail
    FROM (SELECT *, id IN (SELECT id FROM code.split_ids(known)) AS is_known FROM (
              SELECT seq, id, kind, EXISTS (
                  SELECT FROM link JOIN node above ON above.id = link.above
                  WHERE child = n.id AND depth = 1 AND above.kind <> 'checkpoint' OFFSET 0) AS has_keyed_parent
              FROM node n WHERE seq > after AND seq <= upto
                            AND kind NOT IN ('corpus', 'preprocessed', 'encoded', 'run', 'checkpoint')
              OFFSET 0) candidate
          WHERE has_keyed_parent OR kind = 'model' AND (its_corpus IS NULL OR (
              SELECT corpus = its_corpus FROM model WHERE model.id = candidate.id))
          ORDER BY seq OFFSET 0) n
    LEFT JOIN LATERAL (SELECT * FROM reuse_key WHERE node = n.id OFFSET 0) old ON true;
    RETURN rekeyed;
END $$;

-- What a result says about the names that its code reads, as note_lender takes it.
CREATE FUNCTION code.reported(it result) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN NOT it.pending THEN coalesce(
        it.input_set, (SELECT ''::bytea FROM claim WHERE id = it.claim AND reports_inputs)) END
$$;

-- Brings the table lender up to date for some subjects.
CREATE FUNCTION code.sync_lenders(subjects bytea[]) RETURNS void LANGUAGE sql AS $$
    INSERT INTO lender (node, key)
    SELECT node, key FROM (SELECT DISTINCT unnest(subjects)) given (node) JOIN reuse_key USING (node)
    WHERE (SELECT true FROM result WHERE subject = given.node LIMIT 1)
       OR (SELECT true FROM claim WHERE subject = given.node LIMIT 1)
    ON CONFLICT (node) DO UPDATE SET key = excluded.key WHERE lender.key <> excluded.key
$$;

-- What the given subjects' results say about the names that their code reads.
CREATE FUNCTION code.reads_of(subjects bytea[]) RETURNS TABLE (its_code bytea, reported bytea)
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT reuse_key.code, code.reported(result)
    FROM unnest(subjects) given (node) JOIN reuse_key USING (node) JOIN result ON subject = given.node
    WHERE code.reported(result) IS NOT NULL
$$;

-- Stores keys that have changed, under the revision that the transaction is making.
CREATE FUNCTION code.store_keys(requests integer[], nodes bytea[], keys bytea[], codes bytea[], trails bytea[])
RETURNS TABLE (request integer) LANGUAGE plpgsql AS $$
DECLARE
    current bigint := (SELECT revision FROM key_state);
    unread bytea[] := ARRAY(SELECT node FROM unnest(nodes, codes) given (node, new_code)
                            WHERE new_code IS DISTINCT FROM (SELECT code FROM reuse_key WHERE node = given.node));
BEGIN
    INSERT INTO reuse_key AS old (revision, node, key, former, code, trail)
    SELECT current, node, key, node, its_code, trail
    FROM unnest(nodes, keys, codes, trails) given (node, key, its_code, trail)
    ON CONFLICT (node) DO UPDATE
    SET (revision, key, code, trail) = (current, excluded.key, excluded.code, excluded.trail),
        former = CASE WHEN old.revision = current THEN coalesce(old.former, old.key) ELSE old.key END;
    PERFORM code.sync_lenders(nodes);
    PERFORM code.note_reads(its_code, reported) FROM code.reads_of(unread);
END $$;

-- Takes in the claims and results that have come since `after`, which the rekeying may not have seen.
CREATE FUNCTION code.catch_up_lenders(after bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    subjects bytea[] := ARRAY(
        SELECT subject FROM claim WHERE seq > after
        UNION SELECT (SELECT subject FROM result WHERE id = n.id) FROM node n
              WHERE seq > after AND kind = 'checkpoint'
        UNION SELECT coalesce((SELECT subject FROM result WHERE id = event.node), node) FROM event
              WHERE seq > after AND action IN ('output.recorded', 'result.corrected'));
BEGIN
    PERFORM code.sync_lenders(subjects);
    PERFORM code.note_reads(its_code, reported) FROM code.reads_of(subjects);
END $$;

-- A subject's key now, and before the revision that the transaction is making.
CREATE FUNCTION code.keys_of(subject bytea) RETURNS TABLE (key bytea, former bytea) LANGUAGE sql STABLE AS $$
    SELECT coalesce(key, subject),
           coalesce(CASE WHEN revision = (SELECT revision FROM key_state) THEN former END, key, subject)
    FROM (SELECT) one LEFT JOIN LATERAL (SELECT * FROM reuse_key WHERE node = subject OFFSET 0) it ON true
$$;

-- Declaring.

-- The equivalence in force that says just the same, if there is one.
CREATE FUNCTION code.twin_equivalence(old_model bytea, new_model bytea, old_profile text, new_profile text,
                                      its_terms jsonb)
RETURNS SETOF code.equivalence_shown LANGUAGE sql STABLE AS $$
    SELECT * FROM code.equivalence_shown WHERE id IN (
        SELECT id FROM equivalence
        WHERE undone IS NULL AND (from_model, to_model, from_profile, to_profile, terms) IS NOT DISTINCT FROM
                                 (old_model, new_model, old_profile, new_profile, its_terms))
$$;

-- The open claims that have come to be on one run with another. Rank 1 is the one to keep.
CREATE VIEW code.joined_claim AS
SELECT * FROM (
    SELECT seq, id, node, holder, expires > code.claim_time() AS is_live, count(*) OVER run AS rivals,
           count(*) FILTER (WHERE expires > code.claim_time()) OVER run AS live_rivals,
           row_number() OVER (run ORDER BY expires > code.claim_time() DESC, seq) AS rank,
           min(former_key) OVER run <> max(former_key) OVER run AS is_new
    FROM claim, code.keys_of(subject), code.hex(former) former_key WHERE ended IS NULL
    WINDOW run AS (PARTITION BY key, unit, amount)) open
WHERE rivals > 1 AND is_new;

-- What the new keys have joined. `count` is of the models, and the groups are the oldest.
CREATE FUNCTION code.joined() RETURNS TABLE (joined json) LANGUAGE sql STABLE SET jit = off AS $$
    WITH
    moved AS (SELECT DISTINCT key FROM reuse_key WHERE revision = (SELECT revision FROM key_state)),
    member AS (
        SELECT node, key, CASE WHEN revision = (SELECT revision FROM key_state) THEN former ELSE key END AS was
        FROM reuse_key JOIN moved USING (key)
        UNION ALL
        SELECT id, key, key FROM moved, code.namesake(key)),
    grouped AS MATERIALIZED (
        SELECT count(*) AS size, min(seq) AS first, (array_agg(code.hex(id) ORDER BY seq))[:20] AS models
        FROM member JOIN node ON id = member.node WHERE kind = 'model'
        GROUP BY key HAVING min(code.hex(was)) <> max(code.hex(was)))
    SELECT json_build_object(
        'count', (SELECT coalesce(sum(size), 0) FROM grouped),
        'groups', (SELECT coalesce(json_agg(models), '[]')
                   FROM (SELECT models FROM grouped ORDER BY first LIMIT 100) oldest))
$$;

CREATE FUNCTION code.claims_in_the_way() RETURNS TABLE (claims json) LANGUAGE sql STABLE SET jit = off AS $$
    SELECT coalesce(json_agg(json_build_object('id', code.hex(id), 'node', code.hex(node), 'holder', holder)), '[]')
    FROM (SELECT * FROM code.joined_claim WHERE is_live AND live_rivals > 1 ORDER BY seq LIMIT 100) first
$$;

-- A server that knows no keys would let an equivalent launch train beside another. So none may be
-- running, and none may start later. Gives the refusal, or NULL.
CREATE FUNCTION code.require_keys() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    first_with_keys CONSTANT bigint := 22;
BEGIN
    IF code.has_server_before(first_with_keys) THEN
        RETURN code.refusal('conflict', '', 'a server that knows no equivalences is still running; '
                                            'finish the upgrade first');
    ELSIF (SELECT oldest_version FROM compatibility) < first_with_keys THEN
        CALL retire_versions_before(first_with_keys);
    END IF;
    RETURN NULL;
END $$;

-- Leaves each run one open claim. An expired one could otherwise be revived as a second writer.
CREATE FUNCTION code.end_joined_claims(who text) RETURNS void LANGUAGE sql SET jit = off AS $$
    SELECT code.end_as_taken_over(id, 'the holder of an equivalent run', who) FROM code.joined_claim WHERE rank > 1
$$;

-- The last step of declaring, with writers locked out. The caller rolls back if there is a refusal.
CREATE FUNCTION code.finish_declaring(which bytea, OUT refusal text, OUT shown code.equivalence_shown)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    it equivalence;
BEGIN
    SELECT code.refusal('conflict', '', format(
        'it would join runs that are in progress, such as %s, held by %s; wait for them, or end one of each pair',
        code.short(node), holder))
    INTO refusal FROM code.joined_claim WHERE is_live AND live_rivals > 1 ORDER BY seq LIMIT 1;
    refusal := coalesce(refusal, code.require_keys());
    IF refusal IS NULL THEN
        -- It comes after all that was written while it was being prepared.
        UPDATE equivalence SET seq = nextval('happening'), created = clock_timestamp() WHERE id = which
        RETURNING * INTO it;
        PERFORM code.end_joined_claims(it.author);
        PERFORM code.add_event(it.author, 'equivalence.made', it.to_model, jsonb_build_object(
            'equivalence', code.hex(which), 'reason', it.reason, 'from', code.hex(it.from_model),
            'from_profile', it.from_profile, 'to_profile', it.to_profile));
        SELECT * INTO shown FROM code.equivalence_shown WHERE id = which;
    END IF;
END $$;

-- Undoing.

-- Whether a claim or a result of `its_subject` was resumed from what is no longer its own.
CREATE FUNCTION code.is_stranded(its_subject bytea, origin bytea) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT ours.key <> theirs.key AND source.subject NOT IN (SELECT from_model FROM code.adoptions(ours.key))
    FROM result source, code.key_of(its_subject) ours, code.key_of(source.subject) theirs
    WHERE source.id = is_stranded.origin AND source.subject <> its_subject
$$;

-- The nodes that name a model, a run or another stage as their parent, which has been parted from a
-- lender. They may have read the lender's results between `since` and `until`, when the parent got a
-- result of its own.
CREATE FUNCTION code.orphans(declared timestamptz)
RETURNS TABLE (id bytea, since timestamptz, until timestamptz) LANGUAGE sql STABLE AS $$
    WITH
    parent AS MATERIALIZED (
        SELECT child, above, subject, key, former
        FROM link JOIN node n ON n.id = above,
             LATERAL (SELECT CASE kind WHEN 'run' THEN n.parent ELSE above END) it (subject), code.keys_of(subject)
        WHERE depth = 1 AND kind NOT IN ('corpus', 'preprocessed', 'encoded', 'checkpoint')),
    lent AS MATERIALIZED (
        SELECT key, former, first
        FROM (SELECT subject, min(created) AS first FROM result WHERE EXISTS (TABLE parent) GROUP BY subject) each,
             code.keys_of(subject))
    SELECT child, greatest(declared, min(first)),
           (SELECT coalesce(min(created), 'infinity') FROM result
            WHERE subject = parent.subject AND above IN (subject, node) AND outcome IS NOT NULL)
    FROM parent JOIN lent USING (former) WHERE lent.key <> parent.key GROUP BY child, above, subject
$$;

-- The claims and results that rested on an equivalence directly.
CREATE FUNCTION code.resting_on(it equivalence) RETURNS TABLE (id bytea) LANGUAGE sql STABLE AS $$
    WITH misled AS (SELECT id FROM claim WHERE rests_on ? code.hex(it.id))
    TABLE misled
    UNION SELECT id FROM result WHERE claim IN (TABLE misled)
    UNION SELECT r.id FROM result r JOIN result source ON source.id = r.origin
          WHERE source.subject <> r.subject AND code.is_stranded(r.subject, r.origin)
    UNION SELECT id FROM claim WHERE ended IS NULL AND code.is_stranded(subject, origin)
    UNION SELECT below.id FROM code.orphans(it.created) orphan, code.touched(orphan.id) below
          LEFT JOIN result r ON r.id = below.id LEFT JOIN claim c ON c.id = coalesce(r.claim, below.id)
          WHERE coalesce(r.created, now()) > since AND coalesce(c.created, r.created) < until
$$;

-- The last step of undoing, with writers locked out.
CREATE FUNCTION code.withdraw(which bytea, who text) RETURNS SETOF code.equivalence_shown
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    it equivalence := (SELECT e FROM equivalence e WHERE id = which);
    why text := format('it rested on the equivalence %s, which has been undone', left(code.hex(which), 12));
    direct bytea[] := ARRAY(SELECT * FROM code.resting_on(it));
    ids bytea[] := ARRAY(SELECT unnest(direct)
                         UNION SELECT below.id FROM unnest(direct) root, code.touched(root) below);
    tally json;
    mark bigint;
BEGIN
    WITH hit AS (
        SELECT node, subject, CASE WHEN node = subject THEN 'output' ELSE 'checkpoint' END AS kind
        FROM result WHERE id = ANY (ids) AND invalidations = '{}'
        UNION ALL SELECT node, subject, 'claim' FROM claim WHERE id = ANY (ids) AND ended IS NULL)
    SELECT code.count_kinds(array_agg(kind)) INTO tally FROM (
        SELECT kind FROM hit
        UNION ALL SELECT 'run' FROM hit WHERE node <> subject GROUP BY node
        UNION ALL SELECT 'model' FROM hit WHERE node <> subject GROUP BY subject) counted;

    INSERT INTO invalidation (id, node, reason, counts, author)
    SELECT sha256(uuid_send(gen_random_uuid())), which, why, tally, who
    WHERE EXISTS (SELECT FROM result WHERE id = ANY (ids))
    RETURNING seq INTO mark;
    UPDATE result SET invalidations = invalidations || mark WHERE id = ANY (ids);
    UPDATE claim SET ended = clock_timestamp(), outcome = 'invalidated', detail = why
    WHERE id = ANY (ids) AND ended IS NULL;
    UPDATE equivalence SET withdrawn = tally WHERE id = which;
    PERFORM code.add_event(who, 'equivalence.undone', it.to_model,
                           jsonb_build_object('equivalence', code.hex(which), 'counts', tally));
    RETURN QUERY SELECT * FROM code.equivalence_shown WHERE id = which;
END $$;

CREATE FUNCTION code.list_equivalents(which bytea, after bigint, most bigint)
RETURNS SETOF code.node_shown LANGUAGE plpgsql STABLE AS $$
DECLARE
    seqs bigint[] := ARRAY(SELECT seq FROM code.equivalents(which) JOIN node USING (id)
                           WHERE id <> which AND seq > after ORDER BY seq LIMIT most);
BEGIN
    RETURN QUERY SELECT * FROM code.node_page(seqs);
END $$;

CALL code.plan_by_index('code.store_keys', 'code.catch_up_lenders', 'code.list_equivalents');
