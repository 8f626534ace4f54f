#include "support/service.h"

#include "base/clock.h"
#include "store/engine/statement.h"

#include <libpq-fe.h>
#include <signal.h>
#include <stdio.h>

/* A member of the first event of that name in the log, or NULL. */
static const char *logged(const char *log, const char *event, const char *member)
{
    const char *found = strstr(log, test_quoted("'event':'%s'", event));
    const char *end = found ? strchr(found, '\n') : NULL;
    if (!end)
        return NULL;
    while (found > log && found[-1] != '\n')
        found--;
    return json_string_value(json_object_get(test_json("%.*s", (int)(end - found), found), member));
}

static void fail_with_log(const struct test_process *server, const char *what)
{
    const size_t size = strlen(server->err);
    fprintf(stderr, "the server's log ends:\n%s\n",
            server->err + (size > 12 * KIB ? size - 12 * KIB : 0));
    fail_msg("the server %s (exit status %d)", what, server->status);
}

static const char *const *joined(const char *const *first, const char *const *second)
{
    struct buffer list = {.scope = test_scope()};
    for (; *first; first++)
        buffer_append(&list, first, sizeof *first);
    do
        buffer_append(&list, second, sizeof *second);
    while (*second++);
    return (const char *const *)list.data;
}

static struct test_service *spawn(const char *option, const char *value, const char *const *more)
{
    struct test_service *service = SCOPE_NEW(test_scope(), struct test_service);
    *(strcmp(option, "--database") == 0 ? &service->database : &service->data_dir) = value;
    service->process = test_spawn(
        joined(WORDS(test_program(), "serve", "--listen", "127.0.0.1:0", option, value), more),
        WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN));
    return service;
}

struct test_service *test_serve_later(const char *option, const char *value)
{
    return spawn(option, value, WORDS(NULL));
}

struct test_service *test_await_listening(struct test_service *service)
{
    struct test_process *server = service->process;
    const double deadline = clock_now() + 120;
    while (!(service->url = logged(server->err, "listening", "url")))
        if (test_poll(server, 0.02) || clock_now() > deadline)
            fail_with_log(server, "did not start");
    if (!service->database)
        service->database = logged(server->err, "database.private", "message");
    assert_non_null(service->database);
    return service;
}

struct test_service *test_serve(void)
{
    return test_serve_in(scope_format(test_scope(), "%s/data", test_directory()));
}

struct test_service *test_serve_in(const char *data_dir)
{
    return test_await_listening(test_serve_later("--data-dir", data_dir));
}

struct test_service *test_serve_on(const char *database)
{
    return test_await_listening(test_serve_later("--database", database));
}

struct test_service *test_serve_with(const char *database, const char *const *options)
{
    return test_await_listening(spawn("--database", database, options));
}

void test_stop(struct test_service *service)
{
    struct test_process *server = service->process;
    if (!server->ended)
        kill(server->pid, SIGTERM);
    if (!test_poll(server, 60) || server->status != 0)
        fail_with_log(server, "did not stop cleanly");
}

struct test_service *test_as(const struct test_service *service, const char *token)
{
    struct test_service *copy = SCOPE_NEW(test_scope(), struct test_service);
    *copy = *service;
    copy->token = token;
    return copy;
}

struct test_process *test_cli_later(const struct test_service *service, const char *const *words)
{
    const char *const *line = joined(WORDS(test_program()), words);
    if (!service)
        return test_spawn(line, NULL);
    return test_spawn(
        line, WORDS(test_quoted("EXPID_URL=%s", service->url),
                    test_quoted("EXPID_TOKEN=%s", service->token ? service->token : TEST_TOKEN),
                    service->ca_file ? test_quoted("EXPID_CA_FILE=%s", service->ca_file) : NULL));
}

struct test_process *test_cli(const struct test_service *service, const char *const *words)
{
    return test_wait(test_cli_later(service, words));
}

const char *test_sql(const char *database, const char *sql)
{
    PGconn *connection =
        PQconnectdbParams(WORDS("dbname", "connect_timeout"), WORDS(database, "30"), true);
    if (strstr(sql, "code.")) {
        const char *schema =
            test_sql(database, "SELECT name FROM code_schema ORDER BY loaded DESC");
        sql = statement_text(test_scope(), &(struct statement){.sql = sql}, schema);
    }
    PGresult *rows = PQexec(connection, sql);
    const char *problem = scope_text(test_scope(), bytes_of(PQerrorMessage(connection)));
    const char *value =
        PQntuples(rows) > 0 ? scope_text(test_scope(), bytes_of(PQgetvalue(rows, 0, 0))) : "";
    PQclear(rows);
    PQfinish(connection);
    if (*problem)
        fail_msg("%s: %s", sql, problem);
    return value;
}
