-- The texts that an admin has had removed from everything stored. The texts themselves are not kept:
-- src/identity/secrets/redaction.h says how they are recognized.

CREATE TABLE redaction (
    seq bigint NOT NULL UNIQUE DEFAULT nextval('happening'), -- they apply in this order
    digest bytea PRIMARY KEY,
    size integer NOT NULL CHECK (size >= 8),
    tail integer NOT NULL CHECK (tail BETWEEN 0 AND 65535),
    plain boolean NOT NULL
);
