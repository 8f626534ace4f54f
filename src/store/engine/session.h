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
    double timeout; /* the seconds that a statement may take */
    /* Asked now and then while a statement runs, and may be NULL. False abandons the statement. */
    bool (*is_worth_waiting)(void *context, struct error *err);
    void *context;
    bool only_looks_up; /* Its statements are brief reads, so they take the database's defaults. */
    enum obstacle obstacle; /* why the last statement failed */

    /* Private. */
    struct pg_conn *connection; /* made when it is needed */
    unsigned generation;        /* counts the calls of session_reconnect_all before it was made */
    bool is_unconfirmed;        /* the last commit did not wait for the standby */
    bool is_oversized; /* libpq has grown its buffers for a large message, and never shrinks them */
};

/* What to do about a statement that failed. */
enum session_failure {
    SESSION_REFUSED, /* PostgreSQL gave an error that a retry would only repeat */
    SESSION_RETRY,   /* a lost connection or a deadlock */
    SESSION_GIVEN_UP,
};

/* Runs one statement, and hands its rows to the scope. `rows` and `scope` may be NULL together. */
bool session_query(struct session *session, struct scope *scope, const char *sql,
                   struct params params, struct rows *rows, struct error *err);

/* Runs statements without parameters or rows, such as BEGIN. */
bool session_script(struct session *session, const char *sql, struct error *err);

/* Runs a statement that is already bound. The caller frees the result, which is NULL on failure. */
struct pg_result *session_send(struct session *session, const struct statement *statement,
                               enum session_failure *failure, struct error *err);

/*
 * Checks that the connection leads to the primary. A pooler keeps it open even when the primary
 * behind it becomes a standby.
 */
bool session_check_primary(struct session *session, struct error *err);

/*
 * Before a piece of work: drops the connection if it is in a transaction, has been closed by
 * PostgreSQL, or was made before the last call of session_reconnect_all.
 */
void session_reset(struct session *session);

/* After a piece of work: drops the connection if it is in a transaction or holds much memory. */
void session_release(struct session *session);

/* Makes every session connect again, because the primary may have changed. Thread-safe. */
void session_reconnect_all(void);

void session_close(struct session *session);
