/* The formats of a body, and bad input. */
#include "api/fixture.h"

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
    expect(post_as("/v1/parse", "application/toml", "[a]\nb = 1"), 200, "{'a': {'b': 1}}");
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
