-- Who did what on each day, the attempts that went wrong, and reuse that grows.

-- The history, counted. sql/code/125_activity.sql explains it, and it can be rebuilt from the history.
CREATE TABLE activity (
    stretch bigint NOT NULL,
    quarter timestamptz NOT NULL, -- of an hour, so that a day may begin in any time zone
    first bigint NOT NULL,        -- the seqs of the first and the last entry that are counted
    last bigint NOT NULL,
    count bigint NOT NULL,
    author text NOT NULL,
    action text NOT NULL,
    type text
);
CREATE INDEX activity_by_stretch ON activity (stretch);
CREATE INDEX activity_by_time ON activity (quarter);
CREATE INDEX activity_by_author ON activity (author, quarter);
CREATE INDEX activity_by_action ON activity (action, quarter);

-- Its one row tells up to which seq the history has been counted.
CREATE TABLE activity_watermark (through bigint NOT NULL);
INSERT INTO activity_watermark VALUES (0);

CREATE INDEX claim_by_outcome ON claim (outcome, seq) WHERE outcome <> 'finished';

-- A run that is later resumed from further on, or found done, has saved that much more.
CREATE FUNCTION tally_further_reuse() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    more float8 := least(new.saved, 1e100) - least(old.saved, 1e100);
BEGIN
    INSERT INTO ledger (hour, epochs_saved, steps_saved)
    VALUES (hour_of(now()), CASE new.unit WHEN 'epochs' THEN more ELSE 0 END,
                            CASE new.unit WHEN 'steps' THEN more ELSE 0 END);
    RETURN NULL;
END $$;
CREATE TRIGGER further_tally AFTER UPDATE OF saved ON reuse FOR EACH ROW EXECUTE FUNCTION tally_further_reuse();
CREATE TRIGGER further_summary AFTER UPDATE OF saved ON reuse FOR EACH ROW EXECUTE FUNCTION outdate_summary();
