-- Removing texts from all that is stored. src/store/redaction/purge.c has the steps.
--
-- The server does the matching, so that no such text is ever in a statement, which PostgreSQL might log.
-- The columns come from the catalog, so that a table which is added later cannot be forgotten.

-- Every column that can hold a user's text, and its form:
--   text, json  as they say. An array is read as JSON.
--   json_text   text that holds JSON
--   preimage    a node's
--   fixed       something that other records refer to, which therefore cannot change
CREATE VIEW code.text_column AS
SELECT relname::text AS tab, attname::text AS col, CASE
    WHEN attname = 'preimage' THEN 'preimage'
    WHEN attname IN ('id', 'author', 'kind', 'rules', 'action', 'scheme', 'from_profile', 'to_profile')
      OR attname = 'name' AND relname IN ('token', 'profile', 'provenance_part') THEN 'fixed'
    WHEN (relname, attname) IN (('node', 'taken'), ('profile', 'document'), ('input_set', 'digests'),
                                ('provenance_part', 'content')) THEN 'json_text'
    WHEN atttypid = 'text'::regtype THEN 'text' ELSE 'json' END AS form,
    format(CASE WHEN attname = 'preimage' THEN '%I'
                WHEN atttypid = 'bytea'::regtype THEN 'code.hex(%I)'
                WHEN atttypid = 'text[]'::regtype THEN 'to_json(%I)::text'
                ELSE '%I::text' END, attname) AS expression
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind = 'r' AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'node'::regclass)
  AND (atttypid = ANY ('{text, text[], json, jsonb}'::regtype[])
       OR atttypid = 'bytea'::regtype AND attname IN ('id', 'preimage'))
  -- These are made again from the others, or hold nothing of a user's.
  AND relname NOT IN ('model', 'block', 'posting', 'export', 'export_page', 'server', 'code_schema',
                      'built_in_profile', 'block_field', 'summary', 'score', 'activity');

-- A mark for "from now on". Whatever commits after this has an xmin that is no older.
CREATE FUNCTION code.present_xid() RETURNS text LANGUAGE sql AS $$
    SELECT pg_snapshot_xmin(pg_current_snapshot())::xid::text
$$;

-- Opens a cursor on a table's texts: in every row, or in those at `places` and those written `since`.
CREATE FUNCTION code.open_texts(its_tab text, since text, places jsonb, locks boolean) RETURNS refcursor
LANGUAGE plpgsql AS $$
DECLARE
    texts refcursor := 'texts';
BEGIN
    OPEN texts NO SCROLL FOR EXECUTE format(
        'SELECT ctid::text AS row_place, %s FROM %I WHERE %s %s',
        (SELECT string_agg(format('%s AS %I', expression, col), ', ') FROM code.text_column WHERE tab = its_tab),
        its_tab,
        CASE WHEN since IS NULL THEN 'true'
             ELSE 'age(xmin) <= age($1::xid) OR ctid IN (SELECT jsonb_array_elements_text($2)::tid)' END,
        CASE WHEN locks THEN 'FOR UPDATE' END)
    USING since, places;
    RETURN texts;
END $$;

-- `changes` has, under the place of each row, an object of its new values.
CREATE FUNCTION code.rewrite_texts(its_tab text, changes jsonb) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
BEGIN
    EXECUTE format(
        'UPDATE %1$I old SET (%2$s) = (SELECT %2$s FROM jsonb_populate_record(old, change.fields)) '
        'FROM jsonb_each($1) change (place, fields) WHERE old.ctid = change.place::tid',
        its_tab,
        (SELECT string_agg(quote_ident(col), ', ') FROM code.text_column WHERE tab = its_tab AND form <> 'fixed'))
    USING changes;
END $$;

-- Stores the new redactions, and locks out writers and the indexer. An older server would go on storing
-- the texts, and would take a redacted node for a damaged one, so from here on none may serve.
CREATE FUNCTION code.begin_redacting(new jsonb, OUT refusal text) LANGUAGE plpgsql AS $$
DECLARE
    first_version CONSTANT bigint := 27;
