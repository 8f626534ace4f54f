-- The tables of a new database. With them come the few functions and views that must outlive any
-- one release: those of triggers, and those that other programs read. All others are in sql/code/.
--
-- A database of format 1 is at version 18, and runs from_format_1.sql in place of this file. The
-- two must end up the same, which tests/api/formats.c checks.

-- Nodes and their lineage. A node is never updated or deleted.

-- Gives every node and event its `seq`, so that they all have one order.
CREATE SEQUENCE happening;

-- There are no foreign keys. Checking one would lock the parent's row, which a whole sweep shares,
-- and the functions that insert nodes check the parents themselves.
CREATE TABLE node (
    seq bigint NOT NULL DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    id bytea PRIMARY KEY,
    parent bytea, -- the stage above, on the chain from corpus to checkpoint
    stem bytea,   -- of a model, run or checkpoint: the encoded node above it
    kind text NOT NULL,
    rules text NOT NULL,
    author text NOT NULL,
    taken text COMPRESSION lz4, -- JSON: what the rules removed from the config, as first registered
    preimage bytea COMPRESSION lz4 NOT NULL
);
CREATE UNIQUE INDEX node_by_seq ON node (seq);
CREATE INDEX node_by_kind ON node (kind, seq) WHERE kind NOT IN ('model', 'run');
-- An encoded node may have millions of models, runs and checkpoints. This index reads them in
-- pages.
CREATE INDEX node_by_stem ON node (stem, kind, seq) WHERE stem IS NOT NULL;
CREATE INDEX node_by_parent ON node (parent) WHERE kind <> 'model';

-- A node's extra parents, such as the checkpoint that it fine-tunes, at depth 1; and the stages
-- above each of those, at the depths that follow.
CREATE TABLE link (
    above bytea,
    child bytea,
    depth integer,
    PRIMARY KEY (above, child, depth)
);
CREATE INDEX link_by_child ON link (child) WHERE depth = 1;

-- What look-ups need of a model, in a row that is narrow enough to scan.
CREATE TABLE model (
    recipe bigint NOT NULL,     -- a hash of the config alone
    rules_hash bigint NOT NULL, -- of the rules that gave `schedule`, which is ignored under any others
    id bytea PRIMARY KEY,
    corpus bytea NOT NULL,
    sketch bit(512) NOT NULL,
    rules text NOT NULL,
    schedule bytea NOT NULL,
    facets jsonb
);
CREATE INDEX model_by_corpus ON model (corpus);
CREATE INDEX model_by_recipe ON model (recipe);
CREATE INDEX model_by_facet ON model USING gin (jsonb_path_query_array(facets, '$.*') jsonb_path_ops)
    WHERE facets IS NOT NULL;

-- Other systems' hashes.
CREATE TABLE fingerprint (
    scheme text,
    value text,
    node bytea,
    PRIMARY KEY (scheme, value, node)
);
CREATE INDEX fingerprint_by_node ON fingerprint (node);

-- Names, tags and notes.
CREATE TABLE name (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    name text COLLATE "C" PRIMARY KEY,
    node bytea NOT NULL REFERENCES node,
    author text NOT NULL,
    updated timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX name_by_node ON name (node, name);

CREATE TABLE tag (
    tag text,
    node bytea REFERENCES node,
    PRIMARY KEY (tag, node)
);
CREATE INDEX tag_by_node ON tag (node, tag);

CREATE TABLE remark (
    node bytea PRIMARY KEY REFERENCES node,
    note text NOT NULL
);

-- Each write that makes no node. A node needs no event, since its own row says who made it and
-- when.
CREATE TABLE event (
    seq bigint PRIMARY KEY DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    author text NOT NULL,
    action text NOT NULL,
    node bytea,
    detail jsonb NOT NULL
);
CREATE INDEX event_by_node ON event (node, seq);
CREATE INDEX event_by_time ON event (created, node);
CREATE INDEX event_by_name ON event ((detail ->> 'name'), seq)
    WHERE action IN ('name.set', 'name.removed');

CREATE TABLE profile (
    name text PRIMARY KEY,
    document text NOT NULL,
    seq bigint NOT NULL DEFAULT nextval('happening')
);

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
CREATE INDEX claim_failed ON claim (node) WHERE outcome IN ('failed', 'taken_over');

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
    location text COLLATE "C" NOT NULL, -- the uri in a normal form, for comparing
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
CREATE INDEX result_lost ON result (id) WHERE missing OR invalidations <> '{}';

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

-- Tokens, of which only digests are kept. A ticket is exchanged once for a session, and both carry
-- the name of the token that they came from.

CREATE TABLE token (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    changed bigint NOT NULL DEFAULT nextval('happening'),
    digest bytea PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('token', 'ticket', 'session')),
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('reader', 'writer', 'admin')),
    author text NOT NULL,
    created timestamptz NOT NULL DEFAULT now(),
    expires timestamptz, -- for a ticket, when the session made from it will expire
    revoked timestamptz
);

