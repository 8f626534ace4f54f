#include "unit/identity.h"

#include "config/members.h"

#define DIGEST "sha256:0000000000000000000000000000000000000000000000000000000000000000"

static json_t *request_of(const char *model, const char *ignore)
{
    return quoted("{'corpus': {'content_id': 'c'}, 'model': %s, 'ignore': %s}", model, ignore);
}

static struct experiment ignoring(const char *model, const char *ignore)
{
    return identify(catalog_with(NULL), request_of(model, ignore));
}

static const char *model_id(const char *model, const char *ignore)
{
    const struct id_hex hex = id_hex(&ignoring(model, ignore).nodes[STAGE_MODEL]->id);
    return scope_text(test_scope(), bytes_of(hex.text));
}

static void what_is_left(void **state)
{
    (void)state;
    static const struct {
        const char *model, *ignore, *left;
    } cases[] = {
        {"{'n': 1, 'a': {'n': 2, 'b': [{'n': 3}]}, 'x_n': 4, 'N': 5}", "['n']",
         "{'a': {'b': [{}]}, 'x_n': 4, 'N': 5}"},
        {"{'n': 1, 'a': {'n': 2}, 'b': {'a': {'n': 3}}}", "['a.n']",
         "{'n': 1, 'a': {}, 'b': {'a': {}}}"},
        {"{'n': 1, 'a': {'n': 2}}", "['/model/n']", "{'a': {'n': 2}}"},
        {"{'a': [{'n': 1}, {'n': 2}]}", "['/a/1/n']", "{'a': [{'n': 1}, {}]}"},
        {"{'log-every': 1, 'args.log_every': 2}", "['--log-every']", "{}"},
        /* A field that a counted value refers to stays, as does one that it refers to in turn. */
        {"{'lr': '${a}', 'a': '${b}', 'b': 1, 'c': 2}", "['a', 'b', 'c']",
         "{'lr': '${a}', 'a': '${b}', 'b': 1}"},
        {"{'a': '${b}', 'b': 1}", "['a', 'b']", "{}"},
        {"{'wandb': {'dir': '${output_dir}'}, 'output_dir': 'x'}", "['wandb']", "{}"},
        {"{'wandb': {'name': 'x'}, 'output_dir': '${wandb.name}'}", "['wandb']", "{}"},
        /* Files of the code always count, whatever they are called. */
        {"{'code': {'wandb': '" DIGEST "', '--wandb.project': '" DIGEST "', '$WANDB': '" DIGEST
         "'}}",
         "['wandb']", "{'code': {'wandb': '" DIGEST "'}}"},
        {"{'code': {'v1': 'label', '--every': '" DIGEST "'}}", "['every']", "{'code': 'v1'}"},
        {"{'code': {'every': 1, '--every': 2}}", "['every']",
         "{'code': {'every': 1, '--every': 2}}"},
        {"{'command': ['env', 'EVERY=1', 'x', '--every', '5', '--every=6', '+a.every=7', 'every']}",
         "['every']", "{'command': ['env', 'x', 'every']}"},
        {"{'command': ['x', '--wandb', '--project', 'p', '--lr', '1', '--wandb']}",
         "['wandb', 'project']", "{'command': ['x', '--lr', '1']}"},
        /* These words may not be the option's value. */
        {"{'command': ['x', '--verbose', 'a.txt']}", "['verbose']",
         "{'command': ['x', '--verbose', 'a.txt']}"},
        {"{'command': ['x', '--name', '{epochs}', '--name={steps}']}", "['name']",
         "{'command': ['x', '--name', '{epochs}', '--name={steps}']}"},
        {"{'command': ['sh', '-c', 'EVERY=1 ./a', '--every=1 --lr=2']}", "['every']",
         "{'command': ['sh', '-c', 'EVERY=1 ./a', '--every=1 --lr=2']}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *config = ignoring(cases[i].model, cases[i].ignore).nodes[STAGE_MODEL]->config;
        assert_int_equal(json_object_del(config, "<ignored>"), 0);
        assert_quoted(config, cases[i].left);
    }
}

static void only_launches_with_one_list_share_an_id(void **state)
{
    (void)state;
    const char *id = model_id("{'lr': 1, 'log-every': 2}", "['lr', 'log-every']");
    assert_string_equal(id, model_id("{'lr': 5}", "['log_every', 'lr', 'lr']"));
    assert_string_equal(id, model_id("{'<ignored>': ['log_every', 'lr']}", "null"));
    assert_string_not_equal(id, model_id("{}", "null"));
    assert_string_not_equal(id, model_id("{'lr': 1}", "['lr']"));
    assert_string_equal(model_id("{'lr': 1}", "[]"), model_id("{'lr': 1}", "null"));
}

static void values_are_kept_and_masked(void **state)
{
    (void)state;
    const struct experiment experiment =
        ignoring("{'wandb': {'project': 'p', 'key': 'abc'}, 'command': ['x', '--auth=abc']}",
                 "['wandb', 'auth']");
    assert_quoted(experiment.nodes[STAGE_MODEL]->taken,
                  "{'/wandb': {'project': 'p', 'key': '***'}, '/command/1': '***'}");
}

static void a_corpus_keeps_the_key(void **state)
{
    (void)state;
    const char *corpus = "{'content_id': 'c', 'preprocessing': {'workers': 8}}";
    const json_t *requests[] = {
        quoted("{'corpus': %s, 'ignore': ['workers']}", corpus),
        quoted("{'corpus': %s, 'model': {}, 'ignore': ['/corpus/preprocessing/workers']}", corpus),
    };
    for (size_t i = 0; i < ARRAY_LEN(requests); i++)
        assert_quoted(identify(catalog_with(NULL), requests[i]).nodes[STAGE_PREPROCESSED]->config,
                      "{'preprocessing': {'workers': '<ignored>'}}");
}

static void names_without_effect_are_warned_of(void **state)
{
    (void)state;
    const struct experiment experiment =
        ignoring("{'epochs': 1, 'output_dir': 'x', 'a': 1, 'b': '${a}', 'c': 1}",
                 "['output_dir', 'typo', 'a', '/model/c']");
    assert_quoted(experiment.warnings,
                  "[{'code': 'not_ignored', 'pointer': '/ignore/1', "
                  "'detail': 'no field, option or variable is called typo'}, "
                  "{'code': 'not_ignored', 'pointer': '/ignore/2', "
                  "'detail': 'a still counts: a ${...} in the config refers to it'}]");
}

static void some_things_cannot_be_ignored(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"['epochs']", "/ignore/0: epochs is or holds the budget"},
        {"['lr', 'training']", "/ignore/1: training is or holds the budget"},
        {"['/model/training/epochs']", "is or holds the budget"},
        {"['--max-steps']", "max_steps is or holds the budget"},
        {"['code']", "code cannot be ignored"},
        {"['/model/code/train.py']", "code cannot be ignored"},
        {"['/corpus/content_id']", "content_id cannot be ignored"},
        {"['command']", "command cannot be ignored"},
        {"['log_*']", "must be one name"},
        {"['/']", "must be one name"},
        {"[1]", "/ignore/0: must be"},
        {"'lr'", "/ignore: must be"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct error err =
            refusal(catalog_with(NULL), request_of("{'training': {'epochs': 2}}", cases[i][0]));
        assert_contains(err.message, cases[i][1]);
    }
}

int run_ignore_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left),
        cmocka_unit_test(only_launches_with_one_list_share_an_id),
        cmocka_unit_test(values_are_kept_and_masked),
        cmocka_unit_test(a_corpus_keeps_the_key),
        cmocka_unit_test(names_without_effect_are_warned_of),
        cmocka_unit_test(some_things_cannot_be_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
