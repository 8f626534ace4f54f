-- What a verdict needs to know about a subject, which is a model or a stage.

-- A number that changes when a subject gains a result, when one's inputs are reported, or when a claim
-- on it is taken, ends or expires. Taking a claim compares it, and waiting launchers watch it. It covers
-- the peers. A subject's results are numbered under its lock, so a new one has the highest seq.
CREATE FUNCTION code.state_version(of_subject bytea) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT coalesce(bit_xor(hash_record_extended(ROW(newest, unreported, open_seqs, live_seqs), 0)), 0)
        FROM unnest(code.peers(of_subject)) peer,
             LATERAL (SELECT max(seq) FROM result WHERE subject = peer) results (newest),
             LATERAL (SELECT count(*) FROM result WHERE subject = peer AND pending) waiting (unreported),
             LATERAL (SELECT sum(seq), sum(seq) FILTER (WHERE live) FROM code.claim_shown
                      WHERE subject = peer AND ended IS NULL) claims (open_seqs, live_seqs)
        WHERE num_nonnulls(newest, open_seqs) > 0);
END $$;

-- The same for many subjects, end to end. One of all zeros gets the last number in the history.
CREATE FUNCTION code.state_versions(subjects bytea) RETURNS TABLE (state_version bigint) LANGUAGE sql STABLE AS $$
    WITH each AS MATERIALIZED (
        SELECT CASE WHEN ltrim(id, '\x00') = '' THEN code.latest() ELSE code.state_version(id) END AS state_version,
               array_agg(place) AS places
        FROM code.split_ids(subjects) GROUP BY id)
    SELECT state_version FROM each, unnest(places) place ORDER BY place
$$;

-- This view only defines a row type. A row that is `about` a subject is one of its results if it has
-- a `seq`, and is its head if it has a `key_revision`; with neither, it gives its `names` or its reuse `key`.
-- A result has its `series` if it is from a shortlist. Any other row gives an `input_set` of those
-- results, or says by a `series` of 0 that a shortlist is too long, or that a request met with a
-- `refusal`, or else that it made something.
CREATE VIEW code.fact AS
SELECT 0 AS request, '' AS refusal, '' AS barred, ''::bytea AS about, '' AS rules, ''::bytea AS schedule,
       0::bigint AS rules_hash, 0::bigint AS revision, 0::bigint AS state_version, '[]'::json AS holds,
       0::bigint AS key_revision, ''::bytea AS key, ''::bytea AS code, ''::bytea AS trail, '{}'::json AS reads,
       0::bigint AS series, result_shown.*
FROM code.result_shown WHERE false;

-- The peers of the subjects that were asked about with theirs, unless they were asked about too.
CREATE FUNCTION code.peers_to_ask(requests integer[], subjects bytea[], details bigint[], keys bytea[],
                                  focuses text[])
RETURNS TABLE (request integer, peer bytea, detail bigint, focus text) LANGUAGE sql STABLE AS $$
    SELECT DISTINCT request, peer.id, detail & 16 | 3, focus
    FROM (SELECT unnest(requests), unnest(subjects), unnest(details), unnest(keys), unnest(focuses))
         asked (request, about, detail, given_key, focus),
         LATERAL (SELECT CASE WHEN given_key IS NULL OR (SELECT true FROM node WHERE id = about)
                              THEN key ELSE given_key END
                  FROM code.key_of(about) OFFSET 0) own (its_key),
         LATERAL (SELECT node FROM lender WHERE key = its_key
                  UNION ALL SELECT id FROM code.namesake(its_key) WHERE its_key <> about
                  UNION ALL SELECT unnest(ARRAY[from_model, to_model]) FROM code.adoptions(its_key)
                            WHERE EXISTS (TABLE code.adoption)) peer (id)
    WHERE detail & 32 > 0 AND peer.id <> about
      AND ((request, peer.id) IN (SELECT unnest(requests), unnest(subjects))) IS NOT TRUE
$$;

-- A subject's live claims, or NULL. Few subjects have any. Within `facts` this query would be set up
-- at every look-up, so it is a function, which is set up only when it is called.
CREATE FUNCTION code.holds(of_subject bytea) RETURNS json LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT json_agg(json_build_object(
                'node', code.hex(node), 'holder', holder, 'author', author, 'expires', code.iso(expires),
                'unit', unit, 'amount', amount, 'from', code.hex(origin), 'claim', code.hex(id),
                'budget_free', budget_free, 'decay', decay))
            FROM claim WHERE subject = of_subject AND ended IS NULL AND expires > code.claim_time());
