/*
 * A statement counts as done only when a primary has committed it, and its standby, if there is
 * one, has confirmed. So a session checks that it is connected to the primary, reads each answer to
 * its end, and treats a commit that did not wait for the standby as a failure. Otherwise a client
 * could be told that a write is safe which a failover then loses.
 *
 * Each transaction begins by setting what expid relies on, whatever the database's defaults are.
 * Otherwise a write could be acknowledged before it is on disk, or an import could never finish
 * under a short statement_timeout. The settings end with the transaction, so a pooler may share
 * connections.
 *
 * No wait is unbounded: the socket is polled, and a statement is given up when its time is over.
 */
#include "store/engine/session.h"

#include "base/thread.h"
#include "store/engine/hosts.h"

#include <libpq-fe.h>
#include <poll.h>
#include <stdatomic.h>

enum {
    POLL_MS = 100,
    CANCEL_SECONDS = 2,
    GREETING_SECONDS = 2,
    BINARY = 1
};

#define OVERSIZED (12 * MIB)

/* Goes up whenever the primary may have changed. It is global, as a process has one database. */
static atomic_uint generation;

void session_reconnect_all(void)
{
    generation++;
}

void session_close(struct session *session)
{
    PQfinish(session->connection);
    session->connection = NULL;
    session->is_oversized = false;
}

void session_reset(struct session *session)
{
    struct pollfd socket = {PQsocket(session->connection), POLLRDHUP, 0};
    if (PQtransactionStatus(session->connection) != PQTRANS_IDLE ||
        session->generation != generation || poll(&socket, 1, 0) != 0)
        session_close(session);
}

void session_release(struct session *session)
{
    if (session->is_oversized || PQtransactionStatus(session->connection) != PQTRANS_IDLE)
        session_close(session);
}

/*
 * Fills in `err` and closes the session. libpq reports a line for each host that it tried, each
 * followed by indented hints, which are left out.
 */
static bool unavailable(struct session *session, struct error *err)
{
    SCOPE(scope);
    struct buffer causes = {.scope = &scope};
    const bool is_lost = PQstatus(session->connection) == CONNECTION_BAD;
    for (const char *line = PQerrorMessage(session->connection); *line;) {
        const size_t size = strcspn(line, "\n");
        if (!causes.size || (is_lost && *line != '\t'))
            buffer_format(&causes, "%s%.*s", causes.size ? "; " : "", (int)size, line);
        line += size + (line[size] == '\n');
    }
    error_set(err, ERROR_UNAVAILABLE, "the database is not available: %s", buffer_text(&causes));
    session_close(session);
    return false;
}

/* If the wait for the standby is cancelled, the commit still succeeds, with only a warning. */
static void on_notice(void *context, const PGresult *notice)
{
    struct session *session = context;
    const char *source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (source && strcmp(source, "SyncRepWaitForLSN") == 0)
        session->is_unconfirmed = true;
}

