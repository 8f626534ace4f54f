-- Reading the history.

CREATE VIEW code.history AS
SELECT seq, created, author, 'node.created' AS action, id AS node, '{}'::jsonb AS detail FROM node
UNION ALL
SELECT seq, created, author, action, node, detail FROM event;

-- The nodes whose history is a node's: itself, and a model's runs and a run's checkpoints.
CREATE FUNCTION code.household(head bytea) RETURNS bytea[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (id, kind) AS (
        SELECT id, kind FROM node WHERE id = head
        UNION ALL
        SELECT node.id, node.kind FROM down JOIN node ON parent = down.id AND node.kind <> 'model'
        WHERE down.kind IN ('model', 'run'))
    SELECT array_agg(id) FROM down
$$;

CALL code.plan_by_index('code.household');
