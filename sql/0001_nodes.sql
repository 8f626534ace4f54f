-- Nodes and their lineage. A node is never updated or deleted.

-- Numbers every node and event, so that they have one order.
CREATE SEQUENCE happening;

-- There are no foreign keys: checking one locks the parent's row, which a whole sweep shares, and
-- the one function that inserts has already checked.
CREATE TABLE node (
    seq bigint NOT NULL DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    id bytea PRIMARY KEY,
    parent bytea, -- the stage above, on the chain from corpus to checkpoint
    stem bytea,   -- of a model, run or checkpoint: the encoded node above it
    kind text NOT NULL,
    rules text NOT NULL,
    author text NOT NULL,
    taken text COMPRESSION lz4, -- JSON: what the rules took from the first registration
    preimage bytea COMPRESSION lz4 NOT NULL
);
CREATE UNIQUE INDEX node_by_seq ON node (seq);
CREATE INDEX node_by_kind ON node (kind, seq) WHERE kind NOT IN ('model', 'run');
-- Lineage is wide at one place, from an encoded node to its models. The stem reads it in pages.
CREATE INDEX node_by_stem ON node (stem, kind, seq) WHERE stem IS NOT NULL;
CREATE INDEX node_by_parent ON node (parent) WHERE kind <> 'model';

-- Every other parent, at depth 1, and the chain above that parent, at the depths after.
CREATE TABLE link (
    above bytea,
    child bytea,
    depth integer,
    PRIMARY KEY (above, child, depth)
);
CREATE INDEX link_by_child ON link (child) WHERE depth = 1;

-- What look-ups need of a model, in a row that is narrow enough to scan.
CREATE TABLE model (
    recipe bigint NOT NULL,    -- a hash of the config alone
    judged_by bigint NOT NULL, -- stands for the schedule rules; under others, `schedule` is ignored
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

-- What people call a node, and say of it.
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

-- Each gives one row, so that the planner can write it into the query that calls it.
CREATE FUNCTION names_of(id bytea) RETURNS TABLE (names json) LANGUAGE sql STABLE AS $$
    SELECT coalesce(to_json(nullif(ARRAY(SELECT name FROM name WHERE node = id ORDER BY name), '{}')), '[]')
$$;

CREATE FUNCTION tags_of(id bytea) RETURNS TABLE (tags json) LANGUAGE sql STABLE AS $$
    SELECT coalesce(to_json(nullif(ARRAY(SELECT tag FROM tag WHERE node = id ORDER BY tag), '{}')), '[]')
$$;

CREATE TABLE remark (
    node bytea PRIMARY KEY REFERENCES node,
    note text NOT NULL
);

-- Each write that makes no node; a node's row is the record of its own making.
CREATE TABLE event (
    seq bigint PRIMARY KEY DEFAULT nextval('happening'),
    created timestamptz NOT NULL DEFAULT now(),
    author text NOT NULL,
    action text NOT NULL,
    node bytea,
    detail jsonb NOT NULL
);
CREATE INDEX event_by_node ON event (node, seq);

CREATE TABLE profile (
    name text PRIMARY KEY,
    document text NOT NULL,
    seq bigint NOT NULL DEFAULT nextval('happening')
);
CREATE VIEW profile_revision AS SELECT coalesce(max(seq), 0) AS revision FROM profile;