static void *send_cancel(void *request)
{
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

/*
 * PQcancel can block for ever, so it gets a thread of its own. We still wait for it briefly,
 * because a pooler passes a cancellation on only while our connection is open.
 */
static void cancel(struct session *session)
{
    const pthread_t thread = thread_start(send_cancel, PQgetCancel(session->connection));
    const struct timespec deadline = {.tv_sec = time(NULL) + CANCEL_SECONDS};
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

struct wait {
    double began;
    double timeout;
};

static bool keep_waiting(struct session *session, struct wait wait, struct error *err)
{
    if (session->is_worth_waiting && !session->is_worth_waiting(session->context, err))
        return false;
    if (clock_now() < wait.began + wait.timeout)
        return true;
    /* Cancel only if the poller has just found the database answering, or nobody would hear it. */
    if (session->is_worth_waiting)
        cancel(session);
    return error_set(err, ERROR_UNAVAILABLE, "the database did not answer in %g seconds",
                     wait.timeout);
}

/* Waits until PQgetResult will not block. */
static bool await_result(struct session *session, struct wait wait, enum session_failure *failure,
                         struct error *err)
{
    PGconn *connection = session->connection;
    for (;;) {
        const int unsent = PQflush(connection);
        if (unsent < 0 || PQstatus(connection) == CONNECTION_BAD)
            break;
        if (!unsent && !PQisBusy(connection))
            return true;

        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (poll(&socket, 1, POLL_MS) > 0) {
            if (!PQconsumeInput(connection))
                break;
        } else if (!keep_waiting(session, wait, err)) {
            *failure = SESSION_GIVEN_UP;
            session_close(session);
            return false;
        }
    }
    *failure = SESSION_RETRY;
    return unavailable(session, err);
}

static void describe(struct session *session, const PGresult *result, enum session_failure *failure,
                     struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    /* The first that the SQLSTATE begins with applies. Any other error is not worth a retry. */
    static const struct {
        const char *state;
        enum obstacle obstacle;
    } transient[] = {
        {"08", OBSTACLE_NONE},       /* the connection */
        {"25006", OBSTACLE_NONE},    /* a primary that has become a standby */
        {"25P03", OBSTACLE_NONE},    /* idle_in_transaction_session_timeout */
        {"25P04", OBSTACLE_NONE},    /* transaction_timeout */
        {"3F000", OBSTACLE_NO_CODE}, /* no such schema */
        {"40", OBSTACLE_LOCK},       /* a deadlock */
        {"53", OBSTACLE_NONE},       /* too little memory, disk or connections */
        {"55006", OBSTACLE_LOCK},    /* an object in use */
        {"55P03", OBSTACLE_LOCK},    /* lock_timeout */
        {"57", OBSTACLE_NONE},       /* a shutdown, a cancellation or statement_timeout */
        {"58", OBSTACLE_NONE},       /* I/O */
        {"72000", OBSTACLE_NONE},    /* old_snapshot_threshold */
    };

    /* For a view, PostgreSQL does not tell a missing schema from a missing relation. */
    if (state && strcmp(state, "42P01") == 0 && *session->database->code_schema &&
        strstr(message, session->database->code_schema))
        state = "3F000";

    bool is_transient = !state;
    for (size_t i = 0; !is_transient && i < ARRAY_LEN(transient); i++) {
        is_transient = strncmp(state, transient[i].state, strlen(transient[i].state)) == 0;
        session->obstacle = is_transient ? transient[i].obstacle : OBSTACLE_NONE;
    }

    *failure = is_transient ? SESSION_RETRY : SESSION_REFUSED;
    if (is_transient)
        unavailable(session, err);
    else
        error_set(err, ERROR_SYSTEM, "the database refused a statement: %s (%s)", message, state);
}

/* Of the results so far, keeps the first failure or else the last statement's. Frees the other. */
static PGresult *take_result(struct session *session, PGresult *last, PGresult *next)
{
    const bool is_end = PQresultStatus(next) == PGRES_PIPELINE_SYNC;
    if (is_end)
        PQexitPipelineMode(session->connection);
    const bool keeps_last = !next || is_end || (last && PQresultStatus(last) == PGRES_FATAL_ERROR);
    PQclear(keeps_last ? next : last);
    return keeps_last ? last : next;
}

/* Reads to the end of the answer, since a statement can succeed and its commit still fail. */
static PGresult *collect(struct session *session, bool was_sent, double timeout,
                         enum session_failure *failure, struct error *err)
{
    session->obstacle = OBSTACLE_NONE;
    if (!was_sent) {
        *failure = SESSION_RETRY;
        unavailable(session, err);
        return NULL;
    }

    const struct wait wait = {clock_now(), timeout};
    PGresult *last = NULL;
    session->is_unconfirmed = false;
    while (await_result(session, wait, failure, err)) {
        PGresult *next = PQgetResult(session->connection);
        if (next || PQpipelineStatus(session->connection) != PQ_PIPELINE_OFF) {
            last = take_result(session, last, next);
            continue;
        }
        if (session->is_unconfirmed) {
            *failure = SESSION_RETRY;
            error_set(err, ERROR_UNAVAILABLE, "the database's standby has not confirmed the write");
            break;
        }
        if (PQresultStatus(last) == PGRES_TUPLES_OK || PQresultStatus(last) == PGRES_COMMAND_OK)
            return last;
        describe(session, last, failure, err);
        break;
    }
    PQclear(last);
    return NULL;
}

/*
 * libpq's target_session_attrs would not do: it believes the greeting, which a pooler may have kept
 * from before a failover.
 */
static bool is_primary(struct session *session, double timeout, struct error *err)
{
    static const char sql[] = "SELECT WHERE current_setting('transaction_read_only') = 'off'";
    enum session_failure failure;
    PGresult *result =
        collect(session, PQsendQuery(session->connection, sql), timeout, &failure, err);
    if (!result)
        return false;
    const bool takes_writes = PQntuples(result) == 1;
    PQclear(result);
    return takes_writes ||
           error_set(err, ERROR_UNAVAILABLE, "the database is not available: %s:%s is read-only",
                     PQhost(session->connection), PQport(session->connection));
}

static bool connect_to_first(struct session *session, const struct hosts *hosts, struct error *err)
{
    /* What comes before dbname is a default, which the user's string overrides. */
    static const char *const keys[] = {"connect_timeout",
                                       "tcp_user_timeout",
                                       "application_name",
                                       "dbname",
                                       "client_encoding",
                                       "host",
                                       "hostaddr",
                                       "port",
                                       NULL};
    const char *const values[] = {"2",    "10000",      "expid",          session->database->url,
                                  "UTF8", hosts->names, hosts->addresses, hosts->ports,
                                  NULL};
    session->generation = generation;
    session->connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(session->connection) != CONNECTION_OK ||
        PQsetnonblocking(session->connection, true) != 0)
        return unavailable(session, err);
    PQsetNoticeReceiver(session->connection, on_notice, session);
    return true;
}

/*
 * libpq stops at the first host that answers, even a standby. So each host gets a turn at being
 * first.
 */
static bool connect_now(struct session *session, struct error *err)
{
    /* libpq's own message would quote the string, with its password. */
    PQconninfoOption *parsed = PQconninfoParse(session->database->url, NULL);
    if (!parsed)
        return error_set(err, ERROR_INPUT,
                         "the database must be a URL, as postgresql://USER@HOST/NAME is, "
                         "or a libpq connection string");
    PQconninfoFree(parsed);

    SCOPE(scope);
    struct hosts hosts = {.count = 1};
    for (size_t turn = 0; turn < hosts.count && connect_to_first(session, &hosts, err); turn++) {
        hosts = hosts_rotated(&scope, session->connection);
        if (is_primary(session, GREETING_SECONDS, err))
            return true;
        session_close(session);
    }
    return false;
}

bool session_check_primary(struct session *session, struct error *err)
{
    return session->connection ? is_primary(session, session->timeout, err)
                               : connect_now(session, err);
}

/*
 * The settings as SQL, or "" if none are needed. A script gets SET LOCAL, which may come before a
 * BEGIN that chooses an isolation level. A pipeline, where that would draw a warning, gets one
 * query. The limits on time are only a backstop, as we give a statement up ourselves before them.
 */
static const char *settings_sql(const struct session *session, struct scope *scope, bool is_script)
{
    if (session->only_looks_up || PQtransactionStatus(session->connection) != PQTRANS_IDLE)
        return "";
    const char *limit = scope_format(scope, "%.0fs", 2 * session->timeout);
    const char *const settings[][2] = {{"synchronous_commit", "on"},
                                       {"statement_timeout", limit},
                                       {"lock_timeout", "0"},
                                       {"idle_in_transaction_session_timeout", limit}};
    struct buffer sql = {.scope = scope};
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (is_script)
            buffer_format(&sql, "SET LOCAL %s = '%s';", settings[i][0], settings[i][1]);
        else
            buffer_format(&sql, "%s set_config('%s', '%s', true)", i ? "," : "SELECT",
                          settings[i][0], settings[i][1]);
    return buffer_text(&sql);
}

PGresult *session_send(struct session *session, const struct statement *statement,
                       enum session_failure *failure, struct error *err)
{
    int formats[STATEMENT_MAX_PARAMS];
    size_t sent = 0;
    for (int i = 0; i < statement->count; i++) {
        formats[i] = BINARY;
        sent += (size_t)statement->sizes[i];
    }

    if (!session->connection && !connect_now(session, err)) {
        *failure = SESSION_GIVEN_UP;
        return NULL;
    }
    SCOPE(scope);
    const char *sql = statement_text(&scope, statement, session->database->code_schema);
    const char *settings = settings_sql(session, &scope, false);
    PGconn *connection = session->connection;
    /* All that precedes a pipeline's sync makes one transaction and one trip. */
    const bool was_sent = PQenterPipelineMode(connection) &&
                          (!*settings || PQsendQueryParams(connection, settings, 0, NULL, NULL,
                                                           NULL, NULL, BINARY)) &&
                          PQsendQueryParams(connection, sql, statement->count, statement->types,
                                            statement->values, statement->sizes, formats, BINARY) &&
                          PQpipelineSync(connection);
    PGresult *result = collect(session, was_sent, session->timeout, failure, err);
    session->is_oversized |= sent + PQresultMemorySize(result) > OVERSIZED;
    return result;
}

bool session_query(struct session *session, struct scope *scope, const char *sql,
                   struct params params, struct rows *rows, struct error *err)
{
    SCOPE(scratch);
    struct table row = {0};
    struct statement statement = {.sql = sql};
    table_add_row(&row, &scratch, params);
    statement_bind_row(&statement, &row);

    enum session_failure failure;
    PGresult *result = session_send(session, &statement, &failure, err);
    const struct rows all = rows_adopt(rows ? scope : &scratch, result);
    if (rows)
        *rows = all;
    return result != NULL;
}

bool session_script(struct session *session, const char *sql, struct error *err)
{
    if (!session->connection && !connect_now(session, err))
        return false;
    SCOPE(scope);
    const char *text = scope_format(
        &scope, "%s%s", settings_sql(session, &scope, true),
        statement_text(&scope, &(struct statement){.sql = sql}, session->database->code_schema));
    enum session_failure failure;
    PGresult *result =
        collect(session, PQsendQuery(session->connection, text), session->timeout, &failure, err);
    const bool ok = result != NULL;
    PQclear(result);
    return ok;
}