END $$;

-- Why a subject could not be claimed, or NULL. Only what has extra parents can be made from an invalid
-- checkpoint, which spares most subjects the walk.
CREATE FUNCTION code.bar_on(of_subject bytea, its_corpus bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF its_corpus IS NOT NULL AND NOT EXISTS (SELECT FROM link WHERE child IN (of_subject, its_corpus) AND depth = 1) THEN
        RETURN NULL;
    END IF;
    RETURN substring(code.barred(of_subject, true, '') FROM E'\n\n(.*)');
END $$;

-- Each of `details` is a sum of the FACTS_ flags in src/store/queries/facts.h: 1 for results, 2 for a
-- head, 4 for its state_version, 8 for names, 16 for the results' inputs and 32 for the heads and
-- results of the subject's peers. `keys` and `codes` are for subjects that are not stored. A request
-- may give one subject a focus (055_shortlist.sql), which holds for its peers too.
--
-- The function is STABLE so that all its statements see one snapshot; otherwise a state_version could
-- be newer than the results.
CREATE FUNCTION code.facts(requests integer[], subjects bytea[], details bigint[], keys bytea[], codes bytea[],
                           focuses text[])
RETURNS SETOF code.fact LANGUAGE plpgsql STABLE AS $$
DECLARE
    named code.fact;
    one_set code.fact;
    wants_heads boolean := 32 <= ANY (details); -- A head is only ever asked for with the peers.
    key_revision bigint;
    has_keys boolean;
    has_invalidations boolean;
    with_many integer[]; -- the requests that get shortlists
    listed_requests integer[];
    listed_subjects bytea[];
    listed_focuses text[];
    listed_ids bytea[];
BEGIN
    IF wants_heads THEN
        SELECT revision, EXISTS (SELECT FROM reuse_key WHERE node = ANY (subjects))
                         OR EXISTS (SELECT FROM lender WHERE key = ANY (subjects)) OR EXISTS (TABLE code.adoption),
               ARRAY(SELECT request
                     FROM (SELECT unnest(requests), unnest(subjects), unnest(focuses)) asked (request, about, focus)
                     WHERE focus IS NOT NULL AND (SELECT * FROM code.has_many_results(about))),
               EXISTS (SELECT FROM invalidation WHERE undone IS NULL)
        INTO key_revision, has_keys, with_many, has_invalidations FROM key_state;
    END IF;
    IF has_keys OR array_remove(keys, NULL) <> '{}' THEN
        SELECT requests || array_agg(request), subjects || array_agg(peer), details || array_agg(detail),
               focuses || array_agg(focus),
               with_many || array_agg(request) FILTER (
                   WHERE focus IS NOT NULL AND (SELECT * FROM code.has_many_results(peer)))
        INTO requests, subjects, details, focuses, with_many
        FROM code.peers_to_ask(requests, subjects, details, keys, focuses);

        RETURN QUERY
        SELECT request, NULL, NULL, about, NULL, NULL::bytea, NULL::bigint, NULL::bigint, NULL::bigint, NULL::json,
               NULL::bigint, keyed.*,
               CASE WHEN detail & 48 = 48 THEN (
                   SELECT json_object_agg(name, true) FROM code_read WHERE code = coalesce(keyed.code, given_code)) END,
               NULL::bigint, (NULL::code.result_shown).*
        FROM (SELECT unnest(requests), unnest(subjects), unnest(details), unnest(codes))
             asked (request, about, detail, given_code)
        LEFT JOIN LATERAL (SELECT key, code, trail FROM reuse_key WHERE node = about OFFSET 0) keyed ON true
        WHERE detail & 2 > 0 AND (keyed.key IS NOT NULL OR given_code IS NOT NULL);
    END IF;

    -- If one of a request's peers has many results, they all get shortlists, as one may resume another.
    IF with_many <> '{}' THEN
        SELECT array_agg(CASE WHEN is_listed THEN detail & ~1 ELSE detail END),
               array_agg(request) FILTER (WHERE is_listed), array_agg(about) FILTER (WHERE is_listed),
               array_agg(focus) FILTER (WHERE is_listed)
        INTO details, listed_requests, listed_subjects, listed_focuses
        FROM (SELECT unnest(requests), unnest(subjects), unnest(details), unnest(focuses))
             asked (request, about, detail, focus),
             LATERAL (SELECT focus IS NOT NULL AND request = ANY (with_many)) it (is_listed);
        SELECT array_agg(request), array_agg(id) INTO listed_requests, listed_ids
        FROM code.shortlists(listed_requests, listed_subjects, listed_focuses);

        RETURN QUERY
        SELECT request, NULL, NULL, subject, NULL, NULL::bytea, NULL::bigint, NULL::bigint, NULL::bigint,
               NULL::json, NULL::bigint, NULL::bytea, NULL::bytea, NULL::bytea, NULL::json,
               coalesce((SELECT series FROM result WHERE id = which), 0), shown.*, NULL::json
        FROM (SELECT unnest(listed_requests), unnest(listed_ids)) listed (request, which)
        LEFT JOIN LATERAL (SELECT * FROM code.result_row WHERE id = which OFFSET 0) shown ON true
        WHERE which IS NULL OR shown.id IS NOT NULL;
    END IF;

    -- The few results of a subject with a focus share their rows with its head, so that the commonest
    -- look-up is one row of one query.
    IF wants_heads THEN
        RETURN QUERY
        SELECT request, NULL, barred, about, rules, schedule, rules_hash, (SELECT revision FROM code.profile_revision),
               version, holds, key_revision, NULL::bytea, NULL::bytea, NULL::bytea, NULL::json, NULL::bigint,
               shown.*, NULL::json
        FROM (SELECT request, about, rules, schedule, rules_hash,
                     CASE WHEN detail & 4 > 0 THEN code.state_version(about) END AS version,
                     CASE WHEN (SELECT true FROM claim WHERE subject = about AND ended IS NULL LIMIT 1)
                          THEN code.holds(about) END AS holds,
                     CASE WHEN has_invalidations THEN code.bar_on(about, corpus) END AS barred,
                     CASE WHEN detail & 1 > 0 AND focus IS NOT NULL THEN about END AS with_few
              FROM (SELECT unnest(requests), unnest(subjects), unnest(details), unnest(focuses))
                   asked (request, about, detail, focus)
              LEFT JOIN model ON id = about WHERE detail & 2 > 0 OFFSET 0) head
        LEFT JOIN LATERAL (SELECT * FROM code.result_row WHERE subject = with_few OFFSET 0) shown ON true;
    END IF;

    IF array_position(focuses, NULL) > 0 THEN
        RETURN QUERY
        SELECT request, NULL, NULL, about, NULL, NULL::bytea, NULL::bigint, NULL::bigint, NULL::bigint,
               NULL::json, NULL::bigint, NULL::bytea, NULL::bytea, NULL::bytea, NULL::json, NULL::bigint,
               shown.*, NULL::json
        FROM (SELECT unnest(requests), unnest(subjects), unnest(details), unnest(focuses))
             asked (request, about, detail, focus)
        JOIN code.result_row shown ON subject = about
        WHERE detail & 1 > 0 AND focus IS NULL;
    END IF;

    -- Each set is sent once to a request, however many of its subjects and results have it.
    IF subjects IS NOT NULL AND EXISTS (SELECT FROM input_set) THEN
        FOR one_set.request, one_set.input_set, one_set.inputs IN
            SELECT request, which, (SELECT digests FROM input_set WHERE id = which AND is_wanted)
            FROM (SELECT request, input_set, bool_or(is_wanted) FROM (
                      SELECT request, input_set, detail & 16 > 0 AND NOT missing AS is_wanted
                      FROM unnest(requests, subjects, details) asked (request, about, detail)
                      JOIN result ON subject = about AND input_set IS NOT NULL WHERE detail & 1 > 0
                      UNION ALL
                      SELECT request, input_set, NOT missing
                      FROM unnest(listed_requests, listed_ids) listed (request, which)
                      JOIN result ON id = which AND input_set IS NOT NULL) sent
                  GROUP BY request, input_set) used (request, which, is_wanted)
        LOOP
            RETURN NEXT one_set;
        END LOOP;
    END IF;

    IF 8 <= ANY (details) AND EXISTS (SELECT FROM name) THEN
        FOR named.request, named.about, named.names IN
            SELECT request, about, names
            FROM unnest(requests, subjects, details) asked (request, about, detail), code.names_of(about)
            WHERE detail & 8 > 0 AND (SELECT true FROM name WHERE node = about LIMIT 1)
        LOOP
            RETURN NEXT named;
        END LOOP;
    END IF;
END $$;

CALL code.plan_by_index('code.state_versions', 'code.facts');
ALTER FUNCTION code.facts SET enable_bitmapscan = off;
