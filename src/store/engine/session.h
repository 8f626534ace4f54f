/* One connection to PostgreSQL, for one thread. It keeps no state between transactions. */
#pragma once

#include "base/error.h"
#include "store/engine/param.h"
#include "store/engine/rows.h"

struct session {
    const char *database; /* a libpq connection string or URL */
    double patience;      /* seconds that a statement may take */
    /* Asked now and then while a statement runs, and may be NULL. False abandons the statement. */
    bool (*is_worth_waiting)(void *context, struct error *err);
    void *context;
    bool is_swollen; /* libpq keeps its buffers at the size of the largest message */

    /* Private. */
    struct pg_conn *connection; /* made when it is needed */
    unsigned era;               /* in which it was made */
    bool is_unconfirmed;        /* the last commit did not wait for the standby */
};

/* What came of a statement that failed. */
enum session_failure {
    SESSION_REFUSED, /* PostgreSQL gave an error */
    SESSION_RETRY,   /* a lost connection or a deadlock */
    SESSION_GIVEN_UP,
};

/* Runs one statement, and hands its rows to the scope. `rows` may be NULL. */
bool session_query(struct session *session, struct scope *scope, const char *sql,
                   struct params params, struct rows *rows, struct error *err);

/* Runs statements without parameters or rows, such as BEGIN. */
bool session_script(struct session *session, const char *sql, struct error *err);

enum {
    SESSION_MAX_PARAMS = 48
};

/* A statement's parameters in binary form, borrowed. A type of 0 is left to PostgreSQL. */
struct statement {
    const char *sql;
    int count;
    unsigned types[SESSION_MAX_PARAMS];
    const char *values[SESSION_MAX_PARAMS];
    int sizes[SESSION_MAX_PARAMS];
};

/* A value without data is NULL. */
void statement_bind(struct statement *statement, unsigned type, struct bytes value);

/* The form for batches. NULL on failure. */
struct pg_result *session_send(struct session *session, const struct statement *statement,
                               enum session_failure *failure, struct error *err);

/* A pooler keeps a connection open while the primary behind it becomes a standby. */
bool session_check_primary(struct session *session, struct error *err);

/* Drops the connection if it is in a transaction, closed by PostgreSQL, or of an earlier era. */
void session_reset(struct session *session);

/* Says that the primary may have changed, so that every session connects anew. Thread-safe. */
void session_begin_era(void);

void session_close(struct session *session);
