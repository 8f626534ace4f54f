-- Writing names, tags and notes; counting reuse; and reading the history.

CREATE VIEW name_shown AS
SELECT name.seq, name, id, kind, name.author, updated FROM name JOIN node ON id = node;

-- Points a name at a node, or with no `target` removes it and shows it as it was.
CREATE FUNCTION set_name(its_name text, target bytea, expected bytea, who text,
                         OUT refusal text, OUT made boolean, OUT shown name_shown)
LANGUAGE plpgsql AS $$
DECLARE
    was bytea;
BEGIN
    PERFORM lock_for_writing(locations => ARRAY[its_name]);
    SELECT * INTO shown FROM name_shown WHERE name = its_name;
    was := shown.id;
    made := was IS NULL;

    IF target IS NOT DISTINCT FROM was THEN
        RETURN;
    ELSIF expected IS NOT NULL AND expected IS DISTINCT FROM was THEN
        refusal := refusal('conflict', '/expect', format(
            '%s now stands for %s', its_name, coalesce(left(hex(was), 12), 'nothing')));
    ELSIF target IS NULL THEN
        DELETE FROM name WHERE name = its_name;
        PERFORM note(who, 'name.removed', was, jsonb_build_object('name', its_name));
    ELSE
        INSERT INTO name (name, node, author) VALUES (its_name, target, who)
        ON CONFLICT (name) DO UPDATE SET node = target, author = who, updated = now();
        PERFORM note(who, 'name.set', target, jsonb_build_object('name', its_name, 'was', hex(was)));
        SELECT * INTO shown FROM name_shown WHERE name = its_name;
    END IF;
END $$;

-- `changes` has any of add_tags, remove_tags and note.
CREATE FUNCTION annotate(target bytea, changes jsonb, who text, OUT refusal text)
LANGUAGE plpgsql AS $$
DECLARE
    had text[];
    has text[];
    old_note text;
    new_note text;
BEGIN
    PERFORM lock_for_writing(ARRAY[target]);
    had := ARRAY(SELECT tag FROM tag WHERE node = target ORDER BY tag);
    has := ARRAY((SELECT unnest(had) UNION SELECT jsonb_array_elements_text(changes -> 'add_tags'))
                 EXCEPT SELECT jsonb_array_elements_text(changes -> 'remove_tags') ORDER BY 1);
    old_note := (SELECT note FROM remark WHERE node = target);
    new_note := nullif(coalesce(changes ->> 'note', old_note), '');

    IF cardinality(has) > 100 THEN
        refusal := refusal('input', '/add_tags', 'a node may have at most 100 tags');
    ELSIF (has, new_note) IS DISTINCT FROM (had, old_note) THEN
        DELETE FROM tag WHERE node = target AND tag <> ALL (has);
        INSERT INTO tag (tag, node) SELECT unnest(has), target ON CONFLICT DO NOTHING;
        DELETE FROM remark WHERE node = target;
        INSERT INTO remark (node, note) SELECT target, new_note WHERE new_note IS NOT NULL;
        PERFORM note(who, 'node.annotated', target, changes);
    END IF;
END $$;

-- Each run that a launcher was told to resume or that was done, and what that first saved.
CREATE TABLE reuse (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    run bytea PRIMARY KEY,
    unit text CHECK (unit IN ('epochs', 'steps')),
    saved float8 NOT NULL
);

CREATE FUNCTION count_reuse(requests integer[], runs bytea[], units text[], amounts float8[])
RETURNS TABLE (request integer) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_for_writing();
    INSERT INTO reuse (run, unit, saved)
    SELECT run, unit, coalesce(saved, 0) FROM unnest(runs, units, amounts) given (run, unit, saved)
    ORDER BY run ON CONFLICT DO NOTHING;
END $$;

CREATE VIEW history AS
SELECT seq, created, author, 'node.created' AS action, id AS node, '{}'::jsonb AS detail FROM node
UNION ALL
SELECT seq, created, author, action, node, detail FROM event;

CREATE INDEX event_by_name ON event ((detail ->> 'name'), seq)
    WHERE action IN ('name.set', 'name.removed');

-- The nodes whose history is a node's: itself, and a model's runs and a run's checkpoints.
CREATE FUNCTION household(head bytea) RETURNS bytea[] LANGUAGE sql STABLE AS $$
    WITH RECURSIVE down (id, kind) AS (
        SELECT id, kind FROM node WHERE id = head
        UNION ALL
        SELECT node.id, node.kind FROM down JOIN node ON parent = down.id AND node.kind <> 'model'
        WHERE down.kind IN ('model', 'run'))
    SELECT array_agg(id) FROM down
$$;

CALL plan_by_index('household');
