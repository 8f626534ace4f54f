-- Rows as the API shows them.

-- Each gives one row, so that the planner can write it into the query that calls it.
CREATE FUNCTION code.names_of(id bytea) RETURNS TABLE (names json) LANGUAGE sql STABLE AS $$
    SELECT coalesce(to_json(nullif(ARRAY(SELECT name FROM name WHERE node = id ORDER BY name), '{}')), '[]')
$$;

CREATE FUNCTION code.tags_of(id bytea) RETURNS TABLE (tags json) LANGUAGE sql STABLE AS $$
    SELECT coalesce(to_json(nullif(ARRAY(SELECT tag FROM tag WHERE node = id ORDER BY tag), '{}')), '[]')
$$;

CREATE VIEW code.profile_revision AS SELECT coalesce(max(seq), 0) AS revision FROM profile;

CREATE VIEW code.claim_shown AS
SELECT seq, subject, id, node, holder, ttl, origin AS "from",
       ended IS NULL AND expires > clock_timestamp() AS live,
       outcome, detail, author, created, expires, ended
FROM claim;

CREATE VIEW code.result_shown AS
SELECT seq, id, node, subject, unit, amount, epoch, step, resumable, final, origin AS "from", layout,
       uri, claim, digest, bytes, metrics::json, pinned, missing, invalidations <> '{}' AS invalid,
       names, author, created
FROM result, code.names_of(id);
