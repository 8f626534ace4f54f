-- Following a directory that has been moved or copied, with all the results in it.

-- Where a location is after the move; NULL if it does not lie in `source`.
CREATE FUNCTION code.moved(place text, source text, target text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts_with(place || '/', source || '/') THEN target || substr(place, length(source) + 1) END
$$;

-- A record as it is after the move. A missing one is left alone, as it may have been overwritten.
CREATE FUNCTION code.after_move(INOUT it result, source text, target text, is_copy boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    place text;
    new_place text;
BEGIN
    FOR place, new_place IN
        SELECT location, moved FROM code.locations_of(it), code.moved(location, source, target)
        WHERE moved IS NOT NULL AND NOT it.missing
    LOOP
        IF is_copy THEN
            it := code.with_location(it, new_place);
        ELSIF place = it.location THEN
            SELECT new_place, new_place, it.copies - new_place INTO it.uri, it.location, it.copies;
        ELSE
            it := code.with_location(code.without_location(it, place), new_place);
        END IF;
    END LOOP;
END $$;

-- Corrects up to 500 of the records that `who` may correct, so that no lock is held for long, and
-- counts those that `remain`. `others` belong to other tokens. Neither directory lies in the other.
CREATE FUNCTION code.move_results(source text, target text, is_copy boolean, who text,
                                  OUT refusal text, OUT count bigint, OUT remaining bigint, OUT others bigint)
LANGUAGE plpgsql AS $$
DECLARE
    is_admin boolean := code.is_admin(who);
    chosen bytea[];
    old result;
    new result;
BEGIN
    SELECT (array_agg(id) FILTER (WHERE is_own))[:500], count(*) FILTER (WHERE is_own),
           count(*) FILTER (WHERE NOT is_own)
    INTO chosen, remaining, others
    FROM (SELECT id, is_admin OR author = who AS is_own FROM result it
          WHERE NOT missing AND CASE WHEN copies = '[]' THEN code.moved(location, source, target) IS NOT NULL
                ELSE EXISTS (SELECT FROM code.locations_of(it) place, code.moved(place.location, source, target)
                             WHERE moved IS NOT NULL AND NOT (is_copy AND code.is_at(it.location, copies, moved))) END
         ) affected;
    count := coalesce(cardinality(chosen), 0);
    remaining := remaining - count;

    PERFORM code.lock_for_writing(locations => ARRAY(
        SELECT moved FROM result it, code.locations_of(it) place, code.moved(place.location, source, target)
        WHERE id = ANY (chosen) AND moved IS NOT NULL));
    FOR old IN SELECT * FROM result WHERE id = ANY (chosen) ORDER BY id FOR UPDATE LOOP
        new := code.after_move(old, source, target, is_copy);
        refusal := coalesce(code.check_copies(new), (
            SELECT code.refusal('input', '/to', format('%s would get too long a location', code.short(old.id)))
            FROM code.locations_of(new) WHERE octet_length(location) > 4096 LIMIT 1));
        EXIT WHEN refusal IS NOT NULL;
        PERFORM code.store_correction(old, new, jsonb_build_object('uri', new.uri, 'copies', new.copies), who);
    END LOOP;
END $$;

CALL code.plan_by_index('code.move_results');
