#include "api/fixture.h"

#include <stdio.h>

struct test_service *api;

static struct test_service *peers[2];
static struct buffer tests;
static const char *content_id;
static bool wants_every_operation;

static int next_corpus(__attribute__((unused)) void **state)
{
    fresh_corpus();
    return 0;
}

void fixture_add(struct CMUnitTest test)
{
    test.setup_func = next_corpus;
    tests.scope = test_scope();
    buffer_append(&tests, &test, sizeof test);
}

static void servers_stop_cleanly(__attribute__((unused)) void **state)
{
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        if (peers[i])
            test_stop(peers[i]);
    test_stop(api);
}

static void answers_conform_to_the_document(__attribute__((unused)) void **state)
{
    const struct test_process *check =
        test_wait(test_spawn(WORDS("/usr/bin/python3", test_source("tests/api/conformance.py"),
                                   test_source("openapi/openapi.json"), test_transcript(),
                                   wants_every_operation ? "--complete" : NULL),
                             NULL));
    fprintf(stderr, "%s%s", check->out, check->err);
    assert_int_equal(check->status, 0);
}

int fixture_run(const char *pattern, bool complete)
{
    static const struct CMUnitTest closing[] = {
        cmocka_unit_test(servers_stop_cleanly),
        cmocka_unit_test(answers_conform_to_the_document),
    };
    wants_every_operation = complete && !pattern;
    api = test_serve();
    cmocka_set_test_filter(pattern);
    const int failures = _cmocka_run_group_tests("api", (const struct CMUnitTest *)tests.data,
                                                 tests.size / sizeof *closing, NULL, NULL);
    cmocka_set_test_filter(NULL);
    return failures + cmocka_run_group_tests(closing, NULL, NULL) > 0;
}

struct test_service *server(size_t index)
{
    index %= ARRAY_LEN(peers) + 1;
    if (index == ARRAY_LEN(peers))
        return api;
    if (!peers[index])
        peers[index] = test_serve_on(api->database);
    return peers[index];
}

const char *fresh_corpus(void)
{
    static int count;
    return content_id = test_quoted("team/corpus@%d", ++count);
}

const char *corpus(void)
{
    return test_quoted("'corpus': {'content_id': '%s', 'tokenizer': 'char'}", content_id);
}

const char *fresh_uri(void)
{
    static int count;
    return test_quoted("s3://runs/%d", ++count);
}

struct answer *put_profile(const char *name, const char *rules)
{
    return ask(api, "PUT /v1/profiles/%s {'extends': 'default', 'kinds': {'model': {%s}}}", name,
               rules);
}

const char *decaying_profile(void)
{
    struct answer *stored = put_profile(
        "decaying",
        "'schedule': [{'fields': '/decay', 'at_least': 1, 'keep': 1, 'tail': {'steps': '/decay'}}, "
        "{'fields': '/decay', 'below': 1, 'keep': 1, 'tail': {'fraction': '/decay'}}]");
    expect_status(stored, stored->status == 200 ? 200 : 201);
    return "'profile': 'decaying'";
}

struct answer *experiment_with(const char *more, const char *format, ...)
{
    struct answer *made = ask(api, "POST /v1/experiments {%s, 'model': {%s}%s%s}", corpus(),
                              TEST_FORMAT(format), *more ? ", " : "", more);
    return expect_status(made, made->status == 200 ? 200 : 201);
}

struct answer *experiment(const char *format, ...)
{
    return experiment_with("", "%s", TEST_FORMAT(format));
}

struct answer *claimed(const char *holder, const char *format, ...)
{
    return experiment_with(test_quoted("'claim': {'holder': '%s', 'ttl': 600}", holder), "%s",
                           TEST_FORMAT(format));
}

struct answer *fine_tune(const char *checkpoint, const char *format, ...)
{
    return experiment_with(test_quoted("'parents': {'init': '%s'}", checkpoint), "%s",
                           TEST_FORMAT(format));
}

const char *id_in(const struct answer *experiment, const char *kind)
{
    return text_at(experiment, "/ids/%s", kind);
}

const char *claim_in(const struct answer *experiment)
{
    return text_at(experiment, "/next/claim/id");
}

struct answer *record(const struct answer *experiment, const char *format, ...)
{
    json_t *body = test_json("%s", test_quoted("{%s}", TEST_FORMAT(format)));
    if (!json_object_get(body, "uri"))
        json_object_set_new(body, "uri", json_string(fresh_uri()));
    if (!json_object_get(body, "claim") && json_is_object(json_at(experiment, "/next/claim")))
        json_object_set_new(body, "claim", json_string(claim_in(experiment)));
    return ask(api, "POST /v1/runs/%s/checkpoints %s", id_in(experiment, "run"), test_text(body));
}

