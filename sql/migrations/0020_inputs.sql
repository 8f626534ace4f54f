-- What a result depends on besides its config: the budget, its inputs, and the resumes behind it.

-- The names that a training read, each with its digest. Many results share one set.
CREATE TABLE input_set (
    id bytea PRIMARY KEY, -- the SHA-256 of `digests`
    digests text COMPRESSION lz4 NOT NULL -- a JSON object, as jsonb prints it
);

ALTER TABLE result
    ADD input_set bytea,                          -- NULL if it has no inputs
    ADD pending boolean NOT NULL DEFAULT false,   -- its launcher has yet to report its inputs
    ADD budget_free boolean,
    ADD basis text CHECK (basis IN ('code', 'declared')),
    ADD budget_use text,
    ADD decay jsonb,
    ADD intermediate boolean NOT NULL DEFAULT false,
    ADD best boolean NOT NULL DEFAULT false,
    ADD resume text CHECK (resume IN ('exact', 'random', 'lossy')),
    ADD exact boolean,                            -- of the resumes behind it; NULL if unknown
    ADD outcome text CHECK (outcome IN ('finished', 'stopped_early')), -- NULL unless it ends its run
    ADD CHECK ((budget_free IS TRUE) = (basis IS NOT NULL));

-- From now on the server works out these two when it records a result.
UPDATE result SET
    exact = CASE WHEN origin IS NULL THEN true END,
    outcome = CASE
        WHEN final AND CASE unit WHEN 'epochs' THEN epoch WHEN 'steps' THEN step END <= amount - 1
        THEN 'stopped_early'
        WHEN final OR CASE unit WHEN 'epochs' THEN epoch WHEN 'steps' THEN step END >= amount
        THEN 'finished' END;

CREATE INDEX result_with_inputs ON result (subject) WHERE input_set IS NOT NULL;
CREATE INDEX result_pending ON result (claim) WHERE pending;

-- What a result takes from the claim that it is recorded under.
ALTER TABLE claim
    ADD reports_inputs boolean NOT NULL DEFAULT false, -- so a result without any is pending
    ADD budget_free boolean,
    ADD decay jsonb,
    ADD exact boolean; -- of resuming from `origin`, if it has one
