/* Registering, comparing and drawing experiments. */
#include "cli/cli.h"

static const char *model_file(int epochs, double lr)
{
    return test_write("model.json",
                      test_quoted("{'epochs': %d, 'layers': 2, 'lr': %g}", epochs, lr));
}

static void ten_epochs_then_twenty(void **state)
{
    (void)state;
    const struct answer *ten = expid_json("register", "--content-id=story", model_file(10, 0.1));
    expect(expid_json("resume", text_at(ten, "/ids/run")), 200, "{'action': 'start'}");
    expid(0, "checkpoint", text_at(ten, "/ids/run"), "--epoch=10", "--uri=s3://story/10");
    expect(expid_json("resume", text_at(ten, "/ids/run")), 200, "{'action': 'done'}");
    expect(expid_json("resume", text_at(ten, "/ids/model"), "--epochs=15"), 200,
           "{'action': 'resume', 'remaining': {'epochs': 5}}");

    const char *const *twenty = WORDS("register", "--content-id=story", model_file(20, 0.1),
                                      "--claim", "--ttl=600", "--layout=tp-2");
    const char *out = cli_check(test_cli(service, twenty), 0)->out;
    assert_contains(out, text_at(ten, "/ids/model"));
    assert_contains(out, "next          resume\n");
    assert_contains(out, "remaining     10 epochs\n");
    assert_contains(out, "uri           s3://story/10\n");
    assert_contains(cli_check(test_cli(service, twenty), 0)->out, "next          wait\n");
}

/* Gives the model's ID, once `register`, `id` and the file's own text by HTTP agree on it. */
static const char *agreed_id(const char *path)
{
    struct test_process *offline =
        test_cli_later(NULL, WORDS("id", "--content-id=c", path, "--json"));
    const struct answer *registered = expid_json("register", "--content-id=c", path);
    struct bytes model = test_file(path);
    bytes_skip(&model, "\uFEFF");
    const char *body = scope_format(
        test_scope(), "{\"corpus\": {\"content_id\": \"c\"}, \"model\": %s}", model.data);
    const struct answer *direct = answer_await(ask_exactly(
        service, (struct question){.method = "POST", .path = "/v1/ids", .body = bytes_of(body)}));

    const char *ids = test_text(json_at(direct, "/ids"));
    assert_json(json_at(registered, "/ids"), ids);
    assert_json(json_at(cli_answer(cli_check(offline, 0)), "/ids"), ids);
    return text_at(direct, "/ids/model");
}

static void real_configs_get_one_id_by_every_road(void **state)
{
    (void)state;
    const char *pattern = scope_format(test_scope(), "%s/*.json", test_public("configs"));
    for (const char *const *path = test_glob(pattern); *path; path++)
        agreed_id(*path);
}

static void values_survive_the_journey(void **state)
{
    (void)state;
    const char *count = agreed_id(test_write("a.json", "{\"limit_train_batches\": 1}"));
    const char *fraction = agreed_id(test_write("a.json", "{\"limit_train_batches\": 1.0}"));
    assert_string_not_equal(count, fraction);
    const char *yaml = test_write("a.yaml", "limit_train_batches: 1.0\n");
    assert_string_equal(text_at(expid_json("register", "--content-id=c", yaml), "/ids/model"),
                        fraction);

    const char *odd = agreed_id(test_write(
        "a.json", "{\"a\": [0.1, 5e-324, 1e21, 1e20, -0.0, NaN, 9007199254740993, 9007199254740992,"
                  " 100000000000000000000, 1.2345678901234567e19, \"\\u0000\\u0080\"]}"));
    assert_contains(cli_check(cli_shell("expid show --preimage %s | sha256sum", odd), 0)->out, odd);
}

