-- Where results lie. A result has one location, and may have copies at others.
--
-- A location holds one thing at a time. Whenever a record or a copy comes to point at a location, the
-- other records lose that location, under a lock on it. Otherwise a launcher could be sent to a path
-- whose weights have been overwritten by those of another run.
--
-- A record that loses its location takes its first copy in its place, and is missing only when none
-- is left. So the `uri` of a record that is not missing can always be used, and a missing one has no
-- copies.

-- The node in whose history a result's events belong. An output is no node itself.
CREATE FUNCTION code.event_node(it result) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN it.node = it.subject THEN it.node ELSE it.id END
$$;

-- A result's location, and then its copies.
CREATE FUNCTION code.locations_of(it result) RETURNS TABLE (location text) LANGUAGE sql STABLE AS $$
    SELECT jsonb_array_elements_text(jsonb_build_array(it.location) || it.copies)
$$;

-- Written so that both of the indexes on locations can serve it.
CREATE FUNCTION code.is_at(its_location text, its_copies jsonb, place text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT its_location = place OR its_copies <> '[]' AND its_copies @> jsonb_build_array(place)
$$;

CREATE FUNCTION code.without_location(INOUT it result, place text) LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF it.location <> place THEN
        it.copies := it.copies - place;
    ELSIF it.copies = '[]' THEN
        it.missing := true;
    ELSE
        it.uri := it.copies ->> 0;
        it.location := it.uri;
        it.copies := it.copies - 0;
    END IF;
END $$;

CREATE FUNCTION code.with_location(INOUT it result, place text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF it.missing THEN
        SELECT place, place, false INTO it.uri, it.location, it.missing;
    ELSIF NOT code.is_at(it.location, it.copies, place) THEN
        it.copies := it.copies || to_jsonb(place);
    END IF;
END $$;

-- Takes a location from one record. `action` is the event for a record that is missing afterwards.
CREATE FUNCTION code.take_location(it result, place text, who text, action text, detail jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    it := code.without_location(it, place);
    UPDATE result SET (uri, location, copies, missing) = (it.uri, it.location, it.copies, it.missing)
    WHERE id = it.id;
    IF NOT it.missing THEN
        action := 'result.corrected';
        detail := detail || jsonb_build_object('remove_copies', jsonb_build_array(place));
    END IF;
    PERFORM code.add_event(who, action, code.event_node(it),
                           detail || jsonb_build_object('result', code.hex(it.id)));
END $$;

-- Takes a location from the other records there, except those whose digest shows the same content.
CREATE FUNCTION code.displace(newcomer bytea, at_location text, its_digest text, who text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    other result;
BEGIN
    FOR other IN
        SELECT * FROM result
        WHERE code.is_at(location, copies, at_location) AND id <> newcomer AND NOT missing
          AND (digest = its_digest) IS NOT TRUE
        FOR UPDATE
    LOOP
        PERFORM code.take_location(other, at_location, who, 'result.overwritten',
                                   jsonb_build_object('by', code.hex(newcomer)));
    END LOOP;
END $$;

-- Why a record cannot have these copies, or NULL. An older server would not notice one being overwritten.
CREATE FUNCTION code.check_copies(it result) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE
        WHEN jsonb_array_length(it.copies) > 16
        THEN code.refusal('input', '', format('%s may have at most 16 copies', code.short(it.id)))
        WHEN it.copies <> '[]' AND code.has_server_before(26)
        THEN code.refusal('conflict', '', 'a server that knows no copies is running; finish the upgrade first')
    END;
END $$;