const char *saved(const struct answer *experiment, const char *format, ...)
{
    return text_at(expect_status(record(experiment, "%s", TEST_FORMAT(format)), 201), "/id");
}

struct answer *resume(const struct answer *experiment, const char *query)
{
    return ask(api, "GET /v1/models/%s/resume%s%s", id_in(experiment, "model"), *query ? "?" : "",
               query);
}

struct answer *checkpoint(const char *id)
{
    return ask(api, "GET /v1/checkpoints/%s", id);
}

struct answer *heartbeat(const char *claim)
{
    return ask(api, "POST /v1/claims/%s/heartbeat", claim);
}

struct answer *end_claim(const char *claim, const char *outcome)
{
    return ask(api, "POST /v1/claims/%s/end {'outcome': '%s'}", claim, outcome);
}

struct answer *invalidate(const char *node)
{
    return ask(api, "POST /v1/nodes/%s/invalidate {'reason': 'a tokenizer bug'}", node);
}

struct answer *post_later(const char *path, const char *header, struct bytes body)
{
    return ask_exactly(
        api, (struct question){.method = "POST", .path = path, .header = header, .body = body});
}

struct answer *post_as(const char *path, const char *media_type, const char *body)
{
    return answer_await(
        post_later(path, test_quoted("Content-Type: %s", media_type), bytes_of(body)));
}

void assert_corpus_is_not_stored(void)
{
    const struct answer *ids = ask(api, "POST /v1/ids {%s}", corpus());
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(ids, "corpus")), 404);
}

const char *new_token(const char *name, const char *role)
{
    return text_at(ask(api, "POST /v1/tokens {'name': '%s', 'role': '%s'}", name, role), "/token");
}

bool is_stored_or_logged(const char *text)
{
    for (size_t i = 0; i <= ARRAY_LEN(peers); i++) {
        test_poll(server(i)->process, 0.02);
        if (strstr(server(i)->process->err, text))
            return true;
    }
    const char *search =
        scope_format(test_scope(),
                     "SELECT 1 FROM pg_stat_user_tables, query_to_xml(format("
                     "'SELECT t::text FROM %%s t', relid::regclass), false, false, '') AS dump "
                     "WHERE dump::text ~ ('%s|' || encode('%s', 'hex'))",
                     text, text);
    return *test_sql(api->database, search);
}

json_t *listed(const char *member, const char *format, ...)
{
    const char *path = TEST_FORMAT(format);
    json_t *values = scope_json(test_scope(), json_array());
    const char *query = "";
    for (int pages = 0; pages < 1000; pages++) {
        const struct answer *page = expect_status(ask(api, "GET %s%s", path, query), 200);
        for (size_t i = 0; i < count_at(page, "/items"); i++)
            json_array_append(values, json_at(page, "/items/%zu/%s", i, member));
        if (json_is_null(json_at(page, "/next")))
            return values;
        query = test_quoted("%ccursor=%s", strchr(path, '?') ? '&' : '?', text_at(page, "/next"));
    }
    fail_msg("%s has no last page", path);
    return NULL;
}

bool same_set(const json_t *values, const char *const *expected)
{
    json_t *left = scope_json(test_scope(), json_deep_copy(values));
    bool has_each = json_is_array(left);
    for (const char *const *wanted = expected; has_each && *wanted; wanted++) {
        size_t i = 0;
        while (i < json_array_size(left) &&
               !bytes_are(tree_bytes(json_array_get(left, i)), *wanted))
            i++;
        has_each = json_array_remove(left, i) == 0;
    }
    if (has_each && json_array_size(left) == 0)
        return true;
    fprintf(stderr, "got %s, and expected:\n", test_text(values));
    for (; *expected; expected++)
        fprintf(stderr, "  %s\n", *expected);
    return false;
}

const char *new_database(const struct test_service *owner, const char *name)
{
    test_sql(owner->database, test_quoted("CREATE DATABASE %s", name));
    return test_quoted("%s&dbname=%s", owner->database, name);
}

bool are_sketches_packed(const struct test_service *service)
{
    static const char sql[] =
        "SELECT count(*) FROM (SELECT id, corpus, recipe, substring(varbit_send(sketch), 5, 16) "
        "FROM model EXCEPT SELECT id, corpus, recipe, substring(quarters, 16 * n + 1, 16) "
        "FROM sketch_block, generate_series(0, length(ids) / 32 - 1) n, model_recipe "
        "WHERE id = substring(ids, 32 * n + 1, 32)) unpacked";
    return strcmp(test_sql(service->database, sql), "0") == 0;
}