static void a_miss_is_explained(void **state)
{
    (void)state;
    const char *stored = text_at(cli_register("explained", 10, 0.1), "/ids/model");
    const char *file =
        test_write("a.yaml", "{epochs: 10, layers: 2, lr: 0.2, output_dir: x, scheduler: cosine}");
    const char *out = expid(0, "explain", "--content-id=explained", file)->out;
    assert_contains(out, "/model/output_dir");
    assert_contains(out, "decided by    /model/scheduler");
    assert_contains(out, cli_short(stored));
    assert_contains(out, "0.1 -> 0.2");
}

static void files_and_ids_are_compared(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("compared", 10, 0.1), "/ids/run");
    const char *same = model_file(10, 0.1);
    const char *other = model_file(20, 0.2);
    struct answer *offline =
        cli_answer(cli_check(test_cli(NULL, WORDS("diff", same, other, "--json")), 0));
    expect(offline, 200,
           "{'same': false, 'stage': 'model', 'changes': [{'pointer': '/model/lr', 'from': 0.1,"
           " 'to': 0.2}, {'pointer': '/budget/epochs'}]}");
    assert_json(expid_json("diff", cli_short(run), other, "--content-id=compared")->json,
                offline->text);
    assert_contains(expid(0, "diff", same, run, "--content-id=compared")->out, "the same");
    assert_contains(expid(2, "diff", same, "absent.json")->err, "absent.json");
}

static void a_profile_is_tried_stored_and_read_back(void **state)
{
    (void)state;
    const char *base = test_write("a.yaml", "{extends: default, kinds: {model: {clear: [/note]}}}");
    const char *draft =
        test_write("a.yaml", "{extends: default, kinds: {model: {clear: [/note, /lr]}}}");
    expid(0, "profile", "put", "team", base);
    assert_contains(expid(0, "profile", "list")->out, "team");
    assert_json(cli_answer(expid(0, "profile", "show", "team"))->json,
                test_text(json_at(expid_json("profile", "show", "team"), "/document")));
    assert_json(cli_answer(expid(0, "profile", "show", "transformers"))->json,
                test_text(json_at(ask(service, "GET /v1/profiles/transformers"), "/document")));

    expid(0, "register", "--profile=team", "--content-id=team", model_file(1, 0.1));
    expid(0, "register", "--profile=team", "--content-id=team", model_file(1, 0.2));
    assert_contains(expid(0, "profile", "preview", "team", draft)->out,
                    "2 models would become one");
    expid(4, "profile", "put", "team", draft);

    const char *file = model_file(1, 0.1);
    assert_contains(expid(0, "diff", "--profile=team", file, file)->out, "the same");
    expid(0, "register", "--content-id=team", file, "--profile",
          test_write("team.yaml", test_file(base).data));
    cli_check(cli_shell("cp %s team.yaml; EXPID_PROFILE=team.yaml expid node report", base), 0);
    expid(4, "node", "report", "--profile", test_write("team.yaml", test_file(draft).data));
    expid(4, "register", "--content-id=team", file, "--profile",
          test_write("team.yaml", test_file(draft).data));
}

static void a_sweep_is_planned(void **state)
{
    (void)state;
    const char *base = model_file(10, 0.1);
    const char *overrides = test_write("a.yaml", "- {}\n- epochs: 20\n- lr: 0.1\n");
    struct answer *by_files =
        expid_json("sweep", "--content-id=swept", "--dry", base, model_file(20, 0.1), base);
    assert_json(
        expid_json("sweep", "--content-id=swept", "--dry", base, "--overrides", overrides)->json,
        by_files->text);
    expect(by_files, 200, "{'items': [{'follows': null}, {'follows': 0}, {'duplicate_of': 0}]}");
    expid(3, "show", text_at(by_files, "/items/0/ids/run"));

    const char *out = expid(0, "sweep", "--content-id=swept", base, "--overrides", overrides)->out;
    assert_contains(out, cli_short(text_at(by_files, "/items/1/ids/run")));
    expid(0, "show", text_at(by_files, "/items/0/ids/run"));
}

