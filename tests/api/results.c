/* The table of results. */
#include "api/fixture.h"

#include <curl/curl.h>

static const char *escaped(const char *text)
{
    return scope_adopt(test_scope(), curl_easy_escape(NULL, text, 0), curl_free);
}

static const char *under(void)
{
    const struct answer *ids = ask(api, "POST /v1/ids {%s}", corpus());
    return test_quoted("under=%s", text_at(ids, "/ids/corpus"));
}

static struct answer *table(const char *query)
{
    return ask(api, "GET /v1/results?%s&%s", under(), query);
}

/* One column of all rows, read two at a time. */
static json_t *column(const char *name, const char *query)
{
    return listed(name, "/v1/results?%s&limit=2&%s", under(), query);
}

static const char *where(const char *condition)
{
    return test_quoted("where=%s", escaped(test_quoted("%s", condition)));
}

static json_t *columns_in(const struct answer *answer, const char *role)
{
    json_t *names = scope_json(test_scope(), json_array());
    for (size_t i = 0; i < count_at(answer, "/columns"); i++)
        if (strcmp(text_at(answer, "/columns/%zu/role", i), role) == 0 &&
            json_is_true(json_at(answer, "/columns/%zu/varies", i)))
            json_array_append(names, json_at(answer, "/columns/%zu/name", i));
    return names;
}

/* A run of one epoch, with these members in its config and in its metrics. */
static const char *trained(const char *members, const char *metrics)
{
    return saved(experiment("'epochs': 1, %s", members), "'epoch': 1, 'metrics': {%s}", metrics);
}

static const char *evaluate(const char *parent, const char *config, const char *metrics)
{
    const char *id = text_at(
        ask(api,
            "POST /v1/nodes {'kind': 'evaluation', 'config': {%s}, 'parents': {'model': '%s'}}",
            config, parent),
        "/id");
    expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', 'metrics': {%s}}", id,
                      fresh_uri(), metrics),
                  201);
    return id;
}

TEST(a_row_has_the_fields_that_vary_and_the_result)
{
    struct answer *made = experiment("'epochs': 2, 'net': {'w': 1, 'act': 'relu'}, 'b': [1, 2]");
    saved(made, "'epoch': 1, 'metrics': {'loss': 3}");
    const char *last = saved(made, "'epoch': 2, 'metrics': {'loss': 2.5}");
    experiment("'epochs': 2, 'net': {'w': 2, 'act': 'relu'}, 'b': [2, 1], 'model': 'gpt'");

    struct answer *all = expect(
        table(""), 200,
        "{'total': 2, 'next': null, 'items': [{'net.w': 2, 'b': [2, 1], 'config.model': 'gpt', "
        "'state': 'new', 'uri': null}, {'run': '%s', 'model': '%s', 'state': 'done', 'epoch': 2, "
        "'metrics.loss': 2.5, 'checkpoint': '%s', 'uri': '%s'}]}",
        id_in(made, "run"), id_in(made, "model"), last, text_at(checkpoint(last), "/uri"));
    assert_json(columns_in(all, "field"), "[\"b\", \"net.w\", \"config.model\"]");
    assert_json(columns_in(table(where("model=gpt")), "field"), "[]");
    expect(table("all_fields=true"), 200,
           "{'items': [{'net.act': 'relu', 'budget.epochs': 2}, {'epoch': 2}]}");
    assert_json(json_at(table("column=w&column=loss"), "/items"),
                "[{\"net.w\": 2}, {\"metrics.loss\": 2.5, \"net.w\": 1}]");
    assert_json(column("net.w", "column=w&state=done"), "[1]");
    assert_json(column("net.w", "column=w&state=new"), "[2]");
}

TEST(a_run_is_new_until_it_or_an_equivalent_has_been_tried)
{
    const struct answer *held = claimed("one", "'epochs': 2, 'n': 1");
    const struct answer *twin = experiment("'epochs': 2, 'n': 2");
    experiment("'epochs': 3, 'n': 1");
    invalidate(saved(experiment("'epochs': 2, 'n': 3"), "'epoch': 1"));
    experiment("'epochs': 2, 'n': 4");
    assert_json(column("n", "column=n&state=new"), "[4, 1, 2]");
    expect_status(ask(api, "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r'}",
                      id_in(held, "model"), id_in(twin, "model")),
                  201);
    assert_json(column("n", "column=n&state=new"), "[4, 1]");
}

