-- Lets a verdict read a few of a model's checkpoints in place of all. sql/code/055_shortlist.sql
-- explains how.

-- A hash of all that the reuse rule reads of a checkpoint, apart from its position. One that ends its
-- run, or lies beyond it, is a series by itself.
ALTER TABLE result ADD series bigint NOT NULL GENERATED ALWAYS AS (hash_record_extended(ROW(
    node, claim, origin, input_set, pending, withheld, missing, invalidations = '{}', resumable, intermediate,
    layout, resume, budget_free, basis, budget_use, decay, epoch > 0, step > 0,
    CASE WHEN final OR CASE unit WHEN 'epochs' THEN epoch ELSE step END > amount THEN id END), 0)) STORED;

-- Each series in the order of position: by the unit of its budget, and then by the other.
CREATE INDEX result_by_series ON result (
    subject, series, coalesce(CASE unit WHEN 'epochs' THEN epoch ELSE step END, -1),
    (CASE unit WHEN 'epochs' THEN step ELSE epoch END), seq);

-- And in the order of recording, which is another if an attempt goes back.
CREATE INDEX result_by_series_age ON result (subject, series, seq);

CREATE INDEX result_final ON result (subject, amount) WHERE final;

-- With these, a subject's state_version costs the same however much it has behind it.
CREATE INDEX result_pending_by_subject ON result (subject) WHERE pending;
CREATE INDEX claim_open_by_subject ON claim (subject) WHERE ended IS NULL;
