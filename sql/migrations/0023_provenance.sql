-- Where each attempt came from. Its record is made of parts, such as its packages, and a part is
-- stored once however many attempts have it.

CREATE TABLE provenance_part (
    id bytea PRIMARY KEY, -- the SHA-256 of the name, a line break and the content
    name text NOT NULL,
    content text COMPRESSION lz4 NOT NULL -- JSON, as the server printed it
);

CREATE TABLE provenance (
    claim bytea NOT NULL,
    part bytea NOT NULL,
    PRIMARY KEY (claim, part)
);
