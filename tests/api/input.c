/* Formats, bad input, limits and secrets. */
#include "api/fixture.h"

static struct answer *post_later(const char *path, const char *header, struct bytes body)
{
    return ask_exactly(
        api, (struct question){.method = "POST", .path = path, .header = header, .body = body});
}

static struct answer *post_as(const char *path, const char *media_type, const char *body)
{
    return answer_await(
        post_later(path, test_quoted("Content-Type: %s", media_type), bytes_of(body)));
}

static const char *repeated(const char *text, size_t count)
{
    struct buffer out = {.scope = test_scope()};
    while (count--)
        buffer_add(&out, text);
    return buffer_text(&out);
}

static void assert_corpus_is_not_stored(void)
{
    const struct answer *ids = ask(api, "POST /v1/ids {%s}", corpus());
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(ids, "corpus")), 404);
}

TEST(yaml_gets_the_id_of_its_json_twin)
{
    const char *yaml = test_quoted("\uFEFFcorpus: {content_id: %s, tokenizer: char}\r\n"
                                   "model:\r\n  a: &base {lr: 1e-4, amp: yes}\r\n"
                                   "  b: {<<: *base, amp: off}\r\n  epochs: 1_000\r\n",
                                   fresh_corpus());
    struct answer *twin = experiment(
        "'a': {'lr': 0.0001, 'amp': true}, 'b': {'lr': 0.0001, 'amp': false}, 'epochs': 1000");
    expect(post_as("/v1/experiments", "application/yaml; charset=utf-8", yaml), 200, "{'ids': %s}",
           test_text(json_at(twin, "/ids")));
}

TEST(parse_gives_any_document_back_as_json)
{
    assert_json(post_as("/v1/parse", "application/yaml", "- .inf\n- 2001-01-02\n- 1e-4")->json,
                "[\"Infinity\", \"2001-01-02\", 0.0001]");
    expect(ask(api, "POST /v1/parse {'a': NaN, 'b': 9007199254740993}"), 200,
           "{'a': 'NaN', 'b': '9007199254740993'}");
    expect(post_as("/v1/parse", "application/yaml", "a: 1\nb: [\n"), 400, "{'detail': '~line'}");
    expect(post_as("/v1/ids", "application/toml", "a = 1"), 415, "{'detail': '~TOML'}");
}

TEST(malformed_json_is_refused_with_its_place)
{
    expect(ask(api, "POST /v1/experiments {%s,\n 'model': {'lr': 1,}}", corpus()), 400,
           "{'detail': '~line 2, column'}");
    static const char *const bodies[] = {"",           "[]",   "null", "{", "{'a\xff': 1}",
                                         "{'\\é': 1}", "{} {}"};
    for (size_t i = 0; i < ARRAY_LEN(bodies); i++)
        expect_status(ask(api, "POST /v1/experiments %s", bodies[i]), 400);
    expect_status(answer_await(post_later("/v1/parse", NULL, (struct bytes){"[1\0]", 4})), 400);
    assert_corpus_is_not_stored();
}

