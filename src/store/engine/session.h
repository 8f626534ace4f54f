/* One connection to PostgreSQL, for one thread. It keeps no state between transactions. */
#pragma once

#include "base/error.h"
#include "store/engine/rows.h"
#include "store/engine/statement.h"

/* The database, and this server's place in it. */
struct database {
    const char *url;      /* or a libpq connection string */
    char code_schema[32]; /* the name of the schema that holds this release's sql/code/ */
    struct id server;     /* the ID of this server's row in the table `server` */
};

/* The causes of a failure that a caller can do something about. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_LOCK,    /* a deadlock, or a lock that was not granted in time */
    OBSTACLE_NO_CODE, /* the code schema has been dropped */
};

struct session {
    const struct database *database;
    double patience; /* seconds that a statement may take */
    /* Asked now and then while a statement runs, and may be NULL. False abandons the statement. */
    bool (*is_worth_waiting)(void *context, struct error *err);
    void *context;
    enum obstacle obstacle; /* why the last statement failed */

    /* Private. */
    struct pg_conn *connection; /* made when it is needed */
    unsigned era;               /* in which it was made */
    bool is_unconfirmed;        /* the last commit did not wait for the standby */
    bool is_oversized; /* libpq has grown its buffers for a large message, and never shrinks them */
};

/* What came of a statement that failed. */
enum session_failure {
    SESSION_REFUSED, /* PostgreSQL gave an error */
    SESSION_RETRY,   /* a lost connection or a deadlock */
    SESSION_GIVEN_UP,
};

/* Runs one statement, and hands its rows to the scope. `rows` and `scope` may be NULL together. */
bool session_query(struct session *session, struct scope *scope, const char *sql,
                   struct params params, struct rows *rows, struct error *err);

/* Runs statements without parameters or rows, such as BEGIN. */
bool session_script(struct session *session, const char *sql, struct error *err);

/* The form for batches. NULL on failure. */
struct pg_result *session_send(struct session *session, const struct statement *statement,
                               enum session_failure *failure, struct error *err);

/* A pooler keeps a connection open while the primary behind it becomes a standby. */
bool session_check_primary(struct session *session, struct error *err);

/* Drops the connection if it is in a transaction, closed by PostgreSQL, or of an earlier era. */
void session_reset(struct session *session);

/* After a piece of work: drops the connection if it is in a transaction, or holds much memory. */
void session_release(struct session *session);

/* Says that the primary may have changed, so that every session connects anew. Thread-safe. */
void session_begin_era(void);

void session_close(struct session *session);
