-- Importing equivalences, as a part of 170_import.sql.

-- Where two registries disagree on whether an equivalence is in force, it is undone. The server then
-- rekeys, and calls finish_importing.
CREATE FUNCTION code.import_equivalence(line jsonb, number bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    new equivalence := jsonb_populate_record(NULL::equivalence, line - 'id');
    old equivalence;
BEGIN
    SELECT code.id_in(line, 'id'), code.id_in(line, 'from'), code.id_in(line, 'to'),
           jsonb_build_object('any_value', line -> 'any_value', 'files', line -> 'files', 'inputs', line -> 'inputs')
    INTO new.id, new.from_model, new.to_model, new.terms;
    SELECT * INTO old FROM equivalence WHERE id = new.id;
    IF new.from_model IS NOT NULL AND NOT EXISTS (
            SELECT FROM model a JOIN model b USING (corpus) WHERE a.id = new.from_model AND b.id = new.to_model) THEN
        RAISE 'its two models must be of one corpus, and be stored or on earlier lines';
    ELSIF old.id IS NULL THEN
        INSERT INTO equivalence (seq, id, from_model, to_model, from_profile, to_profile, terms, adopts, reason,
                                 author, created, undone, withdrawn)
        VALUES (number, new.id, new.from_model, new.to_model, new.from_profile, new.to_profile, new.terms,
                new.adopts IS TRUE, new.reason, new.author, new.created, new.undone, new.withdrawn);
    ELSIF (old.from_model, old.to_model, old.from_profile, old.to_profile, old.terms) IS DISTINCT FROM
          (new.from_model, new.to_model, new.from_profile, new.to_profile, new.terms) THEN
        RAISE 'the equivalence with that ID says something else here';
    ELSIF old.undone IS NULL AND new.undone IS NOT NULL THEN
        UPDATE equivalence SET undone = new.undone WHERE id = new.id;
    ELSE
        RETURN CASE WHEN old.undone IS NOT NULL AND new.undone IS NULL
                    THEN format('equivalence %s stays undone', code.short(new.id)) END;
    END IF;
    IF code.require_keys() IS NOT NULL THEN
        RAISE 'a server that knows no equivalences is still running; finish the upgrade first';
    END IF;
    UPDATE key_state SET revision = revision + 1;
    RETURN CASE WHEN old.id IS NULL THEN 'added' ELSE 'changed' END;
END $$;

-- The corpora whose equivalences an import has changed, or NULL for a migration.
CREATE FUNCTION code.corpora_to_rekey(after bigint) RETURNS TABLE (corpus bytea) LANGUAGE sql STABLE AS $$
    SELECT DISTINCT (SELECT corpus FROM model WHERE id = from_model) FROM equivalence
    WHERE CASE WHEN undone IS NULL THEN seq > after ELSE withdrawn IS NULL END
$$;

CREATE FUNCTION code.finish_importing(who text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.withdraw(id, who) FROM equivalence WHERE undone IS NOT NULL AND withdrawn IS NULL;
    PERFORM code.end_joined_claims(who) WHERE EXISTS (SELECT FROM reuse_key);
END $$;