TEST(a_bad_field_is_named_and_nothing_is_stored)
{
    static const char *const cases[][2] = {
        {"'modle': {}", "/modle"},
        {"'model': []", "/model"},
        {"'model': {'a': {'b': 1, 'b': 2}}", "/model/a/b"},
        {"'model': {'lr': [1e400]}", "/model/lr/0"},
        {"'model': {'root': '${oc.env:HOME}'}", "/model/root"},
        {"'model': {}, 'profile': 'nonesuch'", "/profile"},
        {"'model': {}, 'profile': 7", "/profile"},
        {"'model': {}, 'parents': {'init': 'abc'}", "/parents/init"},
        {"'model': {}, 'parents': {'init': '" UNKNOWN_ID "'}", "/parents/init"},
        {"'model': {}, 'layout': 8", "/layout"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refusal(ask(api, "POST /v1/experiments {%s, %s}", corpus(), cases[i][0]),
                       cases[i][1]);
    expect(ask(api, "POST /v1/experiments {'corpus': {'local_directory': '/data'}}"), 400,
           "{'detail': '~expid hash'}");
    assert_corpus_is_not_stored();
}

TEST(an_optional_member_may_be_null)
{
    struct answer *run = experiment_with(
        "'profile': null, 'parents': null, 'claim': null, 'wait': null, 'layout': null",
        "'epochs': 1");
    saved(run, "'epoch': 1, 'step': null, 'resumable': null, 'final': null, 'from': null, "
               "'claim': null, 'digest': null, 'bytes': null, 'metrics': null, 'layout': null, "
               "'fingerprints': null");
    expect(resume(run, "epochs=2"), 200, "{'action': 'resume', 'checkpoint': {'metrics': {}}}");
}

TEST(a_bad_query_is_refused_by_name)
{
    static const char *const budgets[] = {
        "epochs=0", "epochs=-1", "epochs=ten", "epochs=nan",       "epochs=1e999",
        "epochs=",  "epochs=1x", "epoch=1",    "epochs=1&steps=1", "epochs=1&epochs=2"};
    struct answer *run = experiment("'epochs': 1");
    for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
        expect(resume(run, budgets[i]), 400, "{'detail': '~epoch'}");

    static const char *const queries[][2] = {
        {"limit", "0"},  {"limit", "1001"}, {"limit", "1.5"}, {"cursor", "x%27"},
        {"depth", "-1"}, {"depth", "deep"}, {"kinds", "run"}, {"cursor", "99999999999999999999999"},
    };
    for (size_t i = 0; i < ARRAY_LEN(queries); i++)
        expect(ask(api, "GET /v1/nodes/%s/descendants?%s=%s", id_in(run, "corpus"), queries[i][0],
                   queries[i][1]),
               400, "{'detail': '~%s'}", queries[i][0]);

    expect_status(resume(run, "epochs=1%00"), 400);
    expect_status(ask(api, "GET /v1/nodes?kind=%%ff"), 400);

    for (const char *const *garbled = WORDS("%ff", "%00"); *garbled; garbled++)
        expect_status(ask(api, "GET /v1/nodes/%s", *garbled), 400);
    for (const char *const *id = WORDS("a%2Fb", "%25", "xyz", (UNKNOWN_ID "0")); *id; id++)
        expect_status(ask(api, "GET /v1/nodes/%s", *id), 404);
}

TEST(text_stays_text)
{
    const char *text = "\\u0027); -- $1 %s \\\\ {a,b} \\u0022 \\n \\u001b[2J 😀";
    struct answer *run = claimed(text, "'epochs': 2, '%s': '%s'", text, text);
    expect(run, 201, "{'next': {'claim': {'holder': '%s'}}}", text);
    expect(ask(api,
               "POST /v1/runs/%s/checkpoints {'epoch': 1, 'uri': '/a', 'claim': '%s', "
               "'metrics': {'%s': 1}}",
               id_in(run, "run"), claim_in(run), text),
           201, "{'metrics': {'%s': 1}}", text);
    expect(ask(api, "POST /v1/nodes/%s/invalidate {'reason': '%s'}", id_in(run, "run"), text), 201,
           "{'reason': '%s'}", text);
}

/* Text that does not compress, as an index would need of a long one. */
static const char *noise(size_t size)
{
    uint64_t seed = size;
    char *text = scope_alloc(test_scope(), size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)((test_random(&seed, 2) ? 'a' : 'A') + test_random(&seed, 26));
    return text;
}

TEST(text_is_taken_up_to_its_limit)
{
    struct answer *run = claimed(noise(4096), "'epochs': 9, '%s': '%s'", noise(5000), noise(9000));
    saved(run, "'epoch': 1, 'uri': '/%s', 'digest': '%s'", noise(4095), noise(4096));
    expect_refusal(record(run, "'epoch': 1, 'uri': '/%s'", noise(4096)), "/uri");
    expect_refusal(
        ask(api, "POST /v1/nodes/%s/invalidate {'reason': '%s'}", id_in(run, "run"), noise(4097)),
        "/reason");
    expect_status(
        ask(api, "POST /v1/nodes/%s/fingerprints {'own': '%s'}", id_in(run, "run"), noise(1024)),
        200);
}

TEST(metrics_are_taken_up_to_their_limit)
{
    struct answer *run = claimed("a", "'epochs': 9");
    struct buffer metrics = {.scope = test_scope()};
    for (int i = 0; i < 999; i++)
        buffer_format(&metrics, "'m%d': %d, ", i, i);
    const char *full = saved(run, "'epoch': 2, 'metrics': {%s 'a': 1}", buffer_text(&metrics));
    expect_refusal(record(run, "'epoch': 3, 'metrics': {%s 'a': 1, 'b': 1}", buffer_text(&metrics)),
                   "/metrics");
    expect_refusal(ask(api, "PATCH /v1/checkpoints/%s {'metrics': {'b': 1}, 'claim': '%s'}", full,
                       claim_in(run)),
                   "/metrics");
}

TEST(nesting_is_taken_up_to_its_limit)
{
    struct answer *deep =
        experiment("'epochs': 1, 'a': %s%s", repeated("[", 126), repeated("]", 126));
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(deep, "model")), 200);
    expect_status(ask(api, "POST /v1/explain %s", deep->sent.data), 200);
    expect(ask(api, "POST /v1/ids {%s, 'model': {'a': %s%s}}", corpus(), repeated("[", 127),
               repeated("]", 127)),
           400, "{'detail': '~128'}");
    expect_status(ask(api, "POST /v1/ids %s", repeated("[", MIB)), 400);
    expect_status(post_as("/v1/ids", "application/yaml", repeated("[", MIB)), 400);
}