-- Each run that a launcher was told to resume or that was found done, with the budget that this
-- saved.
CREATE TABLE reuse (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    run bytea PRIMARY KEY,
    unit text CHECK (unit IN ('epochs', 'steps')),
    saved float8 NOT NULL
);

-- The search index, which sql/code/130_index.sql explains.

CREATE TABLE block (
    id bigint PRIMARY KEY, -- the seq of its first node
    last bigint NOT NULL,
    indexed bigint NOT NULL DEFAULT 0, -- the nodes up to this seq have their postings
    earliest timestamptz NOT NULL,     -- bounds on when they were made, which need not be tight
    latest timestamptz NOT NULL,
    size integer NOT NULL,
    kind text NOT NULL,
    defaults jsonb NOT NULL DEFAULT '{}', -- for each profile met, the hash of its defaults at the time
    seqs bigint[] COMPRESSION lz4 NOT NULL
);
CREATE INDEX block_by_kind ON block (kind, id);

CREATE TABLE posting (
    block bigint,
    first integer NOT NULL, -- the place in the block, from 0, that the first bit stands for
    term bytea,
    bits varbit NOT NULL,
    PRIMARY KEY (block, term)
);

-- Its one row tells up to which seq the nodes are in blocks.
CREATE TABLE index_watermark (through bigint NOT NULL);
INSERT INTO index_watermark VALUES (0);

-- Totals by the hour.

CREATE TABLE tally (
    hour timestamptz PRIMARY KEY,
    models bigint NOT NULL DEFAULT 0,
    runs bigint NOT NULL DEFAULT 0,
    checkpoints bigint NOT NULL DEFAULT 0,
    hits bigint NOT NULL DEFAULT 0, -- among the runs made in this hour
    epochs_saved float8 NOT NULL DEFAULT 0,
    steps_saved float8 NOT NULL DEFAULT 0,
    bytes_added float8 NOT NULL DEFAULT 0,
    live_claims bigint NOT NULL DEFAULT 0 -- the most that were seen
);

-- What has yet to be added to the tally. Writers only append here, so that they share no row.
CREATE TABLE ledger (LIKE tally INCLUDING DEFAULTS);

-- Its one row tells up to which seq the nodes have been counted into the ledger.
CREATE TABLE tally_watermark (through bigint NOT NULL);
INSERT INTO tally_watermark VALUES (0);

CREATE FUNCTION hour_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT date_bin('1 hour', moment, to_timestamp(0))
$$;

-- What each node adds to the totals.
CREATE VIEW node_entry AS
SELECT seq, hour_of(created) AS hour, (kind = 'model')::integer AS models,
       (kind = 'run')::integer AS runs, (kind = 'checkpoint')::integer AS checkpoints
FROM node;

CREATE FUNCTION tally_reuse() RETURNS trigger LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_material = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_memoize = off SET work_mem = '64MB' AS $$
BEGIN
    INSERT INTO ledger (hour, hits, epochs_saved, steps_saved) VALUES
        (hour_of(coalesce((SELECT created FROM node WHERE id = new.run), new.created)), 1, 0, 0),
        (hour_of(new.created), 0, CASE new.unit WHEN 'epochs' THEN least(new.saved, 1e100) ELSE 0 END,
                                  CASE new.unit WHEN 'steps' THEN least(new.saved, 1e100) ELSE 0 END);
    RETURN NULL;
END $$;
CREATE TRIGGER tally AFTER INSERT ON reuse FOR EACH ROW EXECUTE FUNCTION tally_reuse();

CREATE FUNCTION tally_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    added bigint := coalesce(CASE WHEN NOT new.missing THEN new.bytes END, 0)
                  - coalesce(CASE WHEN NOT old.missing THEN old.bytes END, 0);
