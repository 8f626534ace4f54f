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
       ended IS NULL AND expires > code.claim_time() AS live,
       budget_free, separate, outcome, detail, author, created, expires, ended
FROM claim;

-- A set of inputs may be large, so what reads many results takes this view, which only names it.
CREATE VIEW code.result_row AS
SELECT seq, id, node, subject, unit, amount, separate,
       epoch, step, resumable, final, intermediate, outcome, best, withheld,
       origin AS "from", resume, exact, budget_free, basis, budget_use, decay::json, layout,
       uri, copies::json, claim, digest, bytes, metrics::json, pinned, missing, invalidations <> '{}' AS invalid,
       pending, input_set, names, author, created
FROM result, code.names_of(id);

CREATE VIEW code.result_shown AS
SELECT *, (SELECT digests::json FROM input_set WHERE id = result_row.input_set) AS inputs
FROM code.result_row;

-- One page of a subject's results, from either end; `after` is 0 for the first. The page ends early at a NULL
-- `inputs`, once it holds 4 MiB of them.
CREATE FUNCTION code.list_results(of_subject bytea, of_node bytea, newest_first boolean, after bigint,
                                  most bigint)
RETURNS SETOF code.result_shown LANGUAGE sql STABLE AS $$
    SELECT page.*, CASE WHEN sum(octet_length(digests)) OVER listed - octet_length(digests) < 4 << 20
                        THEN digests::json END
    FROM ((SELECT * FROM code.result_row
           WHERE NOT newest_first AND subject = of_subject AND (of_node IS NULL OR node = of_node) AND seq > after
           ORDER BY seq LIMIT most)
          UNION ALL
          (SELECT * FROM code.result_row
           WHERE newest_first AND subject = of_subject AND (of_node IS NULL OR node = of_node)
             AND seq < coalesce(nullif(after, 0), 9223372036854775807)
           ORDER BY seq DESC LIMIT most)) page
    LEFT JOIN input_set stored ON stored.id = page.input_set
    WINDOW listed AS (ORDER BY CASE WHEN newest_first THEN -seq ELSE seq END)
    ORDER BY CASE WHEN newest_first THEN -seq ELSE seq END
$$;