/* A good request, padded with white space. */
static struct bytes body_of_size(size_t size)
{
    const struct bytes request = bytes_of(test_quoted("{%s}", corpus()));
    char *body = memset(scope_alloc(test_scope(), size), ' ', size);
    memcpy(body + size - request.size, request.data, request.size);
    return (struct bytes){body, size};
}

TEST(a_body_is_taken_up_to_its_limit)
{
    const struct bytes over = body_of_size(16 * MIB + 1), most = {over.data + 1, over.size - 1};
    expect(answer_await(post_later("/v1/experiments", NULL, over)), 413, "{'detail': '~16 MiB'}");
    expect_status(answer_await(post_later("/v1/experiments", "Transfer-Encoding: chunked", over)),
                  413);
    assert_corpus_is_not_stored();
    expect_status(answer_await(post_later("/v1/ids", "Transfer-Encoding: chunked", most)), 200);
    expect_status(ask(api, "POST /v1/parse [%s{}]", repeated("{},", 3 * MIB)), 413);
}

TEST(a_large_config_is_stored_whole)
{
    struct answer *run = experiment("'epochs': 1, 'weights': [%s1]", repeated("0.5,", 100000));
    assert_int_equal(count_at(ask(api, "GET /v1/nodes/%s", id_in(run, "model")), "/config/weights"),
                     100001);
}

TEST(what_could_not_be_exported_and_imported_again_is_refused)
{
    const char *open = repeated("[", 124), *close = repeated("]", 124);
    expect(put_profile("deep", test_quoted("'defaults': {'/a': %s%s}", open, close)), 400,
           "{'detail': '~more than 64 levels'}");

    /* Each number takes 21 digits. Half of them are cleared, and so are kept beside the node. */
    const char *numbers = repeated("1e20,", 1000000);
    expect(ask(api, "POST /v1/experiments {%s, 'model': {'a': [%s 0], 'log_dir': [%s 0]}}",
               corpus(), numbers, numbers),
           413, "{'detail': '~limit of 40 MiB'}");
    assert_corpus_is_not_stored();
}