TEST(the_table_follows_each_change_to_a_result)
{
    const char *id = trained("'n': 0", "'loss': 1");
    expect(table(""), 200, "{'items': [{'metrics.loss': 1}]}");
    ask(api, "PATCH /v1/checkpoints/%s {'metrics': {'loss': 2, 'acc': 0.5}, 'missing': true}", id);
    expect(table(""), 200, "{'items': [{'metrics.loss': 2, 'metrics.acc': 0.5, 'uri': null}]}");
    const char *invalidation = text_at(invalidate(id), "/id");
    assert_json(columns_in(expect(table(""), 200, "{'items': [{'state': 'invalid'}]}"), "metric"),
                "[]");
    ask(api, "POST /v1/invalidations/%s/undo", invalidation);
    expect(table(""), 200, "{'items': [{'metrics.loss': 2}]}");
}

TEST(a_metric_may_be_any_number)
{
    trained("'n': 0", test_quoted("'m': 9%0308d", 0));
    trained("'n': 1", "'m': 5e-324");
    trained("'n': 2", "'m': -Infinity");
    trained("'n': 3", "'m': 1e308");
    assert_json(listed("n", "/v1/results?%s&limit=1&sort=m", under()), "[2, 1, 3, 0]");
    expect(table("group_over=n"), 200, "{'items': [{'metrics.m': 'NaN', 'metrics.m.count': 4}]}");
}

TEST(each_set_of_inputs_has_a_row_of_its_own)
{
    struct answer *made = experiment("'epochs': 3");
    saved(made, "'epoch': 1, 'inputs': {'a': '1'}, 'metrics': {'loss': 9}");
    const char *first =
        saved(made, "'epoch': 3, 'inputs': {'a': '1', 'b': '1'}, 'metrics': {'loss': 7}");
    saved(made, "'epoch': 2, 'inputs': {'a': '2'}, 'metrics': {'loss': 8}");
    expect(table(""), 200,
           "{'total': 2, 'items': [{'state': 'stopped', 'metrics.loss': 8}, "
           "{'state': 'done', 'metrics.loss': 7}]}");
    expect(table(where("loss>7.5")), 200, "{'total': 1, 'items': [{'epoch': 2}]}");
    assert_json(listed("epoch", "/v1/results?%s&limit=1&sort=budget.epochs", under()), "[3, 2]");
    expect(table("group_over=seeds"), 200, "{'total': 2}");
    assert_json(listed("metrics/loss", "/v1/checkpoints/%s/curve", first), "[9, 7]");
}

TEST(a_curve_and_its_best_point_reach_across_resumes)
{
    struct answer *brief = experiment("'epochs': 2");
    const char *best = saved(brief, "'epoch': 1, 'metrics': {'loss': 1, 'acc': 0.1}");
    saved(brief, "'epoch': 2, 'metrics': {'loss': 4, 'acc': 0.2}");
    struct answer *longer = claimed("a", "'epochs': 4");
    saved(longer, "'epoch': 3, 'metrics': {'loss': 3, 'acc': 0.9}");
    saved(longer, "'epoch': 4, 'metrics': {'loss': 2, 'acc': 0.4}");
    const char *last = saved(longer, "'epoch': 4, 'final': true");

    assert_json(listed("metrics/loss", "/v1/checkpoints/%s/curve?limit=3", last), "[1, 4, 3, 2]");
    assert_json(column("metrics.loss", ""), "[2, 4]");
    expect(
        table("best=loss"), 200,
        "{'items': [{'checkpoint': '%s', 'epoch': 1, 'metrics.acc': 0.1}, {'checkpoint': '%s'}]}",
        best, best);
    assert_json(column("metrics.loss", "best=-acc&sort=loss"), "[3, 4]");
    assert_json(column("epoch", test_quoted("best=-acc&%s", where("loss>3"))), "[2]");
    expect(table("best=epoch"), 400, "{'detail': '~a metric of checkpoints'}");
}

TEST(a_run_that_a_longer_one_has_done_shows_what_it_was_given)
{
    struct answer *longer = experiment("'epochs': 3");
    const char *second = saved(longer, "'epoch': 2, 'metrics': {'loss': 2}");
    saved(longer, "'epoch': 3, 'metrics': {'loss': 1}");
    expect(claimed("a", "'epochs': 2"), 201, "{'next': {'action': 'done'}}");
    expect(table("state=done"), 200,
           "{'items': [{'state': 'done', 'checkpoint': '%s', 'metrics.loss': 2}, {'epoch': 3}]}",
           second);
    invalidate(id_in(longer, "run"));
    expect(table("state=done"), 200, "{'items': []}");
}

