-- Equivalences, and the reuse keys that they give. sql/code/025_keys.sql explains the keys.

-- It has either two models, or two profiles.
CREATE TABLE equivalence (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    id bytea PRIMARY KEY,
    from_model bytea,
    to_model bytea,
    from_profile text,
    to_profile text,
    terms jsonb NOT NULL,  -- `any_value`, `files` and `inputs`
    adopts boolean NOT NULL DEFAULT false, -- it only gives `to_model` the withheld results of `from_model`
    reason text NOT NULL,
    author text NOT NULL,
    created timestamptz NOT NULL DEFAULT clock_timestamp(),
    undone timestamptz,
    withdrawn json,        -- the counts of what undoing it withdrew
    CHECK (num_nonnulls(from_model, to_model) + num_nonnulls(from_profile, to_profile) = 2
           AND (from_model IS NULL) = (to_model IS NULL))
);
CREATE INDEX equivalence_adopting ON equivalence (to_model) WHERE adopts AND undone IS NULL;

-- Its one row counts the changes of keys, and has a digest of the built-in equivalences under which
-- the stored keys were worked out.
CREATE TABLE key_state (revision bigint NOT NULL, built_ins bytea);
INSERT INTO key_state (revision) VALUES (0);

-- A node that has no row here has its ID as its key.
CREATE TABLE reuse_key (
    revision bigint NOT NULL DEFAULT 0, -- at which the key last changed; 0 if it never has
    node bytea PRIMARY KEY,
    key bytea NOT NULL,
    former bytea, -- the key before that change
    code bytea NOT NULL, -- see src/reuse/keys/key.h for these two
    trail bytea NOT NULL
);
CREATE INDEX reuse_key_by_key ON reuse_key (key);

-- Those rows of reuse_key whose node has results or claims. Many models may share a key and have
-- nothing to offer, and a look-up should not have to visit them.
CREATE TABLE lender (
    node bytea PRIMARY KEY,
    key bytea NOT NULL
);
CREATE INDEX lender_by_key ON lender (key);

-- The names that the models of some code have recorded as inputs. The empty name says only that one
-- of them has reported its inputs. A name may occur twice, so that no writer waits for another.
CREATE TABLE code_read (
    code bytea NOT NULL,
    name text NOT NULL
);
CREATE INDEX code_read_by_code ON code_read (code, md5(name));

-- If the holder was offered `origin` although some inputs had been edited: their new digests, and
-- the equivalences that declared the edits harmless.
ALTER TABLE claim ADD edited jsonb, ADD rests_on jsonb;
