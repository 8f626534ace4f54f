-- What launchers kept in their journals, during an outage or offline, and sent later.

-- The entries that have been applied, so that sending one again changes nothing.
CREATE TABLE journal_entry (
    id bytea PRIMARY KEY, -- drawn by the launcher, for which it stands in for `result`
    result bytea          -- what a record became
);

-- A separate attempt held no claim when its journal arrived. It is stored as ended from the start.
ALTER TABLE claim ADD separate boolean NOT NULL DEFAULT false;
ALTER TABLE result ADD separate boolean NOT NULL DEFAULT false;

-- When it was last asked for again, though nothing new was stored below its node.
ALTER TABLE invalidation ADD repeated timestamptz;

-- The last moment at which a server is known to have been able to write a heartbeat. It has one row.

CREATE TABLE claim_clock (
    ticked timestamptz NOT NULL
);

INSERT INTO claim_clock (ticked) VALUES (now());
