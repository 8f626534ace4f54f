-- Tokens, and the settings that each server keeps a copy of.
--
-- Only a token's digest is stored. To sign in to the dashboard, a token's holder makes a ticket,
-- which is exchanged once for a session. Both carry the token's name, so that revoking the token
-- ends them too.

CREATE VIEW code.token_shown AS
SELECT seq, digest, kind, name, role,
       revoked IS NULL AND coalesce(expires > clock_timestamp(), true) AS live,
       author, created, expires, revoked
FROM token;

-- The profiles and live tokens, after a first row that has their version; or no rows, if the
-- version is still `known`. The version includes the number of live tokens, so that it also changes
-- when one expires.
CREATE FUNCTION code.settings(known text)
RETURNS TABLE (version text, revision bigint, name text, document text, role text, digest bytea)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    SELECT concat_ws(' ', revision, (SELECT revision FROM key_state), (SELECT max(changed) FROM token),
                     (SELECT count(*) FROM code.token_shown WHERE live)), revision
    INTO version, revision FROM code.profile_revision;
    IF version IS DISTINCT FROM known THEN
        RETURN NEXT;
        RETURN QUERY
        SELECT NULL, NULL::bigint, name, document, NULL, NULL FROM profile
        UNION ALL
        (SELECT NULL, NULL, name, NULL, role, digest FROM code.token_shown
         WHERE live AND kind <> 'ticket' ORDER BY digest);
    END IF;
END $$;

-- Tokens change one at a time, so that their numbers in `changed` commit in order.
CREATE FUNCTION code.lock_tokens() RETURNS void LANGUAGE sql AS $$
    SELECT code.lock_for_writing();
    SELECT pg_advisory_xact_lock(hashtext('expid'), 2);
$$;

CREATE FUNCTION code.make_token(its_digest bytea, its_name text, its_role text, seconds float8, who text,
                                OUT refusal text, OUT shown code.token_shown) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.lock_tokens();
    IF its_name = 'admin' OR EXISTS (SELECT FROM code.token_shown
                                     WHERE name = its_name AND live AND digest <> its_digest) THEN
        refusal := code.refusal('conflict', '/name',
                                'a live token has that name; revoke it, or choose another');
        RETURN;
    END IF;
    INSERT INTO token (digest, kind, name, role, author, expires)
    VALUES (its_digest, 'token', its_name, its_role, who, now() + make_interval(secs => seconds))
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        PERFORM code.add_event(who, 'token.made', NULL,
                               jsonb_build_object('name', its_name, 'role', its_role));
    END IF;
    SELECT * INTO shown FROM code.token_shown WHERE digest = its_digest;
END $$;

-- Sets when the live token of a name expires, or revokes it if `seconds` is NULL. Gives the newest
-- token of that name, if there is one.
CREATE FUNCTION code.change_token(its_name text, seconds float8, who text) RETURNS SETOF code.token_shown
LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := now() + make_interval(secs => seconds);
BEGIN
    PERFORM code.lock_tokens();
    UPDATE token SET changed = DEFAULT, revoked = CASE WHEN moment IS NULL THEN now() END,
        expires = CASE WHEN kind = 'token' THEN coalesce(moment, expires) ELSE least(moment, expires) END
    WHERE digest IN (SELECT digest FROM code.token_shown WHERE name = its_name AND live);
    IF FOUND THEN
        PERFORM code.add_event(who, CASE WHEN moment IS NULL THEN 'token.revoked' ELSE 'token.changed' END,
                               NULL, jsonb_build_object('name', its_name, 'expires', code.iso(moment)));
    END IF;
    RETURN QUERY SELECT * FROM code.token_shown WHERE name = its_name AND kind = 'token'
                 ORDER BY seq DESC LIMIT 1;
END $$;

-- `bearer` is the digest of the token that asks, or NULL for the server's own admin token. False if
-- that token has expired or been revoked.
CREATE FUNCTION code.make_ticket(its_digest bytea, bearer bytea, who text, its_role text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    source code.token_shown;
BEGIN
    PERFORM code.lock_tokens();
    DELETE FROM token WHERE kind <> 'token' AND expires < now() - interval '1 day';
    SELECT * INTO source FROM code.token_shown WHERE digest = bearer AND live;
    IF bearer IS NOT NULL AND NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO token (digest, kind, name, role, author, expires)
    VALUES (its_digest, 'ticket', who, its_role, who, least(source.expires, now() + interval '12 hours'))
    ON CONFLICT DO NOTHING;
    RETURN true;
END $$;

CREATE FUNCTION code.redeem_ticket(ticket bytea, session bytea) RETURNS SETOF code.token_shown
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.lock_tokens();
    UPDATE token SET digest = session, kind = 'session', changed = DEFAULT
    WHERE digest = ticket AND kind = 'ticket' AND created > now() - interval '1 minute';
    RETURN QUERY SELECT * FROM code.token_shown WHERE digest = session AND live;
END $$;

-- Signs out. A bearer that is not a session is left alone.
CREATE FUNCTION code.end_session(session bytea, OUT ended boolean) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM code.lock_tokens();
    UPDATE token SET changed = DEFAULT, revoked = coalesce(revoked, now())
    WHERE digest = session AND kind = 'session';
    ended := FOUND;
END $$;
