/* Why an ID is what it is, and why it was a miss. */
#include "api/fixture.h"

static struct answer *explain(const char *model)
{
    return expect_status(ask(api, "POST /v1/explain {%s, 'model': {%s}}", corpus(), model), 200);
}

static void assert_among(const struct answer *answer, const char *pointer, const char *pattern)
{
    const json_t *wanted = test_json("%s", test_quoted("%s", pattern));
    for (size_t i = 0; i < count_at(answer, pointer); i++)
        if (json_matches(json_at(answer, "%s/%zu", pointer, i), wanted))
            return;
    fail_msg("%s lacks %s", test_text(json_at(answer, "%s", pointer)), pattern);
}

TEST(explain_shows_what_each_rule_did_and_stores_nothing)
{
    const char *model =
        "'training': {'num_epochs': 10, 'output_dir': '/out', 'scheduler': 'cosine'}, "
        "'limit_val_batches': 1.0, 'api_key': 'k'";
    struct answer *shown = explain(model);
    expect(shown, 200,
           "{'budget': {'epochs': 10}, 'next': {'action': 'start'}, 'schedule': {'keep': 0, "
           "'pointer': '~/training/scheduler', 'reason': '~scheduler'}}");
    assert_among(shown, "/steps",
                 "{'rule': 'budget', 'pointer': '/model/training/num_epochs', 'from': 10}");
    assert_among(shown, "/steps",
                 "{'rule': 'clear', 'pointer': '/model/training/output_dir', 'from': '/out'}");
    assert_among(shown, "/steps", "{'pointer': '/model/limit_val_batches', 'to': '1.0'}");
    assert_among(shown, "/steps", "{'rule': '~secret', 'pointer': '/model/api_key'}");
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(shown, "corpus")), 404);

    struct answer *run = experiment("%s", model);
    const char *kind;
    json_t *id;
    json_object_foreach (json_at(run, "/ids"), kind, id)
        assert_string_equal(test_text(json_at(shown, "/hashed/%s", kind)),
                            ask(api, "GET /v1/nodes/%s/preimage", json_string_value(id))->text);
    const char *best = saved(run, "'epoch': 3");
    assert_string_equal(text_at(explain(model), "/next/checkpoint/id"), best);
    expect(explain("'epochs': 3"), 200, "{'schedule': {'keep': 1, 'pointer': null}}");
    expect(ask(api, "POST /v1/explain {%s}", corpus()), 200, "{'schedule': null, 'next': null}");
}

TEST(the_nearest_models_come_closest_first)
{
    const char *two =
        id_in(experiment("'epochs': 1, 'net': {'a': 1, 'b': 1, 'c': 1}, 'lr': 0.2"), "model");
    const char *one =
        id_in(experiment("'epochs': 1, 'net': {'a': 1, 'b': 1, 'c': 2}, 'lr': 0.2"), "model");
    for (int i = 0; i < 8; i++)
        experiment("'epochs': 1, 'net': {'a': 1%d, 'b': 1%d, 'c': 1%d}, 'lr': 1", i, i, i);

    struct answer *miss = explain("'epochs': 7, 'net': {'a': 1, 'b': 1, 'c': 2}, 'lr': 0.15");
    assert_int_equal(count_at(miss, "/nearest"), 5);
    assert_string_equal(text_at(miss, "/nearest/0/id"), one);
    assert_string_equal(text_at(miss, "/nearest/1/id"), two);
    assert_json(
        json_at(miss, "/nearest/0/changes"),
        test_quoted("[{'stage': 'model', 'pointer': '/model/lr', 'from': 0.2, 'to': 0.15}]"));

    assert_json(
        json_at(explain("'epochs': 1, 'net': {'a': 1, 'b': 1, 'c': 2}"), "/nearest/0/changes"),
        test_quoted("[{'stage': 'model', 'pointer': '/model/lr', 'from': 0.2}]"));
    assert_json(
        json_at(explain("'epochs': 1, 'net': {'a': 1, 'b': 1, 'c': 2}, 'lr': 0.2, 'a/b': null"),
                "/nearest/0/changes"),
        test_quoted("[{'stage': 'model', 'pointer': '/model/a~1b', 'to': null}]"));
}