BEGIN
    IF code.has_server_before(first_version) THEN
        refusal := code.refusal('conflict', '', 'a server of an older release is running; upgrade it first');
        RETURN;
    ELSIF (SELECT oldest_version FROM compatibility) < first_version THEN
        CALL retire_versions_before(first_version);
    END IF;
    UPDATE key_state SET revision = revision + 1;
    LOCK block, posting IN EXCLUSIVE MODE;
    PERFORM code.lock_out_writers();
    INSERT INTO redaction (digest, size, tail, plain)
    SELECT decode(digest, 'hex'), size, tail, plain
    FROM jsonb_to_recordset(new) given (digest text, size integer, tail integer, plain boolean);
END $$;

-- The models that are among these nodes, or are built on a data stage that is.
CREATE FUNCTION code.models_below(ids jsonb) RETURNS SETOF node LANGUAGE sql STABLE AS $$
    WITH RECURSIVE below (id) AS (
        SELECT decode(jsonb_array_elements_text(ids), 'hex')
        UNION
        SELECT node.id FROM below JOIN node ON parent = below.id AND kind IN ('preprocessed', 'encoded'))
    SELECT node.* FROM below JOIN node USING (id) WHERE kind = 'model'
    UNION ALL
    SELECT node.* FROM below JOIN node ON stem = below.id
    WHERE kind = 'model' AND node.id NOT IN (TABLE below)
$$;

CREATE FUNCTION code.open_models_below(ids jsonb) RETURNS refcursor LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    models refcursor := 'models';
BEGIN
    OPEN models NO SCROLL FOR SELECT chain FROM code.models_below(ids) n, code.chain_text(n.id);
    RETURN models;
END $$;

CREATE FUNCTION code.restate_models(
    requests integer[], ids bytea[], corpora bytea[], recipes bigint[], sketches varbit[], rules text[],
    rules_hashes bigint[], schedules bytea[], facets text[])
RETURNS TABLE (request integer) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE model SET (recipe, sketch, rules_hash, schedule, facets) =
        (new.recipe, new.sketch, new.rules_hash, new.schedule, new.its_facets::jsonb)
    FROM unnest(ids, recipes, sketches, rules_hashes, schedules, restate_models.facets)
         new (id, recipe, sketch, rules_hash, schedule, its_facets)
    WHERE model.id = new.id;
END $$;

-- Where reuse keys may have changed: in a corpus, after a seq. An equivalence may concern any model of
-- its corpus. A node of another kind matters to what is built on it, and comes with no corpus.
CREATE FUNCTION code.redacted_corpora(ids jsonb) RETURNS TABLE (corpus bytea, after bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT corpus, CASE WHEN corpus IN (SELECT corpus FROM equivalence JOIN model ON model.id = from_model)
                        THEN 0 ELSE min(seq) - 1 END
    FROM code.models_below(ids) n JOIN model USING (id) GROUP BY corpus
    UNION ALL
    SELECT '', min(seq) - 1 FROM jsonb_array_elements_text(ids) hex JOIN node ON id = decode(hex, 'hex')
    HAVING count(*) > 0
$$;

-- Drops the copies of the old texts. A node is indexed with its ancestors' fields, so the index is made
-- again from the first changed node on.
CREATE FUNCTION code.finish_redacting(ids jsonb, detail jsonb, who text) RETURNS void LANGUAGE sql AS $$
    WITH stale AS (
        UPDATE block SET indexed = 0, defaults = '{}'
        WHERE last >= (SELECT min(seq) FROM jsonb_array_elements_text(ids) hex JOIN node ON node.id = decode(hex, 'hex'))
        RETURNING id),
    unlisted AS (DELETE FROM block_field WHERE block IN (TABLE stale))
    DELETE FROM posting WHERE block IN (TABLE stale);
    INSERT INTO stale_summary SELECT decode(hex, 'hex') FROM jsonb_array_elements_text(ids) hex;
    SELECT code.drop_stale_summaries();
    SELECT code.forget_sketches() WHERE ids <> '[]';
    DELETE FROM export;
    SELECT code.end_joined_claims(who) WHERE ids <> '[]';
    SELECT code.add_event(who, 'registry.redacted', NULL, detail);
$$;
