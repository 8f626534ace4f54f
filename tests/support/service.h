/*
 * The real service, on a real PostgreSQL, and calls to it:
 *
 *     struct test_service *service = test_serve();
 *     struct answer *made = ask(service, "POST /v1/experiments {'corpus': {'content_id': 'a'}}");
 *     expect(made, 201, "{'next': null}");
 *     assert_exit(test_cli(service, WORDS("show", text_at(made, "/ids/corpus"))), 0);
 *     test_stop(service);
 */
#pragma once

#include "support/answer.h"
#include "support/process.h"

#define TEST_TOKEN "the-admin-token-of-the-tests-0123456789"

struct test_service {
    struct test_process *process;
    const char *url;      /* http://127.0.0.1:PORT */
    const char *database; /* a libpq connection string */
    const char *data_dir; /* NULL unless it runs the database */
    const char *token;    /* what calls carry; NULL for TEST_TOKEN */
    const char *ca_file;  /* what calls trust under HTTPS */
};

/* Each returns once it listens: on a new database, on one in `data_dir`, or on another's. */
struct test_service *test_serve(void);
struct test_service *test_serve_in(const char *data_dir);
struct test_service *test_serve_on(const char *database);

/* A server on another's database, with further options. */
struct test_service *test_serve_with(const char *database, const char *const *options);

/* The same server, called with another token. */
struct test_service *test_as(const struct test_service *service, const char *token);

/* The two halves of a start, for `--data-dir` or `--database`. */
struct test_service *test_serve_later(const char *option, const char *value);
struct test_service *test_await_listening(struct test_service *service);

/* Sends SIGTERM, and fails the test unless it exits with 0. Stop a database's owner last. */
void test_stop(struct test_service *service);

/* Runs `expid WORDS...` to its end, with EXPID_URL and EXPID_TOKEN set unless `service` is NULL. */
struct test_process *test_cli(const struct test_service *service, const char *const *words);
struct test_process *test_cli_later(const struct test_service *service, const char *const *words);

/* Runs SQL, which may name `code.`. Gives the first value of its last result, or "" for none. */
const char *test_sql(const char *database, const char *sql);

/* Sends "METHOD PATH" or "METHOD PATH BODY", with the service's token. In BODY, ' stands for ". */
struct answer *ask(const struct test_service *service, const char *format, ...) PRINTF_LIKE(2);

/* The same, but returns at once. Calls make progress while any of them is awaited. */
struct answer *ask_later(const struct test_service *service, const char *format, ...)
    PRINTF_LIKE(2);

struct question {
    const char *method;
    const char *path;
    struct bytes body;         /* as it is; none if `data` is NULL */
    const char *authorization; /* NULL for the service's token, "" for no such header */
    const char *header;        /* more, between line feeds, or NULL */
    size_t bytes_a_second;     /* 0 to send at full speed */
    double patience;           /* seconds after which to hang up; 0 never to */
};

/* For what `ask` cannot say. Returns at once. */
struct answer *ask_exactly(const struct test_service *service, struct question question);

/* Whether the answer comes within `seconds`. */
bool answer_arrives(struct answer *answer, double seconds);

/* Fails the test after 90 seconds. Returns `answer`. */
struct answer *answer_await(struct answer *answer);

/* A file with a line of JSON for each answer so far. */
const char *test_transcript(void);
