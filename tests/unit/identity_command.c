#include "unit/identity.h"

#include "config/members.h"
#include "support/process.h"

#define RUN_ID(...) test_wait(test_spawn(WORDS(test_program(), "id", __VA_ARGS__), NULL))

static void options_and_files_make_the_request(void **state)
{
    (void)state;
    const struct id parent = id_of(bytes_of("a parent"));
    const struct test_process *process =
        RUN_ID("--json", "--profile",
               test_write("base.json", "{\"kinds\": {\"model\": {\"clear\": [\"/a\"]}}}"),
               "--profile", test_write("team.yaml", "extends: base"), "--content-id", "c",
               "--corpus", test_write("corpus.yaml", "tokenizer: char"), "--parent",
               scope_format(test_scope(), "init=%s", id_hex(&parent).text),
               test_write("model.yaml", "a: 1\nlr: 1e-3\nepochs: 2\n"));
    assert_exit(process, 0);

    const struct experiment expected =
        identify(catalog_with(quoted("{'base': {'kinds': {'model': {'clear': ['/a']}}}}")),
                 quoted("{'profile': 'base', 'corpus': {'content_id': 'c', 'tokenizer': 'char'}, "
                        "'model': {'lr': 0.001, 'epochs': 2}, 'parents': {'init': '%s'}}",
                        id_hex(&parent).text));
    assert_string_equal(member_text(member_get(test_json("%s", process->out), "ids"), "run"),
                        id_hex(&expected.nodes[STAGE_RUN]->id).text);
}

static void mistakes_say_what_to_do(void **state)
{
    (void)state;
    const char *model = test_write("model.json", "{}");
    const char *request = test_write("request.json", "{\"corpus\": {\"content_id\": \"a\"}}");
    const struct {
        const struct test_process *process;
        const char *advice;
    } cases[] = {
        {RUN_ID(model), "--content-id"},
        {RUN_ID("--content-id", "c", test_write("list.yaml", "- a=1")), "a config is a mapping"},
        {RUN_ID("--content-id", "c", "--profile", "tim", model), "the profiles are"},
        {RUN_ID("--content-id", "c", "--parent", "ab12", model), "ROLE=ID"},
        {RUN_ID("--content-id", "\xff", model), "must be UTF-8"},
        {RUN_ID("--content-id", "b", "--request", request), "two values"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_exit(cases[i].process, 2);
        assert_contains(cases[i].process->err, cases[i].advice);
    }
}

static void the_manual_shows_the_real_verdicts(void **state)
{
    (void)state;
    const char *manual = test_file(test_source("docs/reference/frameworks.md")).data;
    for (const char *const *path = test_glob(test_source("examples/configs/*")); *path; path++) {
        const struct test_process *process =
            RUN_ID("--profile", example_profile(*path), "--content-id", "c", *path);
        assert_exit(process, 0);
        const char *verdict = strstr(process->out, "\nbudget ");
        const char *shown = verdict ? verdict : process->out;
        assert_contains(manual, shown);
    }
}

int run_command_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_and_files_make_the_request),
        cmocka_unit_test(mistakes_say_what_to_do),
        cmocka_unit_test(the_manual_shows_the_real_verdicts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
