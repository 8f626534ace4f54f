-- Reading the history, which is the nodes and the events in the order of their seq.

-- `type` tells entries of one action apart: it is a new node's kind, or the outcome of a claim.
CREATE VIEW code.history AS
SELECT seq, created, author, 'node.created' AS action, id AS node, '{}'::jsonb AS detail, kind AS type FROM node
UNION ALL
SELECT seq, created, author, action, node, detail, CASE action WHEN 'claim.ended' THEN detail ->> 'outcome' END
FROM event;

-- The nodes whose entries belong in a node's history: itself, a model's runs, and a run's
-- checkpoints.
CREATE FUNCTION code.history_members(root bytea) RETURNS bytea[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (id, kind) AS (
        SELECT id, kind FROM node WHERE id = root
        UNION ALL
        SELECT node.id, node.kind FROM down JOIN node ON parent = down.id AND node.kind <> 'model'
        WHERE down.kind IN ('model', 'run'))
    SELECT array_agg(id) FROM down
$$;

CALL code.plan_by_index('code.history_members');