TEST(large_bodies_share_one_memory_budget)
{
    /* The budget has room for four of these. They are sent slowly, so that they overlap. */
    const struct question large = {.method = "POST",
                                   .path = "/v1/ids",
                                   .body = body_of_size(15 * MIB),
                                   .bytes_a_second = 12 * MIB};
    struct answer *answers[8];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = ask_exactly(api, large);
    answer_arrives(answers[0], 0.3);
    experiment("'epochs': 1");

    size_t refused = 0;
    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        const bool is_full = answer_await(answers[i])->status == 503;
        expect_status(answers[i], is_full ? 503 : 200);
        refused += is_full;
    }
    assert_in_range(refused, 1, ARRAY_LEN(answers) - 1);
    expect_status(answer_await(post_later("/v1/ids", NULL, large.body)), 200);
}

#define SECRET "hunter2hunter2"

TEST(secrets_reach_no_reply_log_or_table)
{
    const char *model =
        "'epochs': 2, 'wandb': {'apiKey': '" SECRET "'}, 'secret': '" SECRET "', "
        "'output_dir': 'https://me:" SECRET "@host/out', 'name': 'no-secret-at-all', "
        "'args': ['--password=" SECRET "', 'https://host/x?sig=" SECRET "']";
    const char *request = test_quoted("{'corpus': {'content_id': 'c', 'location': 's3://k:" SECRET
                                      "@b/', 'password': '" SECRET "'}, 'model': {%s}}",
                                      model);
    struct answer *run = claimed("a", "%s", model);
    const char *claim = claim_in(run), *id = saved(run, "'epoch': 1");
    struct answer *answers[] = {
        run,
        expect_status(ask(api, "POST /v1/experiments %s", request), 201),
        expect_status(ask(api, "POST /v1/explain %s", request), 200),
        expect_status(
            ask(api, "POST /v1/diff {'from': %s, 'to': {%s, 'model': {}}}", request, corpus()),
            200),
        expect_status(
            ask(api, "POST /v1/sweeps {'base': %s, 'overrides': [{'model': {'a': 1}}]}", request),
            201),
        expect_status(ask(api, "POST /v1/nodes {'kind': 'sampler', 'config': {%s}}", model), 201),
        expect_status(ask(api, "GET /v1/nodes/%s", id_in(run, "model")), 200),
        expect_status(ask(api, "POST /v1/ids {'model': {'password': '" SECRET "}}"), 400),
        expect_status(ask(api, "POST /v1/ids {'model': {'password': " SECRET "}}"), 400),
        expect_status(post_as("/v1/ids", "application/yaml", "password: \"" SECRET "\" ["), 400),
        expect_refusal(record(run, "'epoch': 2, 'uri': 'https://me:" SECRET "@host/a'"), "/uri"),
        expect_refusal(record(run, "'epoch': 2, 'uri': 's3://b/a?X-Amz-Signature=" SECRET "'"),
                       "/uri"),
        expect_refusal(
            ask(api, "PATCH /v1/checkpoints/%s {'uri': 'https://" SECRET "@host/a'}", id), "/uri"),
        expect_refusal(ask(api, "POST /v1/nodes/%s/outputs {'uri': 'ftp://me:" SECRET "@host/a'}",
                           id_in(run, "encoded")),
                       "/uri"),
        expect_status(ask(api,
                          "POST /v1/claims/%s/end {'outcome': 'failed', 'detail': "
                          "'cannot reach https://me:" SECRET "@host/a'}",
                          claim),
                      200),
        expect_status(
            ask(api, "POST /v1/nodes/%s/invalidate {'reason': 'ran with API_KEY=" SECRET "'}", id),
            201),
        expect_status(ask(api, "GET /v1/nodes?access_token=" SECRET), 400),
        expect_status(
            answer_await(ask_exactly(api, (struct question){.method = "GET",
                                                            .path = "/v1/nodes",
                                                            .authorization = "Bearer " SECRET})),
            401),
    };
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        if (strstr(answers[i]->text, SECRET))
            fail_msg("%s echoes a secret: %s", answers[i]->path, answers[i]->text);

    assert_true(is_stored_or_logged("no-secret-at-all"));
    assert_false(is_stored_or_logged(SECRET));
    assert_false(is_stored_or_logged(TEST_TOKEN));
}
