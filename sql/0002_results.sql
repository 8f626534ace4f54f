-- What has been made, who is making what, and what no longer counts.
--
-- A result or a claim belongs to a node: a run, or a stage with an output. Its subject is what a
-- verdict is about: the run's model, or the stage itself. A run's budget is copied beside it.

CREATE TABLE claim (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    id bytea PRIMARY KEY,
    node bytea NOT NULL,
    subject bytea NOT NULL,
    unit text CHECK (unit IN ('epochs', 'steps')),
    amount float8,
    holder text NOT NULL,
    ttl float8 NOT NULL CHECK (ttl > 0),
    origin bytea, -- the checkpoint that the holder was told to resume from
    author text NOT NULL,
    created timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires timestamptz NOT NULL,
    ended timestamptz,
    outcome text
        CHECK (outcome IN ('finished', 'stopped_early', 'failed', 'taken_over', 'invalidated')),
    detail text,
    CHECK ((ended IS NULL) = (outcome IS NULL))
);
CREATE UNIQUE INDEX one_open_claim ON claim (node) WHERE ended IS NULL;
CREATE INDEX claim_by_subject ON claim (subject);

CREATE VIEW claim_shown AS
SELECT seq, subject, id, node, holder, ttl, origin AS "from",
       ended IS NULL AND expires > clock_timestamp() AS live,
       outcome, detail, author, created, expires, ended
FROM claim;

-- A checkpoint, which is also a node, or a stage's output, which is not.
CREATE TABLE result (
    seq bigint NOT NULL DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    id bytea PRIMARY KEY,
    node bytea NOT NULL,
    subject bytea NOT NULL,
    unit text CHECK (unit IN ('epochs', 'steps')),
    amount float8,
    epoch float8 CHECK (epoch >= 0),
    step float8 CHECK (step >= 0),
    resumable boolean NOT NULL,
    final boolean NOT NULL,
    origin bytea, -- the checkpoint that this training resumed from
    layout text,
    uri text NOT NULL,
    location text COLLATE "C" NOT NULL, -- the uri, spelt one way
    claim bytea,
    digest text,
    bytes bigint CHECK (bytes >= 0),
    metrics jsonb NOT NULL,
    pinned boolean NOT NULL DEFAULT false,
    missing boolean NOT NULL DEFAULT false,
    invalidations bigint[] NOT NULL DEFAULT '{}', -- the seq of each that is in force on it
    author text NOT NULL,
    CHECK (final OR epoch IS NOT NULL OR step IS NOT NULL)
);
CREATE INDEX result_by_subject ON result (subject, seq);
CREATE INDEX result_by_origin ON result (origin) WHERE origin IS NOT NULL;
CREATE INDEX result_by_location ON result USING hash (location); -- too long for a B-tree

CREATE VIEW result_shown AS
SELECT seq, id, node, subject, unit, amount, epoch, step, resumable, final, origin AS "from", layout,
       uri, claim, digest, bytes, metrics::json, pinned, missing, invalidations <> '{}' AS invalid,
       names, author, created
FROM result, names_of(id);

CREATE TABLE invalidation (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    id bytea PRIMARY KEY,
    node bytea NOT NULL,
    reason text NOT NULL,
    counts json NOT NULL,
    author text NOT NULL,
    created timestamptz NOT NULL DEFAULT clock_timestamp(),
    undone timestamptz
);
CREATE INDEX invalidation_in_force ON invalidation (node) WHERE undone IS NULL;