TEST(evaluations_have_columns_and_can_be_searched_and_sorted)
{
    const char *first = trained("'n': 0", ""), *second = trained("'n': 1", "");
    const char *low = evaluate(first, "'task': 'arc'", "'acc': 0.25");
    const char *high = evaluate(second, "'task': 'arc'", "'acc': 0.75");
    evaluate(text_at(checkpoint(first), "/run"), "'task': 'a b=c'", "'acc': 0.5, 'f1': 1");

    const struct answer *all = expect(table(""), 200,
                                      "{'items': [{'evaluations': {'evaluation[task:arc]': {'id': "
                                      "'%s', 'of': '%s'}}}, {'n': 0}]}",
                                      high, second);
    assert_int_equal(json_array_size(columns_in(all, "metric")), 3);
    assert_json(column("n", test_quoted("sort=%s", escaped("evaluation[task:arc].acc"))), "[0, 1]");
    expect(table(where("evaluation.f1=1")), 200, "{'items': [{'checkpoint': '%s'}]}", first);
    expect(table(where("acc>0.3")), 200, "{'items': [], 'hints': [{'message': '~several'}]}");

    const char *nodes = test_quoted("/v1/nodes?kind=evaluation&%s", under());
    assert_json(listed("output/metrics/acc", "%s&sort=-metrics.acc&limit=2", nodes),
                "[0.75, 0.5, 0.25]");
    expect(ask(api, "GET %s&%s", nodes, where("acc<0.3")), 200, "{'items': [{'id': '%s'}]}", low);
}

TEST(any_column_sorts_all_rows_with_those_that_lack_it_last)
{
    static const char *const values[] = {"10", "'b'",  "[2, 0]", "-1", "9007199254740993",
                                         "10", "true", "'a'",    "10"};
    experiment("'n': 9");
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        trained(test_quoted("'n': %zu, 'x': %s", i, values[i]),
                i == 1 ? "'m': NaN" : test_quoted("'m': %zu", i % 3));
    assert_json(column("n", "sort=x"), "[2, 6, 3, 0, 5, 8, 4, 7, 1, 9]");
    assert_json(column("n", "sort=-x"), "[1, 7, 4, 8, 5, 0, 3, 6, 2, 9]");
    assert_json(column("n", "sort=m"), "[0, 3, 6, 4, 7, 2, 5, 8, 9, 1]");
    assert_json(column("n", "sort=-m"), "[8, 5, 2, 7, 4, 6, 3, 0, 1, 9]");
    assert_json(column("n", test_quoted("sort=-x&%s", where("m>1"))), "[8, 5, 2]");
    assert_json(column("n", "sort=created"), "[9, 0, 1, 2, 3, 4, 5, 6, 7, 8]");
    assert_json(column("n", "sort=author"), "[9, 0, 1, 2, 3, 4, 5, 6, 7, 8]");
    assert_json(column("n", "sort=-state"), "[8, 7, 6, 5, 4, 3, 2, 1, 0, 9]");

    ask(api, "PUT /v1/names/sorted-b {'id': '%s'}", text_at(table(where("n=3")), "/items/0/model"));
    ask(api, "PUT /v1/names/sorted-a {'id': '%s'}", text_at(table(where("n=7")), "/items/0/run"));
    assert_json(column("n", "sort=name"), "[7, 3, 9, 0, 1, 2, 4, 5, 6, 8]");
    for (const char *const *bad = WORDS("cursor=5", "cursor=z_5", "sort=m&cursor=1e999_5",
                                        "sort=x&cursor=abc_5", "sort=run", "sort=nothing");
         *bad; bad++)
        expect_status(table(*bad), 400);
}

TEST(a_default_is_shown_and_sorted_as_its_value)
{
    const char *profile = "'profile': 'transformers'";
    experiment_with(profile, "'learning_rate': 1e-4");
    const char *usual = id_in(experiment_with(profile, "'learning_rate': 5e-5"), "model");
    const char *low = id_in(experiment_with(profile, "'learning_rate': 1e-5"), "model");
    assert_json(column("learning_rate", "sort=learning_rate"), "[1e-5, 5e-5, 1e-4]");
    expect(ask(api, "GET /v1/nodes?ids=%s&defaults=true", usual), 200,
           "{'items': [{'with_defaults': {'learning_rate': 5e-5}}]}");
    expect(ask(api, "POST /v1/diff {'from': '%s', 'to': '%s'}", usual, low), 200,
           "{'total': 1, 'changes': [{'from_default': 5e-5, 'to': 1e-5}]}");
}