static void a_grid_is_the_product_of_its_axes(void **state)
{
    (void)state;
    const char *base = test_write("base.yaml", "{epochs: 2, optim: {lr: 1, name: sgd}, a.b: 0}");
    const char *list = test_write("list.yaml", "[{optim: {lr: 0.001}, a.b: [1, 2], seed: '0,1'},"
                                               " {optim: {lr: 0.001}, a.b: null, seed: '0,1'},"
                                               " {optim: {lr: 0.0003}, a.b: [1, 2], seed: '0,1'},"
                                               " {optim: {lr: 0.0003}, a.b: null, seed: '0,1'}]");
    const char *wandb =
        test_write("wandb.yaml", "program: train.py\nmethod: grid\nparameters:\n"
                                 " optim: {parameters: {lr: {values: [1e-3, 3e-4]}}}\n"
                                 " a.b: {values: [[1, 2], null]}\n"
                                 " seed: {value: '0,1'}\n");
    const struct answer *listed = expid_json("sweep", "--content-id=g", base, "--overrides", list);
    struct answer *grids[] = {
        expid_json("sweep", "--content-id=g", base, "optim.lr=1e-3,3e-4", "a.b=[1,2],null",
                   "+seed='0,1'"),
        expid_json("sweep", "--content-id=g", wandb, base),
        expid_json("sweep", "--content-id=g", base, "--overrides", wandb),
    };
    for (size_t i = 0; i < ARRAY_LEN(grids); i++) {
        expect(
            grids[i], 200,
            "{'summary': {'requests': 4}, 'items': [{'index': 0}, {'values': {'optim.lr': 0.001, "
            "'a.b': null, 'seed': '0,1'}}, {'index': 2}, {'index': 3}]}");
        for (int item = 0; item < 4; item++)
            assert_string_equal(text_at(grids[i], "/items/%d/ids/run", item),
                                text_at(listed, "/items/%d/ids/run", item));
    }

    const char *alone =
        test_write("a=b.yaml", "{method: grid, parameters: {epochs: {min: 1, max: 3}}}");
    const char *out = expid(0, "sweep", "--content-id=g", alone, "lr=0.1,0.2")->out;
    assert_contains(out, "epochs=3");
    assert_contains(out, "requested     12 epochs\nremaining     6 epochs\n");
}

static void a_bad_grid_is_refused(void **state)
{
    (void)state;
    static const char *const axes[][3] = {
        {"lrr=1,2", "epochs=1", "lrr=: the config has no such field; to add it, write +lrr="},
        {"lr=", "epochs=1", "lr=: give at least one value"},
        {"lr=1,[2", "epochs=1", "lr=: "},
        {"lr=range(0,3)", "epochs=1", "list the values"},
        {"lr=1", "lr=2", "the grid sets lr twice"},
        {"+a.b=1", "+a={c: 2}", "the grid sets a twice"},
        {"+a..b=1", "epochs=1", "not the name of a field"},
        {"lr.0=1", "epochs=1", "lr is a number, and has no fields"},
    };
    const char *base = model_file(1, 0.1);
    for (size_t i = 0; i < ARRAY_LEN(axes); i++)
        assert_contains(expid(2, "sweep", "--content-id=g", base, axes[i][0], axes[i][1])->err,
                        axes[i][2]);
    assert_contains(expid(2, "sweep", "--content-id=g", "lr=1,2")->err, "a grid takes one FILE");

    static const char *const files[][3] = {
        {"bayes", "{lr: {values: [1]}}", "/method: this is a W&B sweep, and only a grid"},
        {"random", "{lr: {min: 0.1, max: 1.0}}", "/method: this is a W&B sweep, and only a grid"},
        {"grid", "{lr: {min: 0.1, max: 1.0}}", "/parameters/lr: in a grid, give value, values"},
        {"grid", "{lr: {values: 3}}", "/parameters/lr/values: "},
        {"grid", "{}", "/parameters: must be a mapping with at least one"},
        {"grid", "{a: {min: 0, max: 99999999999}}", "more than 10000 points"},
        {"grid", "{a: {min: 0, max: 100}, b: {min: 1, max: 100}}", "more than 10000 points"},
    };
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        const char *text = test_quoted("{method: %s, parameters: %s}", files[i][0], files[i][1]);
        assert_contains(expid(2, "sweep", "--content-id=g", test_write("bad.yaml", text))->err,
                        files[i][2]);
    }
}