TEST(a_missing_section_is_further_than_two_changed_fields)
{
    const char *near = id_in(
        experiment("'rate': 4, 'body': {'a': 1, 'b': 2, 'c': 3, 'd': 4, 'e': 5, 'f': 6}"), "model");
    experiment("'rate': 3");
    struct answer *miss =
        explain("'rate': 3, 'body': {'a': 1, 'b': 2, 'c': 3, 'd': 4, 'e': 5, 'f': 7}");
    assert_string_equal(text_at(miss, "/nearest/0/id"), near);
}

static struct answer *sweep_of(int first, int count)
{
    struct buffer overrides = {.scope = test_scope()};
    for (int i = first; i < first + count; i++)
        buffer_format(&overrides, "%s{'model': {'a': %d, 'b': %d, 'c': %d}}", i > first ? "," : "",
                      i, i, i);
    return ask(server(0),
               "POST /v1/sweeps {'base': {%s, 'model': {'epochs': 1}}, 'overrides': [%s]}",
               corpus(), buffer_text(&overrides));
}

/* By one field, and by the corpus alone. */
static void assert_neighbours_are_found(const struct answer *sweep, int first, int count)
{
    for (int i = first; i < first + count; i += (count - 1) / 3) {
        const char *due = text_at(sweep, "/items/%d/ids/model", i - first);
        assert_string_equal(
            text_at(explain(test_quoted("'a': %d, 'b': -1, 'c': %d", i, i)), "/nearest/0/id"), due);
        assert_string_equal(
            text_at(ask(api,
                        "POST /v1/explain {'corpus': {'content_id': 'unseen', "
                        "'tokenizer': 'char'}, 'model': {'a': %d, 'b': %d, 'c': %d}}",
                        i, i, i),
                    "/nearest/0/id"),
            due);
    }
}

/* The first sweep takes up the sample of 5,000 that is compared in any case. */
TEST(a_neighbour_is_found_among_many_before_and_after_the_indexer_has_packed_it)
{
    expect_status(sweep_of(0, 5000), 201);
    await(are_sketches_packed(api));
    const struct answer *sweep = sweep_of(5000, 400);
    assert_neighbours_are_found(sweep, 5000, 400);
    await(are_sketches_packed(api));
    assert_neighbours_are_found(sweep, 5000, 400);
}