TEST(seeds_are_grouped_with_a_mean_and_a_spread)
{
    trained("'lr': 1, 'seed': 1, 'data': {'shuffleSeed': 7}", "'loss': 1");
    trained("'lr': 1, 'seed': 2, 'data': {'shuffleSeed': 8}", "'loss': 2");
    trained("'lr': 1, 'seed': 3, 'data': {'shuffleSeed': 9}", "'loss': 6");
    trained("'lr': 2, 'seed': 1, 'data': {'shuffleSeed': 7}", "'loss': 2");
    trained("'lr': 3, 'seed': 1, 'data': {'shuffleSeed': 7}", "'loss': NaN");
    trained("'lr': 3, 'seed': 2, 'data': {'shuffleSeed': 7}", "'loss': 0");
    saved(experiment("'epochs': 1, 'lr': 2, 'seed': 2, 'data': {'shuffleSeed': 7}"),
          "'epoch': 0.5, 'metrics': {'loss': 50}");
    expect(table("group_over=seeds&sort=loss"), 200,
           "{'total': 4, 'items': [{'lr': 2, 'runs': 1, 'metrics.loss.std': null}, "
           "{'lr': 1, 'runs': 3, 'metrics.loss': 3, 'metrics.loss.std': 2.6457513110645907, "
           "'metrics.loss.min': 1, 'metrics.loss.max': 6, 'metrics.loss.count': 3}, "
           "{'lr': 2, 'state': 'stopped'}, {'lr': 3, 'metrics.loss': 'NaN'}]}");
    assert_json(column("runs", "group_over=seeds&sort=-runs"), "[3, 2, 1, 1]");
    assert_json(column("lr", "group_over=seeds&state=done&column=lr&sort=-loss.max"), "[1, 2, 3]");
    expect(table("group_over=seed&column=lr"), 200, "{'total': 6}");
}

TEST(initial_weights_split_a_group_unless_the_seeds_account_for_them)
{
    static const char *const runs[] = {"'lr': 1, 'seed': 1, 'init': 'weights-sha256:a'",
                                       "'lr': 1, 'seed': 2, 'init': 'weights-sha256:b'",
                                       "'lr': 2, 'seed': 1, 'init': 'weights-sha256:a'",
                                       "'lr': 2, 'seed': 1, 'init': 'weights-sha256:b'",
                                       "'lr': 3, 'seed': 1, 'init': 'weights-sha256:a'",
                                       "'lr': 3, 'seed': 2, 'init': 'weights-sha256:a'",
                                       "'lr': 3, 'seed': 3, 'init': 'weights-sha256:b'"};
    for (size_t i = 0; i < ARRAY_LEN(runs); i++)
        trained(runs[i], "'loss': 1");
    assert_json(column("runs", "group_over=seeds&sort=lr"), "[2, 1, 1, 1, 2]");
}

