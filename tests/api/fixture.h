/*
 * What the API tests share: servers on one database, and shorthand for the commonest calls. Each
 * test has a corpus of its own, so that none meets another's nodes.
 */
#pragma once

#include "base/clock.h"
#include "support/service.h"

/* Defines a test, and adds it to the program. */
#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        fixture_add((struct CMUnitTest)cmocka_unit_test(name));                                    \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

void fixture_add(struct CMUnitTest test);

/*
 * Runs the tests whose names match `pattern`, or all for NULL, and then checks every answer against
 * the OpenAPI document. With `complete`, they must have used each of its operations.
 */
int fixture_run(const char *pattern, bool complete);

/* The server that runs the database. */
extern struct test_service *api;

/* One of three servers on that database, in rotation. */
struct test_service *server(size_t index);

/* Waits until the condition holds, and fails the test after 90 seconds. */
#define await(condition)                                                                           \
    for (const double end = clock_now() + 90; !(condition); clock_sleep(0.01))                     \
    assert_true(clock_now() < end)

#define UNKNOWN_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Moves on to another corpus, and gives its content_id. */
const char *fresh_corpus(void);

/* The member `'corpus': {...}` for the current one. */
const char *corpus(void);

/* A location that nothing has yet. */
const char *fresh_uri(void);

/* The member `'profile': ...` under which a model ends in a `decay`: steps, or below 1 a fraction.
 */
const char *decaying_profile(void);

/* Stores a profile that extends `default` with these rules for the model. */
struct answer *put_profile(const char *name, const char *rules);

/* Registers a model, given its members, on the current corpus. `more` adds to the request. */
struct answer *experiment(const char *format, ...) PRINTF_LIKE(1);
struct answer *experiment_with(const char *more, const char *format, ...) PRINTF_LIKE(2);
struct answer *claimed(const char *holder, const char *format, ...) PRINTF_LIKE(2);
struct answer *fine_tune(const char *checkpoint, const char *format, ...) PRINTF_LIKE(2);

/* Of an experiment's answer: the ID of one of its nodes, and that of its claim. */
const char *id_in(const struct answer *experiment, const char *kind);
const char *claim_in(const struct answer *experiment);

/* Records a checkpoint of its run, given its members: under its claim, if any, at a fresh uri. */
struct answer *record(const struct answer *experiment, const char *format, ...) PRINTF_LIKE(2);

/* The same, which must succeed. Gives the ID. */
const char *saved(const struct answer *experiment, const char *format, ...) PRINTF_LIKE(2);

/* Asks what its model should do for a budget such as "epochs=20". */
struct answer *resume(const struct answer *experiment, const char *query);

struct answer *checkpoint(const char *id);
struct answer *heartbeat(const char *claim);
struct answer *end_claim(const char *claim, const char *outcome);
struct answer *invalidate(const char *node);

/* Post a body as it is. `header` may be NULL. */
struct answer *post_later(const char *path, const char *header, struct bytes body);
struct answer *post_as(const char *path, const char *media_type, const char *body);

/* Of the current corpus. */
void assert_corpus_is_not_stored(void);

/* Makes a token, and gives its text. */
const char *new_token(const char *name, const char *role);

/* Whether the text is in any table, as it is or as bytes, or in any server's log. */
bool is_stored_or_logged(const char *text);

/* One member of each item of a list, page after page. */
json_t *listed(const char *member, const char *format, ...) PRINTF_LIKE(2);

/* Whether `values` holds just these strings, each as often, in any order. */
bool same_set(const json_t *values, const char *const *expected);

#define assert_set(values, ...) assert_true(same_set(values, WORDS(__VA_ARGS__)))

#define expect_start(answer) expect(answer, 200, "{'action': 'start', 'checkpoint': null}")
#define expect_offer(answer, action, id)                                                           \
    expect(answer, 200, "{'action': '%s', 'checkpoint': {'id': '%s'}}", action, id)
#define expect_refusal(answer, pointer) expect(answer, 400, "{'pointer': '%s'}", pointer)

/* Makes an empty database beside that of a service, and gives its URL. */
const char *new_database(const struct test_service *owner, const char *name);

/* Whether the indexer has packed each model's present sketch, and listed its recipe. */
bool are_sketches_packed(const struct test_service *service);
