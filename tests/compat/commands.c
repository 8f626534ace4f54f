/* `expid fingerprint`, as users run it. */
#include "compat/compat.h"

static const struct test_process *fingerprint(int status, const char *const *words)
{
    const struct test_process *process = test_cli(NULL, words);
    assert_exit(process, status);
    return process;
}

#define FINGERPRINT(status, ...) fingerprint(status, WORDS("fingerprint", __VA_ARGS__))

/* A copy of the model `base`, after a shell command has run in it. $1 is the folder of models. */
static const char *altered_model(const char *command)
{
    const char *directory = test_directory();
    const char *script = scope_format(
        test_scope(), "cp -R \"$1\"/base/* \"$0\" && cd \"$0\" && chmod -R u+w . && %s", command);
    assert_exit(
        test_wait(test_spawn(WORDS("sh", "-c", script, directory, compat_path("models")), NULL)),
        0);
    return directory;
}

static const char *verdict_on(const char *directory)
{
    return compat_text(test_json("%s", FINGERPRINT(0, "--json", directory)->out), "stored");
}

static void a_stored_fingerprint_is_checked(void **state)
{
    (void)state;
    assert_contains(FINGERPRINT(0, "savedmodel", "--check", compat_path("models/base"))->out,
                    "16534750460313016767/18241461907442936861/10007318451675886488/"
                    "14992603382102753106\nstored                   current\n");
    assert_string_equal(verdict_on(compat_path("models/v1_no_variables")), "missing");

    const char *swapped = altered_model("cp \"$1\"/other_body/saved_model.pb .");
    assert_string_equal(verdict_on(swapped), "stale");
    assert_contains(FINGERPRINT(1, "--check", swapped)->out, "  saved_model_checksum\n");
    assert_contains(FINGERPRINT(2, altered_model("truncate -s 999 saved_model.pb"))->err,
                    "saved_model.pb: the data ends inside a field");
    assert_contains(FINGERPRINT(2, test_directory())->err, "not a directory with a saved_model.pb");
}

static void a_chunked_model_is_taken_as_declared(void **state)
{
    (void)state;
    assert_string_equal(verdict_on(altered_model("mv saved_model.pb saved_model.cpb")), "declared");
    const char *bare = altered_model("mv saved_model.pb saved_model.cpb && rm fingerprint.pb");
    assert_contains(FINGERPRINT(2, bare)->err, "cannot be recomputed");
}

static void clgen_takes_any_of_its_messages(void **state)
{
    (void)state;
    const char *model =
        compat_text(compat_reply("clgen", "{'content_id': 'a', 'model': {}}"), "model_id");
    const char *sampler =
        compat_text(compat_reply("clgen", "{'sampler': {'batch_size': 1}}"), "sampler_id");
    const char *instance = test_write("a.pbtxt", "instance { model {} sampler { batch_size: 1 } }");
    const char *out = FINGERPRINT(0, "clgen", "--content-id", "a", instance)->out;
    assert_contains(out, model);
    assert_contains(out, sampler);
    assert_contains(FINGERPRINT(0, "clgen", test_write("s.pb", "\x10\x01"))->out, sampler);
    assert_contains(FINGERPRINT(0, "clgen", test_write("s.json", "{\"batchSize\": 1}"))->out,
                    sampler);
    assert_contains(
        FINGERPRINT(0, "clgen", test_write("r.json", "{\"content_id\": \"a\", \"model\": {}}"))
            ->out,
        model);
    assert_contains(FINGERPRINT(2, "clgen", instance)->err, "expid hash --scheme clgen");
}

/* The corpus of CLgen's own tests, and the content ID that they expect. */
static void clgens_published_content_id_holds(void **state)
{
    (void)state;
    const char *directory = test_directory();
    const char *script = "cd \"$0\" && printf 'The cat sat on the mat.' >a && "
                         "printf 'Hello, world!' >b && printf '\\nSuch corpus.\\nVery wow.' >c";
    assert_exit(test_wait(test_spawn(WORDS("sh", "-c", script, directory), NULL)), 0);
    assert_string_equal(test_cli(NULL, WORDS("hash", "--scheme", "clgen", directory))->out,
                        "d60c6fa4430ffca386ada4d29eea4a254ac841bc\n");
}

static void lingvo_writes_the_text_and_says_if_it_is_inexact(void **state)
{
    (void)state;
    const struct test_process *exact = FINGERPRINT(0, "lingvo", compat_path("real/lenet5.json"));
    assert_string_equal(exact->out, test_file(compat_path("real/lenet5.params.txt")).data);
    assert_string_equal(exact->err, "");
    const char *path =
        test_write("params.pbtxt", "items { key: 'a' value { string_repr_val: '{1}' } }");
    assert_contains(FINGERPRINT(0, "lingvo", path)->err, "not exact");
}

static void the_other_schemes_take_a_request(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"clgen-legacy", "{'content_id': 'a', 'corpus': {'created': {}, 'x': 5.0}}"},
        {"lightautoml", "{'text': 'a'}"},
        {"typed", "{'type': {'computation': true}, 'value': {'hex': '00'}}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const char *path = test_write("request.json", test_quoted("%s", rows[i][1]));
        assert_json(compat_reply(rows[i][0], rows[i][1]),
                    FINGERPRINT(0, rows[i][0], "--json", path)->out);
    }
}

int command_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_fingerprint_is_checked),
        cmocka_unit_test(a_chunked_model_is_taken_as_declared),
        cmocka_unit_test(clgen_takes_any_of_its_messages),
        cmocka_unit_test(clgens_published_content_id_holds),
        cmocka_unit_test(lingvo_writes_the_text_and_says_if_it_is_inexact),
        cmocka_unit_test(the_other_schemes_take_a_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