TEST(conditions_may_be_written_as_people_write_them)
{
    trained("'n': 0, 'training': {'lr': 1e-4, 'note': 'a b, c'}", "'val_loss': 1");
    trained("'n': 1, 'training': {'lr': 1e-4, 'note': 'x=1 y=2'}", "'val_loss': 3");
    trained("'n': 2, 'training': {'lr': 1e-2}, 'weight_decay': 0", "'val_loss': 1");
    static const char *const cases[][2] = {
        {"lr<1e-3", "[1, 0]"},           {"model.training.lr<1e-3", "[1, 0]"},
        {"/training/lr<1e-3", "[1, 0]"}, {"val_loss<2", "[2, 0]"},
        {"lr<1e-3 val_loss<2", "[0]"},   {"lr < 1e-3 and val_loss < 2", "[0]"},
        {"lr<1e-3,val_loss<2", "[0]"},   {"note=a b, c && n!=1", "[0]"},
        {"note='x=1 y=2' n=1", "[1]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_json(column("n", test_quoted("column=n&%s", where(cases[i][0]))), cases[i][1]);
    expect(table(where("n=1 or n=2")), 400, "{'detail': '~every condition'}");
    expect(table(where("wd=0")), 200,
           "{'items': [], 'hints': [{'suggestions': ['weight_decay=0']}]}");
    expect(table(where("eval_loss<2")), 200,
           "{'hints': [{'suggestions': ['metrics.val_loss<2']}]}");
    expect(table("sort=val_los"), 400, "{'detail': '~try metrics.val_loss'}");

    const char *nodes = test_quoted("/v1/nodes?%s&limit=1", under());
    assert_json(listed("config/n", "%s&%s", nodes, where("lr<1e-3")), "[0, 1]");
    assert_json(listed("config/n", "%s&%s", nodes, where("model.training.lr<1e-3 n>0")), "[1]");
    assert_json(listed("checkpoint/metrics/val_loss", "%s&%s", nodes, where("val_loss>2")), "[3]");
    expect(ask(api, "GET %s&kind=model&%s", nodes, where("val_loss<2")), 200,
           "{'items': [], 'hints': [{'message': '~is a metric'}]}");
}

TEST(a_field_that_varies_in_one_run_of_thousands_is_a_column)
{
    trained("'seed': -1, 'rare': 1, 'half': 0", "'early': 1");
    struct buffer seeds = {.scope = test_scope()};
    for (int i = 0; i < 4200; i++) /* more than a block holds */
        buffer_format(&seeds, "%s{'model': {'seed': %d}}", i ? "," : "", i);
    expect_status(
        ask(api,
            "POST /v1/sweeps {'base': {%s, 'model': {'epochs': 1, 'rare': 2, 'half': 1}}, "
            "'overrides': [%s]}",
            corpus(), buffer_text(&seeds)),
        201);
    const struct answer *first = expect(table("limit=1"), 200, "{'total': 4201}");
    assert_json(columns_in(first, "field"), "[\"half\", \"rare\", \"seed\"]");
    assert_json(columns_in(first, "metric"), "[\"metrics.early\"]");
    const struct answer *most = table(test_quoted("limit=1&%s", where("half=1")));
    assert_json(columns_in(most, "field"), "[\"seed\"]");
    assert_json(columns_in(most, "metric"), "[]");
    assert_json(columns_in(ask(api, "GET /v1/fields?kind=model&%s", under()), "field"),
                "[\"half\", \"rare\", \"seed\"]");

    const json_t *sorted =
        listed("seed", "/v1/results?%s&limit=1000&sort=-seed&column=seed", under());
    assert_int_equal(json_array_size(sorted), 4201);
    for (size_t i = 0; i < 4201; i++)
        assert_int_equal((json_int_t)json_number_value(json_array_get(sorted, i)),
                         4199 - (json_int_t)i);
}

TEST(results_as_csv_have_one_header_and_no_formula)
{
    trained("'=cmd': '@x'", "'+m': -1");
    trained("'=cmd': 'y'", "");
    const char *header =
        "\"run\",\"name\",\"state\",\"inputs\",\"parents\",\"'=cmd\",\"epoch\",\"metrics.+m\",";
    const struct answer *first = table("format=csv&limit=1");
    const struct answer *second =
        table(test_quoted("format=csv&cursor=%s", answer_header(first, "x-next-cursor")));
    assert_contains(first->text, header);
    assert_contains(second->text, header);
    assert_contains(second->text, ",\"'@x\",1,-1,");
}

TEST(the_command_prints_a_table_with_spreads_and_hints)
{
    trained("'lr': 1, 'seed': 1", "'loss': 1");
    trained("'lr': 1, 'seed': 2", "'loss': 1.123456789");
    trained("'lr': 2, 'seed': 1", "'loss': 3");
    const char *root = under() + strlen("under=");
    assert_string_equal(
        test_cli(api, WORDS("results", "--under", root, "--group-over", "seeds", "--sort", "loss"))
            ->out,
        "RUNS  STATE  LR  EPOCH  LOSS\n"
        "2     done   1   1      1.0617 ± 0.087\n"
        "1     done   2   1      3\n");
    assert_string_equal(
        test_cli(api, WORDS("results", "--under", root, "lr=2", "--column", "loss", "--csv"))->out,
        "\"metrics.loss\"\r\n3\r\n");
    assert_contains(test_cli(api, WORDS("results", "--under", root, "los<2"))->err,
                    "try metrics.loss<2");
}