static void lineage_is_drawn(void **state)
{
    (void)state;
    const struct answer *base = cli_register("drawn", 10, 0.1);
    const char *checkpoint = cli_checkpoint(text_at(base, "/ids/run"), 10, "/drawn/10");
    const char *config = test_write("a.yaml", "suite: glue");
    const char *evaluation = text_at(
        expid_json("node", "evaluation", config, test_quoted("--parent=subject=%.12s", checkpoint),
                   test_quoted("--parent=run=%s", text_at(base, "/ids/run"))),
        "/id");
    assert_string_equal(expid(0, "lineage", text_at(base, "/ids/model"))->out,
                        test_quoted("corpus %.12s  drawn\n"
                                    "└─ preprocessed %.12s\n"
                                    "   └─ encoded %.12s\n"
                                    "      └─ model %.12s  layers=2 lr=0.1  ◀\n"
                                    "         └─ run %.12s  10 epochs\n"
                                    "            ├─ checkpoint %.12s  epoch 10\n"
                                    "            │  └─ subject of evaluation %.12s  suite='glue'\n"
                                    "            └─ evaluation %.12s  (drawn above)\n",
                                    text_at(base, "/ids/corpus"),
                                    text_at(base, "/ids/preprocessed"),
                                    text_at(base, "/ids/encoded"), text_at(base, "/ids/model"),
                                    text_at(base, "/ids/run"), checkpoint, evaluation, evaluation));
    assert_int_equal(cli_count(expid(0, "lineage", checkpoint, "--depth=1")->out, "\n"), 3);

    expid(0, "label", evaluation, "mine:e1");
    assert_contains(expid(0, "search", "--fingerprint=mine:e1")->out, cli_short(evaluation));
}

static void a_wide_tree_stays_short(void **state)
{
    (void)state;
    struct buffer overrides = {.scope = test_scope()};
    for (int i = 0; i < 1100; i++)
        buffer_format(&overrides, "- seed: %d\n", i);
    const struct answer *swept =
        expid_json("sweep", "--content-id=wide", model_file(1, 0.1), "--overrides",
                   test_write("a.yaml", buffer_text(&overrides)));
    const char *encoded = text_at(swept, "/items/0/ids/encoded");

    const char *out = expid(0, "lineage", encoded, "--children=3")->out;
    assert_int_equal(cli_count(out, "  seed="), 3);
    assert_contains(out, "└─ and over 1000 more");
    out = expid(0, "lineage", encoded, "--children=1000")->out;
    assert_int_equal(cli_count(out, "─ run "), 1000);
    assert_contains(out, "└─ and 100 more");
    assert_int_equal(count_at(expid_json("lineage", encoded, "--depth=1"), "/descendants"), 1100);
}

int experiment_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_epochs_then_twenty),
        cmocka_unit_test(real_configs_get_one_id_by_every_road),
        cmocka_unit_test(values_survive_the_journey),
        cmocka_unit_test(a_miss_is_explained),
        cmocka_unit_test(files_and_ids_are_compared),
        cmocka_unit_test(a_profile_is_tried_stored_and_read_back),
        cmocka_unit_test(a_sweep_is_planned),
        cmocka_unit_test(a_grid_is_the_product_of_its_axes),
        cmocka_unit_test(a_bad_grid_is_refused),
        cmocka_unit_test(lineage_is_drawn),
        cmocka_unit_test(a_wide_tree_stays_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