BEGIN
    INSERT INTO ledger (hour, bytes_added)
    SELECT hour_of(CASE tg_op WHEN 'INSERT' THEN new.created ELSE now() END), added WHERE added <> 0;
    RETURN NULL;
END $$;
CREATE TRIGGER tally AFTER INSERT OR UPDATE OF bytes, missing ON result
FOR EACH ROW WHEN (new.bytes IS NOT NULL) EXECUTE FUNCTION tally_bytes();

CREATE VIEW live_claim AS SELECT id FROM claim WHERE ended IS NULL AND expires > now();

-- The views that docs/monitoring.md offers to other programs. Each groups or joins, so none can be
-- written through.
CREATE VIEW report_hourly AS
SELECT hour AS time, sum(models)::bigint AS models, sum(runs)::bigint AS runs,
       sum(checkpoints)::bigint AS checkpoints, sum(hits)::bigint AS hits,
       sum(epochs_saved) AS epochs_saved, sum(steps_saved) AS steps_saved,
       sum(bytes_added) AS bytes_added, sum(sum(bytes_added)) OVER (ORDER BY hour) AS bytes_held,
       max(live_claims) AS live_claims
FROM (TABLE tally
      UNION ALL
      TABLE ledger
      UNION ALL
      SELECT hour, models, runs, checkpoints, 0, 0, 0, 0, 0 FROM node_entry
      WHERE seq > (SELECT through FROM tally_watermark) AND seq <= (SELECT max(seq) FROM node)
      UNION ALL
      SELECT hour_of(now()), 0, 0, 0, 0, 0, 0, 0, count(*) FROM live_claim) parts
GROUP BY hour;

CREATE VIEW report_claims AS
SELECT claim.created AS time, encode(claim.id, 'hex') AS id, encode(node, 'hex') AS node, kind, holder,
       claim.author, ended IS NULL AND expires > clock_timestamp() AS live, outcome, ended
FROM claim JOIN node ON node.id = claim.node;

CREATE VIEW report_checkpoints AS
SELECT created AS time, encode(result.id, 'hex') AS id, encode(node, 'hex') AS run,
       encode(subject, 'hex') AS model, rules AS profile, author, epoch, step, bytes, missing,
       invalidations <> '{}' AS invalid, metrics::json
FROM result JOIN model ON model.id = subject;

-- The snapshots of exports that are being read.

CREATE UNLOGGED TABLE export (
    id bytea PRIMARY KEY,
    used timestamptz NOT NULL DEFAULT now()
);

CREATE UNLOGGED TABLE export_page (
    export bytea REFERENCES export ON DELETE CASCADE,
    page bigint,
    seqs bigint[] NOT NULL,                  -- for each line, its node or event, if it has one
    records text[] COMPRESSION lz4 NOT NULL, -- for each line, what else it holds
    PRIMARY KEY (export, page)
);

-- The releases that share this database. A release's `version` is the number of its last migration.

-- Each schema into which a release has loaded its sql/code/.
CREATE TABLE code_schema (
    name text PRIMARY KEY,
    version bigint NOT NULL,
    loaded timestamptz NOT NULL DEFAULT now()
);

-- Each server that is running, or was a moment ago.
CREATE TABLE server (
    id bytea PRIMARY KEY,
    release text NOT NULL,
    version bigint NOT NULL,
    code_schema text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(), -- when it started, or came back after a gap
    seen timestamptz NOT NULL DEFAULT now()
);

-- The names that no team may store, since some release has a built-in profile of that name.
CREATE TABLE built_in_profile (name text PRIMARY KEY);

-- Its one row has the oldest version that may serve this database.
CREATE TABLE compatibility (oldest_version bigint NOT NULL);
INSERT INTO compatibility VALUES (19);

-- A migration that older servers cannot work with calls this first, with its own number. Their
-- code goes in the same transaction, so that not one more of their calls succeeds.
CREATE PROCEDURE retire_versions_before(oldest bigint) LANGUAGE plpgsql AS $$
DECLARE
    retired text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('expid'), 0);
    UPDATE compatibility SET oldest_version = greatest(oldest_version, oldest);
    DELETE FROM server WHERE version < oldest;
    FOR retired IN DELETE FROM code_schema WHERE version < oldest RETURNING name LOOP
        EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', retired);
    END LOOP;
END $$;
