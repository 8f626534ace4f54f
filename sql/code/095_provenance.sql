-- The provenance of attempts. A record is only ever added to: an attempt has each part once, apart from
-- its trackers. Otherwise somebody could later change what a result says it was made from.

CREATE FUNCTION code.part_id(name text, content text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(name || E'\n' || content, 'UTF8'))
$$;

CREATE VIEW code.attempt_part AS
SELECT claim, id, name, content FROM provenance JOIN provenance_part ON id = part;

-- Why an attempt cannot have this part as well, or NULL.
CREATE FUNCTION code.part_conflict(its_claim bytea, its_name text, its_id bytea) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('claim %s has recorded %s already', code.short(its_claim),
                  CASE its_name WHEN 'trackers' THEN '16 trackers' ELSE format('its %L', its_name) END)
    FROM code.attempt_part WHERE claim = its_claim AND name = its_name AND id <> its_id
    HAVING count(*) >= CASE its_name WHEN 'trackers' THEN 16 ELSE 1 END
$$;

-- The model or stage of a claim, and then the stages above it. An unknown claim gives no row.
CREATE FUNCTION code.nodes_of_claim(which bytea) RETURNS TABLE (rules text, kind text, preimage bytea)
LANGUAGE sql STABLE AS $$
    SELECT rules, node.kind, preimage FROM claim, code.chain(claim.subject) stage JOIN node USING (id)
    WHERE claim.id = which ORDER BY stage.depth
$$;

-- Stores all of the parts or none. Sorting them keeps two attempts with the same parts from deadlocking.
CREATE FUNCTION code.record_provenance(which bytea, parts json, who text, OUT refusal text)
LANGUAGE plpgsql AS $$
DECLARE
    new record;
BEGIN
    PERFORM code.lock_for_writing(ARRAY(SELECT subject FROM claim WHERE id = which));
    refusal := (SELECT coalesce(code.check_claimant(claim, who, ''), code.claim_lost(claim, ''))
                FROM claim WHERE id = which);
    FOR new IN
        SELECT code.part_id(part ->> 0, part ->> 1) AS id, part ->> 0 AS name, part ->> 1 AS content
        FROM json_array_elements(parts) part WHERE refusal IS NULL ORDER BY 1
    LOOP
        IF code.part_conflict(which, new.name, new.id) IS NOT NULL THEN
            refusal := code.refusal('conflict', '/' || new.name, code.part_conflict(which, new.name, new.id));
            RAISE SQLSTATE 'EXP01';
        END IF;
        INSERT INTO provenance_part (id, name, content) VALUES (new.id, new.name, new.content)
        ON CONFLICT DO NOTHING;
        INSERT INTO provenance (claim, part) VALUES (which, new.id) ON CONFLICT DO NOTHING;
    END LOOP;
EXCEPTION WHEN SQLSTATE 'EXP01' THEN
    RETURN; -- The parts before the refused one are rolled back.
END $$;

CREATE FUNCTION code.show_provenance(which bytea) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT coalesce(json_object_agg(name, content ORDER BY name), '{}') FROM (
        SELECT name, CASE name WHEN 'trackers' THEN json_agg(content::json ORDER BY id)
                               ELSE min(content)::json END AS content
        FROM code.attempt_part WHERE claim = which GROUP BY name) parts
$$;

-- The lines of an export. `ids` are its nodes, or NULL for all. Parts sort before the lines that use them.
CREATE FUNCTION code.export_provenance(ids bytea[]) RETURNS TABLE (key text, record text)
LANGUAGE sql STABLE AS $$
    WITH chosen AS (
        SELECT claim, part FROM provenance JOIN claim ON claim.id = provenance.claim
        WHERE ids IS NULL OR subject = ANY (ids) AND node = ANY (ids))
    SELECT 'a' || code.hex(id), json_build_object('type', 'part', 'id', code.hex(id), 'name', name,
                                                  'content', content)::text
    FROM provenance_part WHERE id IN (SELECT part FROM chosen)
    UNION ALL
    SELECT 'b' || code.hex(claim),
           json_build_object('type', 'provenance', 'claim', code.hex(claim),
                             'parts', json_agg(code.hex(part) ORDER BY part))::text
    FROM chosen GROUP BY claim
$$;

-- These two answer as the functions in 170_import.sql do.
CREATE FUNCTION code.import_part(line jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    its_id bytea := code.part_id(line ->> 'name', (line ->> 'content')::json::text);
BEGIN
    IF code.is_redacted(line ->> 'content') THEN
        its_id := decode(line ->> 'id', 'hex');
    ELSIF code.hex(its_id) <> line ->> 'id' THEN
        RAISE 'its ID is not that of its name and content';
    END IF;
    INSERT INTO provenance_part (id, name, content) VALUES (its_id, line ->> 'name', line ->> 'content')
    ON CONFLICT DO NOTHING;
    RETURN CASE WHEN FOUND THEN 'added' END;
END $$;

CREATE FUNCTION code.import_provenance(line jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    which bytea := decode(line ->> 'claim', 'hex');
    new record;
    difference text;
    is_added boolean := false;
BEGIN
    IF NOT EXISTS (SELECT FROM claim WHERE id = which) THEN
        RAISE 'its claim, %, is neither stored nor on an earlier line', line ->> 'claim';
    END IF;
    FOR new IN
        SELECT given, id, name FROM jsonb_array_elements_text(line -> 'parts') given
        LEFT JOIN provenance_part ON id = decode(given, 'hex')
    LOOP
        IF new.id IS NULL THEN
            RAISE 'it has the part %, which no earlier line has', new.given;
        ELSIF code.part_conflict(which, new.name, new.id) IS NOT NULL THEN
            difference := code.part_conflict(which, new.name, new.id);
        ELSE
            INSERT INTO provenance (claim, part) VALUES (which, new.id) ON CONFLICT DO NOTHING;
            is_added := is_added OR FOUND;
        END IF;
    END LOOP;
    RETURN coalesce(difference, CASE WHEN is_added THEN 'added' END);
END $$;

CREATE FUNCTION code.provenance_faults() RETURNS TABLE (id bytea, fault text) LANGUAGE sql STABLE AS $$
    SELECT id, 'the part of a provenance does not have this ID' FROM provenance_part
    WHERE id <> code.part_id(name, content) AND NOT code.is_redacted(content)
    UNION ALL
    SELECT DISTINCT claim, 'a part of the claim''s provenance is missing' FROM provenance
    WHERE NOT EXISTS (SELECT FROM provenance_part WHERE id = part)
    UNION ALL
    SELECT DISTINCT claim, 'the claim is missing, though the table provenance has it' FROM provenance
    WHERE NOT EXISTS (SELECT FROM claim c WHERE c.id = provenance.claim)
$$;
