-- What the tables keep about profiles, besides their documents.
--
-- A node names its profile in `rules`, so within one database a name must mean one profile for ever.
-- Otherwise stored models would be judged by another profile's rules. A later release may bring a
-- built-in profile whose name a team has already stored, and then the name stays the team's. Any
-- other built-in name is reserved as that release starts, so that an older server, which does not
-- know it, cannot store it.

-- Gives the names that are a team's already.
CREATE FUNCTION code.reserve_profile_names(names jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT jsonb_array_elements_text(names)
               EXCEPT SELECT name FROM built_in_profile EXCEPT SELECT name FROM profile) THEN
        LOCK profile IN SHARE MODE; -- This waits for a profile that is being stored.
        INSERT INTO built_in_profile (name)
        SELECT jsonb_array_elements_text(names) EXCEPT SELECT name FROM profile
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN QUERY SELECT name FROM profile WHERE names ? name;
END $$;

-- Why no profile may be stored under a name, or NULL. The caller has locked the table `profile`.
CREATE FUNCTION code.check_profile_name(its_name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT code.refusal('conflict', '',
                        format('%L is a built-in profile; extend it under another name', name))
    FROM built_in_profile WHERE name = its_name
$$;

-- Keeps a schedule that has been judged again. It is only a cache, which is believed just when its
-- hash is that of the reader's own rules. So this waits neither for the row nor for the disk.
CREATE FUNCTION code.store_schedule(its_model bytea, its_rules_hash bigint, its_schedule bytea)
RETURNS void LANGUAGE sql AS $$
    SELECT set_config('synchronous_commit', 'off', true);
    UPDATE model SET rules_hash = its_rules_hash, schedule = its_schedule
    WHERE id = (SELECT id FROM model WHERE id = its_model FOR UPDATE SKIP LOCKED);
$$;
