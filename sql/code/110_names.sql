-- Writing names, tags and notes. Anyone may add one to any node, and it is then theirs.

CREATE VIEW code.name_shown AS
SELECT name.seq, name, id, kind, name.author, updated FROM name JOIN node ON id = node;

-- Points a name at a node. If `target` is NULL, removes the name and shows what it was. If
-- `expected` is given, refuses unless the name points there now; zeros expect the name to be free.
CREATE FUNCTION code.set_name(its_name text, target bytea, expected bytea, who text,
                              OUT refusal text, OUT made boolean, OUT shown code.name_shown)
LANGUAGE plpgsql AS $$
DECLARE
    was bytea;
BEGIN
    PERFORM code.lock_for_writing(locations => ARRAY[its_name]);
    SELECT * INTO shown FROM code.name_shown WHERE name = its_name;
    was := shown.id;
    made := was IS NULL;

    IF target IS NOT DISTINCT FROM was THEN
        RETURN;
    END IF;
    refusal := code.check_owner(shown.author, who, 'the name ' || its_name);
    IF refusal IS NOT NULL THEN
        RETURN;
    ELSIF expected <> coalesce(was, decode(repeat('00', 32), 'hex')) THEN
        refusal := code.refusal('conflict', '/expect', format(
            '%s now stands for %s', its_name, coalesce(left(code.hex(was), 12), 'nothing')));
    ELSIF target IS NULL THEN
        DELETE FROM name WHERE name = its_name;
        PERFORM code.add_event(who, 'name.removed', was, jsonb_build_object('name', its_name));
    ELSE
        INSERT INTO name (name, node, author) VALUES (its_name, target, who)
        ON CONFLICT (name) DO UPDATE SET node = target, author = who, updated = now();
        PERFORM code.add_event(who, 'name.set', target,
                               jsonb_build_object('name', its_name, 'was', code.hex(was)));
        SELECT * INTO shown FROM code.name_shown WHERE name = its_name;
    END IF;
END $$;

-- Changes a node's tags and note. `changes` may have the members add_tags, remove_tags and note. If
-- `expected_note` is given, refuses to replace any other note.
CREATE FUNCTION code.annotate(target bytea, changes jsonb, expected_note text, who text, OUT refusal text)
LANGUAGE plpgsql AS $$
DECLARE
    had text[];
    has text[];
    old_note text;
    new_note text;
    added jsonb;
BEGIN
    PERFORM code.lock_for_writing(ARRAY[target]);
    had := ARRAY(SELECT tag FROM tag WHERE node = target ORDER BY tag);
    has := ARRAY((SELECT unnest(had) UNION SELECT jsonb_array_elements_text(changes -> 'add_tags'))
                 EXCEPT SELECT jsonb_array_elements_text(changes -> 'remove_tags') ORDER BY 1);
    old_note := (SELECT note FROM remark WHERE node = target);
    new_note := nullif(coalesce(changes ->> 'note', old_note), '');

    SELECT check_owner INTO refusal
    FROM (SELECT 'the tag ' || tag, jsonb_build_object('add_tags', ARRAY[tag]) FROM unnest(had) tag
          WHERE tag <> ALL (has)
          UNION ALL
          SELECT 'the note', jsonb_build_object('note', old_note)
          WHERE old_note <> coalesce(new_note, '')) removed (what, change),
         code.check_owner(code.changed_by(target, 'node.annotated', change), who, what)
    WHERE check_owner IS NOT NULL LIMIT 1;

    IF expected_note <> coalesce(old_note, '') AND new_note IS DISTINCT FROM old_note THEN
        refusal := code.refusal('conflict', '/expect_note', 'the note has been changed since it was read');
    ELSIF cardinality(has) > 100 THEN
        refusal := code.refusal('input', '/add_tags', 'a node may have at most 100 tags');
    ELSIF refusal IS NULL AND (has, new_note) IS DISTINCT FROM (had, old_note) THEN
        DELETE FROM tag WHERE node = target AND tag <> ALL (has);
        INSERT INTO tag (tag, node) SELECT unnest(has), target ON CONFLICT DO NOTHING;
        DELETE FROM remark WHERE node = target;
        INSERT INTO remark (node, note) SELECT target, new_note WHERE new_note IS NOT NULL;
        -- The event says whose a tag or a note is, so it must leave out what was there already.
        added := (SELECT jsonb_agg(tag) FROM jsonb_array_elements_text(changes -> 'add_tags') tag
                  WHERE tag <> ALL (had));
        PERFORM code.add_event(who, 'node.annotated', target, changes || jsonb_build_object(
            'add_tags', added, 'note', nullif(changes ->> 'note', old_note),
            'was', CASE WHEN old_note <> coalesce(new_note, '') THEN jsonb_build_object('note', old_note) END));
    END IF;
END $$;