TEST(a_miss_is_traced_to_the_corpus)
{
    const char *content = fresh_corpus(), *model = "'epochs': 1, 'only': 'in this test'";
    const char *stored = id_in(experiment("%s", model), "model");
    const char *cases[][2] = {
        {test_quoted("'content_id': '%s', 'tokenizer': 'bpe'", content),
         "'stage': 'encoded', 'changes': [{'pointer': '/corpus/tokenizer', 'from': 'char', 'to': "
         "'bpe'}]"},
        {test_quoted("'content_id': '%s', 'tokenizer': 'char', 'dedupe': true", content),
         "'stage': 'preprocessed', 'changes': [{'pointer': '/corpus/dedupe', 'to': true}]"},
        {"'content_id': 'unseen', 'tokenizer': 'char'",
         "'stage': 'corpus', 'changes': [{'pointer': '/corpus/content_id', 'to': 'unseen'}]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *miss =
            ask(api, "POST /v1/explain {'corpus': {%s}, 'model': {%s}}", cases[i][0], model);
        assert_string_equal(text_at(miss, "/nearest/0/id"), stored);
        assert_among(miss, "/nearest", test_quoted("{'id': '%s', %s}", stored, cases[i][1]));
    }
}

static struct answer *diff(const char *from, const char *to)
{
    return ask(api, "POST /v1/diff {'from': '%s', 'to': '%s'}", from, to);
}

TEST(diff_names_the_first_stage_at_which_two_part)
{
    struct answer *ten = experiment("'epochs': 10, 'lr': 1"),
                  *twenty = experiment("'epochs': 20, 'lr': 1");
    const char *run = id_in(ten, "run");
    expect(diff(run, test_quoted("%.12s", run)), 200,
           "{'same': true, 'stage': null, 'changes': [], 'truncated': false}");
    expect(ask(api,
               "POST /v1/diff {'from': '%s', 'to': {%s, 'model': {'lr': 1.0, 'epochs': 10, "
               "'output_dir': 'x'}}}",
               run, corpus()),
           200, "{'same': true}");
    expect(diff(run, id_in(twenty, "run")), 200,
           "{'same': false, 'stage': 'run', 'changes': [{'pointer': '/budget/epochs', 'from': 10, "
           "'to': 20}]}");

    const char *weights = saved(ten, "'epoch': 1");
    expect(diff(run, id_in(fine_tune(weights, "'epochs': 10, 'lr': 1"), "run")), 200,
           "{'stage': 'model', 'changes': [{'pointer': '/parents/init', 'to': '%s'}]}", weights);
    expect(diff(weights, saved(ten, "'epoch': 1")), 200, "{'same': false, 'stage': 'checkpoint'}");

    expect(ask(api,
               "POST /v1/diff {'from': '%s', 'to': {'corpus': {'content_id': 'other', "
               "'tokenizer': 'bpe'}, 'model': {'epochs': 10, 'lr': '1'}}}",
               run),
           200,
           "{'stage': 'corpus', 'changes': [{'stage': 'corpus', 'pointer': '/corpus/content_id'}, "
           "{'stage': 'encoded', 'pointer': '/corpus/tokenizer'}, "
           "{'stage': 'model', 'pointer': '/model/lr', 'from': 1, 'to': '1'}]}");

    expect_refusal(diff(run, UNKNOWN_ID), "/to");
    expect_refusal(ask(api, "POST /v1/diff {'from': {%s, 'model': 1}, 'to': '%s'}", corpus(), run),
                   "/from/model");
}

static struct answer *miss(const char *members)
{
    return ask(api, "POST /v1/explain {%s, 'model': {'epochs': 4, %s}}", corpus(), members);
}

TEST(a_miss_names_what_has_changed_since_a_model_with_a_result)
{
    const char *stored = "'lr': 1, 'code': {'src/model.py': '1', '$SEED': '1'}";
    const char *const cases[][2] = {
        {"'lr': 1, 'code': {'src/model.py': '2', '$SEED': '1'}", "src/model.py has changed"},
        {"'lr': 1, 'code': {'src/model.py': '1'}",
         "the environment variable SEED has been removed"},
        {"'lr': 2, 'code': {'src/model.py': '1', '$SEED': '1', '--fast': '1'}",
         "the option --fast has been added and /model/lr has changed"},
        {"'lr': 1, 'code': 'v2'", "the code has changed"},
    };
    struct answer *trained = experiment("'epochs': 4, %s", stored);
    expect(miss(cases[0][0]), 200, "{'miss': null}");
    saved(trained, "'epoch': 4");
    for (int untrained = 0; untrained < 30; untrained++)
        experiment("'epochs': 4, %s, 'seed': %d", cases[0][0], untrained);

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect(miss(cases[i][0]), 200, "{'miss': '~%s since model %.8s; if that'}", cases[i][1],
               id_in(trained, "model"));
    expect(miss(stored), 200, "{'miss': null}");
    expect(miss("'a': 1, 'b': 2, 'c': 3, 'd': 4, 'e': 5"), 200, "{'miss': null}");
    fresh_corpus();
    expect(miss(stored), 200, "{'miss': '~/corpus/content_id has changed since model'}");
    expect(miss(cases[0][0]), 200, "{'miss': null}");
}

TEST(ids_say_what_the_rules_took)
{
    expect(ask(api, "POST /v1/ids {%s, 'model': {'api_key': 'k', 'epochs': 4, 'output_dir': 'o'}}",
               corpus()),
           200,
           "{'taken': [{'rule': 'secrets', 'pointer': '/model/api_key'}, "
           "{'rule': 'budget', 'pointer': '/model/epochs'}, {'rule': 'clear', 'pointer': "
           "'/model/output_dir'}]}");
}
