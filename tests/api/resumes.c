/* What a resume does to a training, and who accepts that. */
#include "api/fixture.h"

static struct answer *next(const struct answer *run, const char *members)
{
    return ask(api, "POST /v1/nodes/%s/next {%s}", id_in(run, "run"), members);
}

TEST(a_result_is_as_exact_as_the_worst_resume_behind_it)
{
    const char *const cases[][3] = {{"'exact'", "'exact'", "true"},
                                    {"'exact'", "null", "null"},
                                    {"'random'", "'exact'", "false"},
                                    {"null", "'random'", "false"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *first = experiment("'seed': %zu, 'epochs': 2", i);
        expect(record(first, "'epoch': 2, 'resume': %s", cases[i][0]), 201, "{'exact': true}");
        expect(next(first, "'exact': true"), 200, "{'action': 'done', 'exact': true}");

        struct answer *second = claimed("a", "'seed': %zu, 'epochs': 6", i);
        const char *middle = saved(second, "'epoch': 4, 'resume': %s", cases[i][1]);
        expect(record(second, "'epoch': 6, 'from': '%s'", middle), 201, "{'exact': %s}",
               cases[i][2]);
        expect_status(end_claim(claim_in(second), "finished"), 200);
        expect(next(second, ""), 200, "{'action': 'done', 'exact': %s}", cases[i][2]);
        assert_int_equal(strcmp(text_at(next(second, "'exact': true"), "/action"), "done") == 0,
                         i == 0);
    }
}

TEST(a_record_that_was_resumed_from_elsewhere_is_no_retry)
{
    struct answer *run = experiment("'epochs': 4");
    const char *lossy = saved(run, "'epoch': 2, 'resume': 'lossy'");
    const char *at = test_quoted("'epoch': 4, 'uri': '%s'", fresh_uri());
    const char *unbroken = saved(run, "%s", at);
    const char *resumed =
        text_at(expect_status(record(run, "%s, 'from': '%s'", at, lossy), 201), "/id");
    expect(checkpoint(unbroken), 200, "{'missing': true}");
    expect_start(next(run, ""));
    expect(record(run, "%s, 'from': '%s'", at, lossy), 200, "{'id': '%s'}", resumed);
}

TEST(a_lossy_resume_serves_only_its_own_run_and_only_who_accepts_it)
{
    struct answer *run = experiment("'epochs': 4");
    const char *preempted = saved(run, "'epoch': 2, 'resume': 'lossy'");
    expect(next(run, ""), 200, "{'action': 'start', 'reason': '~`lossy` accepts that'}");
    expect_start(resume(run, "epochs=8&lossy=true"));
    expect_offer(resume(run, "epochs=2"), "done", preempted);
    expect_refusal(record(experiment("'epochs': 8"), "'epoch': 3, 'from': '%s'", preempted),
                   "/from");

    struct answer *again =
        experiment_with("'lossy': true, 'claim': {'holder': 'a'}", "'epochs': 4");
    expect(again, 200, "{'next': {'action': 'resume', 'exact': false}}");
    const char *result =
        text_at(expect(record(again, "'epoch': 4"), 201, "{'exact': false}"), "/id");
    expect_status(end_claim(claim_in(again), "finished"), 200);
    expect_offer(next(run, "'lossy': true"), "done", result);
    expect_start(next(run, ""));
    expect_start(next(run, "'lossy': true, 'exact': true"));

    const char *unbroken = saved(run, "'epoch': 4");
    expect_offer(next(run, "'lossy': true"), "done", unbroken);
}

TEST(a_fresh_start_is_offered_nothing)
{
    struct answer *run = experiment("'epochs': 4");
    saved(run, "'epoch': 4, 'inputs': {'a': '1'}");
    claimed("other", "'epochs': 9");
    struct answer *fresh =
        experiment_with("'fresh': true, 'inputs': {}, 'claim': {'holder': 'a'}", "'epochs': 4");
    expect(fresh, 200, "{'next': {'action': 'start', 'check': [], 'claim': {'from': null}}}");
    expect(next(run, "'fresh': true"), 200, "{'action': 'wait'}");
}

TEST(a_model_can_be_asked_about_a_run_that_is_not_stored)
{
    struct answer *run = experiment("'epochs': 4");
    const char *id = saved(run, "'epoch': 4"), *model = id_in(run, "model");
    expect_offer(ask(api, "POST /v1/nodes/%s/next {'epochs': 8, 'steps': null}", model), "resume",
                 id);
    expect_refusal(ask(api, "POST /v1/nodes/%s/next {'epochs': 0}", model), "/epochs");
    expect_refusal(next(run, "'epochs': 8"), "/epochs");
}
