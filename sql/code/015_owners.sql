-- Who may change what.
--
-- Whatever a token writes belongs to the token's name, which is stored as its `author`. Only that
-- name or an admin may change it later. The owner is the name and not the secret, so a token that
-- is replaced by one of the same name keeps its claims and its records.

-- The first token is each server's own, and has no row. No other token can have its name.
CREATE FUNCTION code.is_admin(who text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN who = 'admin' OR EXISTS (
        SELECT FROM token WHERE name = who AND role = 'admin' AND revoked IS NULL
                            AND coalesce(expires > now(), true));
END $$;

-- Why `who` may not change what `owner` has written, or NULL. `what` names it in the message.
CREATE FUNCTION code.check_owner(owner text, who text, what text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT code.refusal('forbidden', '', format(
        '%s belongs to the token %L; only it or an admin may change that, and this is %L', what, owner, who))
    WHERE owner <> who AND NOT code.is_admin(who)
$$;

-- Why `who` may not write under a claim, or NULL. An admin may not either, because what is recorded
-- under a claim is taken to come from its attempt.
CREATE FUNCTION code.check_claimant(it claim, who text, pointer text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT code.refusal('forbidden', pointer, format(
        'claim %s belongs to the token %L, and this is %L', code.short(it.id), it.author, who))
    WHERE it.author <> who
$$;

-- Who last made a change that has no row of its own, such as a tag or a pin. `change` is a part of
-- its event's detail. If the history does not say, the node's author did.
CREATE FUNCTION code.changed_by(about bytea, its_action text, change jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT author FROM event WHERE node = about AND action = its_action AND detail @> change
                     ORDER BY seq DESC LIMIT 1),
                    (SELECT author FROM node WHERE id = about))
$$;
