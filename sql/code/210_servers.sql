-- Which servers are running, and removing the code of releases that none of them runs.
--
-- A server renews its row every few seconds, and stops serving within seconds when it cannot. So a
-- server whose row is a minute old is not serving, and it renews the row before it serves again.

CREATE VIEW code.running_server AS
SELECT id, release, version, code_schema, since FROM server WHERE seen > now() - interval '1 minute';

-- The commit does not wait for a standby, so that a server can go on reading while there is none.
CREATE FUNCTION code.mark_running(its_id bytea, its_release text, its_schema text) RETURNS void
LANGUAGE sql AS $$
    SELECT set_config('synchronous_commit', 'local', true);
    INSERT INTO server (id, release, version, code_schema)
    VALUES (its_id, its_release, (SELECT version FROM code_schema WHERE name = its_schema), its_schema)
    ON CONFLICT (id) DO UPDATE
    SET seen = now(), since = coalesce((SELECT since FROM code.running_server WHERE id = its_id), now());
$$;

CREATE FUNCTION code.mark_stopped(its_id bytea) RETURNS void LANGUAGE sql AS $$
    SELECT set_config('synchronous_commit', 'local', true);
    DELETE FROM server WHERE id = its_id;
$$;

-- Whether a server is running that lacks a feature, which goes by the number of its migration. Such
-- a server may still start later. To rule that out, call retire_versions_before.
CREATE FUNCTION code.has_server_before(migration bigint) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM code.running_server WHERE version < migration)
$$;

-- Code that was loaded a moment ago is spared, since its server has yet to add its row.
CREATE VIEW code.unused_code AS
SELECT name FROM code_schema
WHERE loaded < now() - interval '1 minute'
  AND name NOT IN (SELECT code_schema FROM code.running_server);

-- After an outage, or a jump of the clock, every row is old though the servers are still there. So
-- only a `caller` that has itself been seen for a whole minute may conclude that others have gone.
CREATE FUNCTION code.drop_unused_code(caller bytea) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    unused text;
BEGIN
    IF NOT EXISTS (SELECT FROM code.running_server
                   WHERE id = caller AND since < now() - interval '1 minute') THEN
        RETURN;
    END IF;
    SET LOCAL synchronous_commit = off;
    SET LOCAL lock_timeout = '200ms';
    DELETE FROM server WHERE id NOT IN (SELECT id FROM code.running_server);
    IF NOT EXISTS (TABLE code.unused_code) THEN
        RETURN;
    ELSIF pg_try_advisory_xact_lock(hashtext('expid'), 0) THEN -- Code is loaded under this lock.
        FOR unused IN DELETE FROM code_schema WHERE name IN (TABLE code.unused_code) RETURNING name LOOP
            EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', unused);
            RETURN NEXT unused;
        END LOOP;
    END IF;
END $$;
