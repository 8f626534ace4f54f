/* Configs as people have them: in TOML, from W&B, with includes, and with the budget elsewhere. */
#include "api/fixture.h"

static struct answer *parsed(const char *type, const char *text)
{
    return post_as("/v1/parse", scope_format(test_scope(), "application/%s", type), text);
}

static struct answer *ids(const char *more, const char *model)
{
    return ask(api, "POST /v1/ids {%s, 'model': {%s}%s}", corpus(), model, more);
}

static struct answer *ids_by(const char *field, const char *model)
{
    return ids(scope_format(test_scope(), ", 'budget_field': '%s'", field), model);
}

TEST(toml_means_what_tomllib_gives)
{
    expect(parsed("toml",
                  "\xEF\xBB\xBFseed = 9007199254740993\r\nclip = -inf\r\nlr = 3e-4 # '''\r\n"
                  "at = [2001-01-02, 03:04:05.5, 2001-01-02 03:04:05Z, 2001-01-02T03:04:05-05:30]\n"
                  "[[layer]]\nsize.in = 0x10\n[[layer]]\nname = \"\\u00e9\"\n"),
           200,
           "{'seed': '9007199254740993', 'clip': '-Infinity', 'lr': 0.0003, 'at': ['2001-01-02', "
           "'03:04:05.500000', '2001-01-02T03:04:05+00:00', '2001-01-02T03:04:05-05:30'], "
           "'layer': [{'size': {'in': 16}}, {'name': 'é'}]}");
}

TEST(toml_keeps_the_order_of_keys_where_it_counts)
{
    const char *toml = scope_format(
        test_scope(),
        "corpus = {content_id = '%s', tokenizer = 'char'}\n[model.transforms]\nflip = 1\ncrop = 2",
        fresh_corpus());
    const char *id = id_in(post_as("/v1/ids", "application/toml", toml), "model");
    assert_string_equal(id, id_in(ids("", "'transforms': {'flip': 1, 'crop': 2}"), "model"));
    assert_string_not_equal(id, id_in(ids("", "'transforms': {'crop': 2, 'flip': 1}"), "model"));
}

TEST(bad_toml_gets_its_place_and_is_not_quoted)
{
    for (const char *const *text =
             WORDS("a = 1\nb = hunter2", "a = 1\na = 2", "\n[[[", "\naé = 1", "\n[[]]", "\ny = [}",
                   "\n[hunter2", "\nb = \"hunter2", "\n\"\\u0000\" = 1", "\nb = 1e999",
                   "\nb = 99999999999999999999");
         *text; text++)
        assert_null(
            strstr(expect(parsed("toml", *text), 400, "{'detail': '~line 2'}")->text, "hunter"));

    struct buffer deep = {.scope = test_scope()};
    for (int i = 0; i < 100000; i++)
        buffer_add(&deep, "'=,'.");
    buffer_add(&deep, "a = 1");
    expect(parsed("toml", buffer_text(&deep)), 400, "{'detail': '~nested deeper'}");
}

TEST(a_config_of_weights_and_biases_loses_its_wrappers)
{
    assert_json(
        parsed(
            "yaml",
            "wandb_version: 1\n_wandb: {desc: null, value: {t: 1}}\nlr: {desc: null, value: 0.5}")
            ->json,
        "{\"lr\": 0.5}");
    assert_json(parsed("yaml", "_wandb: {value: {t: 1}}\nnet: {value: {value: 2}}")->json,
                "{\"net\": {\"value\": 2}}");
    assert_json(parsed("yaml", "clip: {value: 1}")->json, "{\"clip\": {\"value\": 1}}");
}

TEST(a_config_that_pulls_in_others_is_refused_outside_a_launch)
{
    static const char *const cases[][2] = {
        {"'defaults': ['_self_', {'model': 'small'}]", "/model/defaults"},
        {"'_BASE_': 'base.yaml'", "/model/_BASE_"},
        {"'_base_': ['a.py']", "/model/_base_"},
        {"'nets': [{'<tag !include>': 'net.yaml'}]", "/model/nets/0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_contains(expect_refusal(ids("", cases[i][0]), cases[i][1])->text, "composed");
        expect_status(ids("", scope_format(test_scope(), "%s, 'code': 'v1'", cases[i][0])), 200);
    }
    expect_status(ids("", "'defaults': ['_self_', {'override hydra/launcher': 'joblib'}]"), 200);
    expect_status(ids("", "'defaults': [1, 2], '_BASE_': ''"), 200);
}

TEST(a_named_budget_is_found_and_suggested)
{
    static const char *const cases[][3] = {
        {"optim.epochs", "'optim': {'epochs': 3}", "{'epochs': 3}"},
        {"optim.epochs", "'optim.epochs': '3'", "{'epochs': 3}"},
        {"n_epoch", "'n_epoch': 3, 'warmup_epochs': 1", "{'epochs': 3}"},
        {"train_iters", "'train_iters': 3", "{'steps': 3}"},
        {"SOLVER.MAX_ITER", "'SOLVER': {'MAX_ITER': 3}", "{'steps': 3}"},
        {"max_duration", "'max_duration': '1ep'", "{'epochs': 1}"},
        {"max_duration", "'max_duration': '4800ba'", "{'steps': 4800}"},
        {"max_tokens", "'max_tokens': 2e9", "{'steps': 2000000000}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect(ids_by(cases[i][0], cases[i][1]), 200, "{'budget': %s}", cases[i][2]);
        assert_contains(ids("", cases[i][1])->text,
                        scope_format(test_scope(), "if it is %s,", cases[i][0]));
    }
    expect(ids_by("/a/n:steps", "'a': {'n': 3}"), 200, "{'budget': {'steps': 3}}");
    expect_refusal(ids_by("n", "'n': 3"), "/budget_field");
    expect_refusal(ids_by("n:steps", "'n': '3ep'"), "/budget_field");
    expect_refusal(ids_by("n_epoch", "'n_epoch': 0"), "/model/n_epoch");
    assert_contains(expect_refusal(ids_by("nepoch", "'n_epoch': 3"), "/budget_field")->text,
                    "did you mean n_epoch");
}

TEST(a_named_budget_is_shared_only_with_those_who_name_the_same_field)
{
    static const char named[] = "'budget_field': 'optim.n_epoch'";
    const char *shorter = saved(experiment_with(named, "'optim': {'n_epoch': 10}"), "'epoch': 10");
    expect(experiment_with(named, "'optim': {'n_epoch': 20}"), 201,
           "{'next': {'action': 'resume', 'checkpoint': {'id': '%s'}}}", shorter);

    const char *plain = id_in(ids("", "'epochs': 3"), "model");
    assert_string_equal(id_in(ids_by("epochs", "'epochs': 3"), "model"), plain);
    assert_string_not_equal(id_in(ids_by("warmup_epochs", "'warmup_epochs': 3"), "model"), plain);
    assert_string_not_equal(id_in(ids_by("d", "'d': '3ba'"), "model"),
                            id_in(ids_by("d", "'d': '3tok'"), "model"));
    /* The profile's own field then counts like any other. */
    assert_string_not_equal(id_in(ids_by("iters", "'iters': 3, 'epochs': 1"), "model"),
                            id_in(ids_by("iters", "'iters': 3, 'epochs': 2"), "model"));
}
