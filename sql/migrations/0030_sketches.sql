-- What the nearest models are found by. The indexer fills it, so that a registration need not.
-- sql/code/045_nearest.sql explains it.

CREATE TABLE sketch_block (
    number integer,          -- from 0; only a corpus's last block can have room left
    corpus bytea,
    quarters bytea NOT NULL, -- for each model, the first 16 bytes of its sketch
    ids bytea NOT NULL,
    PRIMARY KEY (corpus, number)
);
ALTER TABLE sketch_block ALTER corpus SET STORAGE PLAIN, ALTER quarters SET STORAGE PLAIN, ALTER ids SET STORAGE PLAIN;

CREATE TABLE model_recipe (
    recipe bigint NOT NULL,
    id bytea NOT NULL
);
CREATE INDEX model_recipe_by_recipe ON model_recipe (recipe);

-- Its one row tells up to which seq the models are in those two tables.
CREATE TABLE sketch_watermark (through bigint NOT NULL);
INSERT INTO sketch_watermark VALUES (0);

-- An older server gives the same explanations without these, by a scan.
DROP INDEX model_by_corpus, model_by_recipe;
