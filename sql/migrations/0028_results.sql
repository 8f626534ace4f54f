-- What the table of results is read from. The indexer makes all of it from other tables, so none of it
-- is exported. sql/code/135_fields.sql and 142_summaries.sql explain it.

-- Each field that some node of a block has a value for.
CREATE TABLE block_field (
    block bigint,
    value_hash bigint, -- NULL if the nodes that have the field differ in it
    name bytea,        -- a term's subject and name
    holders varbit,    -- NULL if all the block's nodes have it
    PRIMARY KEY (block, name)
);
ALTER TABLE block ADD fields_listed bigint NOT NULL DEFAULT 0; -- block_field covers the nodes up to this seq

-- A trigger, because an older server may be the one that starts to index a block again.
CREATE FUNCTION forget_fields() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    new.fields_listed := 0;
    RETURN new;
END $$;
CREATE TRIGGER reindexed BEFORE UPDATE OF indexed ON block
FOR EACH ROW WHEN (new.indexed < old.indexed) EXECUTE FUNCTION forget_fields();

-- How far a run has come with one set of inputs. A run without a valid checkpoint has no summary.
CREATE TABLE summary (
    key bigint PRIMARY KEY,     -- the run's seq, shifted left by 16 bits, plus a count from 0
    shape bigint NOT NULL,      -- a hash of the names of its scores
    is_done boolean NOT NULL,
    is_newest boolean NOT NULL, -- of its run's summaries
    model bytea NOT NULL,
    checkpoint bytea NOT NULL,  -- the result, or else the newest
    lender bytea,               -- the model of that checkpoint, if another run made it
    evaluations jsonb NOT NULL  -- for each label, the IDs of the node and of the checkpoint
);
CREATE INDEX summary_by_model ON summary (model);
CREATE INDEX summary_by_lender ON summary (lender) WHERE lender IS NOT NULL;
CREATE INDEX summary_by_shape ON summary (shape, key);
CREATE INDEX summary_not_first ON summary (key) WHERE key & 65535 > 0;

-- A number in a summary: its position, a metric, or a metric of an evaluation.
CREATE TABLE score (
    key bigint,
    value float8,  -- NULL if only earlier checkpoints have it
    name text COLLATE "C",
    lowest bytea,  -- the checkpoints of the curve with its extremes; NULL for an evaluation's metric
    highest bytea,
    PRIMARY KEY (key, name)
);
CREATE INDEX score_by_name ON score (name, value, key);

-- The models and stages whose results have changed since summaries were last made of them. Writers
-- only append here. NULL stands for every model with a summary that rests on another model's result.
CREATE TABLE stale_summary (subject bytea);
INSERT INTO stale_summary
SELECT subject FROM result UNION SELECT parent FROM reuse JOIN node ON id = run;

CREATE FUNCTION outdate_summary() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF tg_table_name = 'result' THEN
        INSERT INTO stale_summary VALUES (coalesce(new.subject, old.subject));
    ELSIF tg_table_name = 'reuse' THEN
        INSERT INTO stale_summary SELECT parent FROM node WHERE id = new.run;
    ELSE
        INSERT INTO stale_summary VALUES (NULL);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER summary AFTER INSERT OR UPDATE OR DELETE ON result
FOR EACH ROW EXECUTE FUNCTION outdate_summary();
CREATE TRIGGER summary AFTER INSERT ON reuse FOR EACH ROW EXECUTE FUNCTION outdate_summary();
CREATE TRIGGER summary AFTER UPDATE ON equivalence EXECUTE FUNCTION outdate_summary();
