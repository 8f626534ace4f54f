-- The role for jobs, and the copies of a result.

ALTER TABLE token
    DROP CONSTRAINT token_role_check,
    ADD CONSTRAINT token_role_check CHECK (role IN ('reader', 'job', 'writer', 'admin'));

-- The other locations that hold the same content, as an array of texts in their normal form.
ALTER TABLE result ADD copies jsonb NOT NULL DEFAULT '[]';
CREATE INDEX result_by_copy ON result USING gin (copies jsonb_path_ops) WITH (fastupdate = off)
    WHERE copies <> '[]';
