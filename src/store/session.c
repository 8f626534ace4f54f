#include "store/session.h"

#include "base/clock.h"

#include <assert.h>
#include <libpq-fe.h>
#include <poll.h>

enum {
    MAX_PARAMS = 48,
    GLANCE_MS = 100,
    BINARY = 1
};

void session_close(struct session *session)
{
    PQfinish(session->connection);
    session->connection = NULL;
}

void session_reset(struct session *session)
{
    struct pollfd socket = {PQsocket(session->connection), POLLRDHUP, 0};
    if (PQtransactionStatus(session->connection) != PQTRANS_IDLE || poll(&socket, 1, 0) != 0)
        session_close(session);
}

static bool unavailable(struct session *session, struct error *err)
{
    const char *message = PQerrorMessage(session->connection);
    error_set(err, ERROR_UNAVAILABLE, "the database is not available: %.*s",
              (int)strcspn(message, "\n"), message);
    session_close(session);
    return false;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static bool connect_now(struct session *session, struct error *err)
{
    /* libpq's own message would quote the string, with its password. */
    PQconninfoOption *parsed = PQconninfoParse(session->database, NULL);
    if (!parsed)
        return error_set(err, ERROR_INPUT,
                         "the database must be a URL, as postgresql://USER@HOST/NAME is, "
                         "or a libpq connection string");
    PQconninfoFree(parsed);

    /* What comes before dbname is a default, which the user's string overrides. */
    static const char *const keys[] = {"connect_timeout",
                                       "tcp_user_timeout",
                                       "application_name",
                                       "target_session_attrs",
                                       "dbname",
                                       "client_encoding",
                                       NULL};
    const char *const values[] = {"2",    "10000", "expid", "read-write", session->database,
                                  "UTF8", NULL};
    session->connection = PQconnectdbParams(keys, values, true);
    if (PQstatus(session->connection) != CONNECTION_OK ||
        PQsetnonblocking(session->connection, true) != 0)
        return unavailable(session, err);
    PQsetNoticeProcessor(session->connection, ignore_notice, NULL);
    return true;
}

static void cancel(struct session *session)
{
    char ignored[256];
    PGcancel *request = PQgetCancel(session->connection);
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
}

static bool keep_waiting(struct session *session, double deadline, struct error *err)
{
    if (session->is_worth_waiting && !session->is_worth_waiting(session->context, err))
        return false;
    if (clock_now() < deadline)
        return true;
    /* Cancelling blocks, so it is only for a database that is known to be answering. */
    if (session->is_worth_waiting)
        cancel(session);
    return error_set(err, ERROR_UNAVAILABLE, "the database did not answer in %g seconds",
                     session->patience);
}

/* Waits until PQgetResult will not block. */
static bool await_result(struct session *session, double deadline, enum session_failure *failure,
                         struct error *err)
{
    PGconn *connection = session->connection;
    for (;;) {
        const int unsent = PQflush(connection);
        if (unsent < 0)
            break;
        if (!unsent && !PQisBusy(connection))
            return true;

        struct pollfd socket = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (poll(&socket, 1, GLANCE_MS) > 0) {
            if (!PQconsumeInput(connection))
                break;
        } else if (!keep_waiting(session, deadline, err)) {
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
    /* The connection, a deadlock, resources, a shutdown, I/O; and a primary that no longer is. */
    static const char *const passing[] = {"08", "40", "53", "57", "58", "25006"};

    bool is_passing = !state;
    for (size_t i = 0; state && i < ARRAY_LEN(passing); i++)
        is_passing |= strncmp(state, passing[i], strlen(passing[i])) == 0;

    *failure = is_passing ? SESSION_RETRY : SESSION_REFUSED;
    if (is_passing)
        unavailable(session, err);
    else
        error_set(err, ERROR_SYSTEM, "the database refused a statement: %s (%s)", message, state);
}

/* Reads to the end of the answer, since a statement can succeed and its commit still fail. */
static PGresult *collect(struct session *session, bool was_sent, enum session_failure *failure,
                         struct error *err)
{
    if (!was_sent) {
        *failure = SESSION_RETRY;
        unavailable(session, err);
        return NULL;
    }

    const double deadline = clock_now() + session->patience;
    PGresult *last = NULL;
    while (await_result(session, deadline, failure, err)) {
        PGresult *next = PQgetResult(session->connection);
        if (next) {
            PQclear(last);
            last = next;
            continue;
        }
        if (PQresultStatus(last) == PGRES_TUPLES_OK || PQresultStatus(last) == PGRES_COMMAND_OK)
            return last;
        describe(session, last, failure, err);
        break;
    }
    PQclear(last);
    return NULL;
}

PGresult *session_send(struct session *session, const char *sql, struct bytes encoded,
                       const unsigned *types, enum session_failure *failure, struct error *err)
{
    const char *values[MAX_PARAMS];
    int sizes[MAX_PARAMS];
    int formats[MAX_PARAMS];
    int count = 0;
    for (; encoded.size; count++) {
        assert(count < MAX_PARAMS);
        const struct bytes value = param_take(&encoded);
        values[count] = value.data;
        sizes[count] = (int)value.size;
        formats[count] = BINARY;
    }

    if (!session->connection && !connect_now(session, err)) {
        *failure = SESSION_GIVEN_UP;
        return NULL;
    }
    const bool was_sent =
        PQsendQueryParams(session->connection, sql, count, types, values, sizes, formats, BINARY);
    return collect(session, was_sent, failure, err);
}

static void release_result(void *result)
{
    PQclear(result);
}

bool session_query(struct session *session, struct scope *scope, const char *sql,
                   struct params params, struct rows *rows, struct error *err)
{
    SCOPE(scratch);
    struct buffer encoded = {.scope = &scratch};
    unsigned *types = SCOPE_ARRAY(&scratch, unsigned, params.count);
    for (size_t i = 0; i < params.count; i++) {
        param_append(&encoded, &params.items[i]);
        types[i] = params.items[i].type;
    }

    enum session_failure failure;
    PGresult *result = session_send(session, sql, buffer_bytes(&encoded), types, &failure, err);
    if (!scope_adopt(rows ? scope : &scratch, result, release_result))
        return false;
    if (rows)
        *rows = (struct rows){result, NULL, (size_t)PQntuples(result)};
    return true;
}

bool session_script(struct session *session, const char *sql, struct error *err)
{
    if (!session->connection && !connect_now(session, err))
        return false;
    enum session_failure failure;
    PGresult *result = collect(session, PQsendQuery(session->connection, sql), &failure, err);
    const bool ok = result != NULL;
    PQclear(result);
    return ok;
}
