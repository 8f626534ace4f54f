/* The basis on which a checkpoint serves another budget, and how an attempt ends. */
#include "api/fixture.h"

#define WITH_CODE "'lr': 0.1, 'code': {'train.py': 'ast-sha256:1'}, "

static struct answer *declare(const struct answer *run, const char *value)
{
    return ask(api, "PATCH /v1/models/%s/checkpoints {'budget_free': %s}", id_in(run, "model"),
               value);
}

TEST(a_verdict_names_its_basis)
{
    struct answer *plain = experiment("'lr': 0.1, 'epochs': 4");
    saved(plain, "'epoch': 4");
    expect(resume(plain, "epochs=8"), 200, "{'action': 'resume', 'basis': 'config'}");
    expect(resume(plain, "epochs=4"), 200, "{'action': 'done', 'basis': null}");

    struct answer *ruled =
        experiment_with(decaying_profile(), WITH_CODE "'decay': 0.5, 'epochs': 4");
    saved(ruled, "'epoch': 2");
    expect(resume(ruled, "epochs=8"), 200, "{'action': 'resume', 'basis': 'profile'}");

    struct answer *coded = experiment(WITH_CODE "'epochs': 4");
    saved(coded, "'epoch': 1");
    expect(resume(coded, "epochs=8"), 200,
           "{'action': 'start', 'reason': '~the run of 4 epochs is not reused, because'}");
    saved(coded, "'epoch': 2, 'budget_free': true");
    expect(resume(coded, "epochs=8"), 200, "{'basis': 'declared', 'checkpoint': {'epoch': 2}}");
    saved(coded, "'epoch': 3, 'budget_free': true, 'basis': 'code'");
    expect(resume(coded, "epochs=8"), 200, "{'basis': 'code', 'checkpoint': {'epoch': 3}}");
}

TEST(a_use_of_the_budget_outweighs_the_config_and_is_named)
{
    const char *const cases[][2] = {{"train.py:31", "train.py:31 uses the budget"},
                                    {"my train.py:31", "my train.py:31 uses the budget"},
                                    {"its source cannot be read", "its source cannot be read"},
                                    {"two\\nlines", "two?lines uses the budget"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *run = experiment("'lr': %zu, 'epochs': 4", i);
        const char *id =
            saved(run, "'epoch': 4, 'budget_free': false, 'budget_use': '%s'", cases[i][0]);
        for (const char *const *other = WORDS("epochs=8", "epochs=2"); *other; other++)
            expect(resume(run, *other), 200,
                   "{'action': 'start', 'reason': 'the run of 4 epochs is not reused, because %s'}",
                   cases[i][1]);
        expect_offer(resume(run, "epochs=4"), "done", id);
    }
}

TEST(what_was_resumed_from_a_use_of_the_budget_serves_no_other)
{
    struct answer *run = experiment(WITH_CODE "'epochs': 4");
    const char *tied = saved(run, "'epoch': 2, 'budget_free': false");
    const char *last = saved(run, "'epoch': 4, 'budget_free': true, 'from': '%s'", tied);
    expect_start(resume(run, "epochs=8"));

    /* A correction reaches past any number of resumes. */
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'budget_free': true}", tied), 200);
    const char *longer =
        saved(experiment(WITH_CODE "'epochs': 8"), "'epoch': 8, 'from': '%s'", last);
    expect_offer(resume(run, "epochs=8"), "done", longer);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'budget_free': false}", tied), 200);
    expect_start(resume(run, "epochs=8"));
}

TEST(a_search_shows_a_run_as_withheld_while_the_verdict_refuses_its_result)
{
    struct answer *shorter = experiment(WITH_CODE "'epochs': 4");
    struct answer *longer = experiment(WITH_CODE "'epochs': 8");
    saved(longer, "'epoch': 8, 'from': '%s'", saved(shorter, "'epoch': 4, 'budget_free': true"));

    const char *const cases[][2] = {{"null", "withheld"}, {"true", "done"}, {"false", "withheld"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_status(declare(shorter, cases[i][0]), 200);
        expect(ask(api, "GET /v1/nodes?kind=run&under=%s", id_in(shorter, "model")), 200,
               "{'items': [{'state': 'done'}, {'state': '%s'}]}", cases[i][1]);
    }
    saved(longer, "'epoch': 8");
    expect(ask(api, "GET /v1/nodes?ids=%s", id_in(longer, "run")), 200,
           "{'items': [{'state': 'done'}]}");
}

TEST(only_the_trunk_before_a_declared_decay_is_shared)
{
    const char *const decays[] = {"'epochs': 2", "'steps': 20", "'fraction': 0.2"};
    for (size_t i = 0; i < ARRAY_LEN(decays); i++) {
        struct answer *run = experiment(WITH_CODE "'seed': %zu, 'epochs': 10", i);
        for (int epoch = 7; epoch <= 10; epoch++)
            saved(run, "'epoch': %d, 'step': %d, 'budget_free': true, 'decay': {%s}", epoch,
                  10 * epoch, decays[i]);
        expect(resume(run, "epochs=20"), 200, "{'action': 'resume', 'checkpoint': {'epoch': 8}}");
        expect(resume(run, "epochs=9"), 200, "{'action': 'resume', 'checkpoint': {'epoch': 7}}");
        expect(ask(api, "GET /v1/models/%s/schedule", id_in(run, "model")), 200,
               "{'runs': [{'limit': 8}]}");
    }
}

TEST(a_profiles_own_rule_limits_even_what_is_declared)
{
    struct answer *run = experiment_with(decaying_profile(), WITH_CODE "'decay': 0.5, 'epochs': 4");
    const char *trunk = saved(run, "'epoch': 2, 'budget_free': true");
    saved(run, "'epoch': 4, 'budget_free': true");
    expect_offer(resume(run, "epochs=8"), "resume", trunk);
}

TEST(a_correction_of_the_model_withdraws_and_brings_back_what_crossed_budgets)
{
    struct answer *shorter = experiment(WITH_CODE "'epochs': 4");
    saved(shorter, "'epoch': 4, 'budget_free': true");
    struct answer *longer = claimed("a", WITH_CODE "'epochs': 8");
    const char *result = saved(longer, "'epoch': 8, 'budget_free': true");
    expect_status(end_claim(claim_in(longer), "finished"), 200);

    expect(declare(shorter, "null"), 200, "{'count': 2}");
    expect(resume(longer, "epochs=8"), 200,
           "{'action': 'start', 'reason': '~no longer allow; if the budget made no difference'}");
    assert_int_equal(json_array_size(listed("id", "/v1/cleanup?under=%s", id_in(longer, "model"))),
                     0);

    assert_exit(test_cli(api, WORDS("declare", id_in(shorter, "model"), "--budget-free")), 0);
    expect_offer(resume(longer, "epochs=8"), "done", result);
    expect(declare(shorter, "true"), 200, "{'count': 0}");
    expect(ask(api, "GET /v1/events?node=%s&order=newest&limit=1", id_in(shorter, "model")), 200,
           "{'items': [{'action': 'checkpoints.corrected', 'detail': {'budget_free': true}}]}");

    expect(ask(api, "PATCH /v1/checkpoints/%s {'budget_free': false}", result), 200,
           "{'budget_free': false, 'basis': null}");
    expect(ask(api, "PATCH /v1/checkpoints/%s {'pinned': true}", result), 200,
           "{'budget_free': false}");
    expect(ask(api, "PATCH /v1/checkpoints/%s {'budget_free': null}", result), 200,
           "{'budget_free': null}");
    expect_refusal(ask(api, "PATCH /v1/models/%s/checkpoints {}", id_in(shorter, "model")),
                   "/budget_free");
}

TEST(a_claim_says_whether_its_run_is_worth_waiting_for)
{
    claimed("unchecked", WITH_CODE "'epochs': 2");
    expect(experiment(WITH_CODE "'epochs': 8"), 201, "{'next': {'action': 'start'}}");

    struct answer *held =
        experiment_with("'claim': {'holder': 'a', 'budget_free': true, 'decay': {'epochs': 1}}",
                        WITH_CODE "'epochs': 4");
    expect(resume(held, "epochs=8"), 200, "{'action': 'wait', 'held': {'holder': 'a'}}");
    expect(record(held, "'epoch': 3"), 201,
           "{'budget_free': true, 'basis': 'declared', 'decay': {'epochs': 1}}");
    expect(record(held, "'epoch': 4, 'budget_free': true"), 201, "{'decay': {'epochs': 1}}");
    expect(resume(held, "epochs=8"), 200, "{'action': 'resume', 'checkpoint': {'epoch': 3}}");
}

TEST(a_sweep_with_code_shares_only_when_declared)
{
    const char *sweep =
        test_quoted("'base': {%s, 'model': {" WITH_CODE "'epochs': 4}}, 'dry': true, "
                    "'overrides': [{}, {'model': {'epochs': 8}}]",
                    corpus());
    expect(ask(api, "POST /v1/sweeps {%s}", sweep), 200,
           "{'items': [{'keep': null}, {'follows': null}]}");
    expect(ask(api, "POST /v1/sweeps {%s, 'budget_free': true}", sweep), 200,
           "{'items': [{'index': 0}, {'follows': 0, 'remaining': {'epochs': 4}}]}");
}

TEST(an_intermediate_checkpoint_is_resumed_but_is_never_the_result)
{
    struct answer *run = experiment(WITH_CODE "'epochs': 4");
    const char *uri = fresh_uri();
    const char *looped = saved(run, "'epoch': 4, 'budget_free': true, 'intermediate': true");
    expect(checkpoint(looped), 200, "{'outcome': null}");
    expect(resume(run, "epochs=4"), 200, "{'action': 'resume', 'remaining': {'epochs': 0}}");
    expect(ask(api, "GET /v1/nodes?ids=%s", id_in(run, "run")), 200,
           "{'items': [{'state': 'stopped'}]}");

    /* The averaged weights overwrite a checkpoint of the loop, which must not pass for them. */
    const char *overwritten =
        saved(run, "'epoch': 4, 'budget_free': true, 'intermediate': true, 'uri': '%s'", uri);
    const char *averaged =
        saved(run, "'epoch': 4, 'budget_free': false, 'final': true, 'uri': '%s'", uri);
    expect(checkpoint(overwritten), 200, "{'missing': true, 'final': false}");
    expect_offer(resume(run, "epochs=4"), "done", averaged);
    expect_offer(resume(run, "epochs=8"), "resume", looped);
    expect(declare(run, "true"), 200, "{'count': 0}");
    assert_int_equal(json_array_size(listed("id", "/v1/cleanup?under=%s", id_in(run, "model"))), 0);
}

TEST(the_service_decides_how_an_attempt_ended)
{
    const char *const cases[][2] = {{"'epoch': 4", "finished"},
                                    {"'final': true", "finished"},
                                    {"'epoch': 3.9, 'final': true", "finished"},
                                    {"'epoch': 2, 'final': true", "stopped_early"},
                                    {"'epoch': 2", "failed"},
                                    {"'epoch': 4, 'intermediate': true", "failed"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *run = claimed("a", "'seed': %zu, 'epochs': 4", i);
        saved(run, "%s", cases[i][0]);
        for (int attempt = 0; attempt < 2; attempt++)
            expect(ask(api, "POST /v1/claims/%s/end", claim_in(run)), 200, "{'outcome': '%s'}",
                   cases[i][1]);
    }
    struct answer *lost = claimed("a", "'epochs': 4");
    claimed("a", "'epochs': 4");
    expect_status(ask(api, "POST /v1/claims/%s/end", claim_in(lost)), 409);
}

TEST(stopping_early_makes_the_last_checkpoint_final)
{
    struct answer *run = claimed("a", "'epochs': 9");
    expect(end_claim(claim_in(run), "stopped_early"), 409, "{'detail': '~has no checkpoint'}");
    saved(run, "'epoch': 1");
    const char *last = saved(run, "'epoch': 2");
    expect_status(end_claim(claim_in(run), "stopped_early"), 200);
    expect_offer(resume(run, "epochs=9"), "done", last);
    expect(checkpoint(last), 200, "{'final': true, 'outcome': 'stopped_early'}");
}

TEST(a_declaration_that_contradicts_itself_is_refused)
{
    const char *const cases[][2] = {
        {"'basis': 'code'", "/basis"},
        {"'budget_free': true, 'basis': 'config'", "/basis"},
        {"'budget_free': true, 'budget_use': 'a.py:1'", "/budget_use"},
        {"'budget_free': false, 'decay': {'epochs': 1}", "/decay"},
        {"'budget_free': true, 'decay': {}", "/decay"},
        {"'budget_free': true, 'decay': {'epochs': null}", "/decay"},
        {"'budget_free': true, 'decay': {'epochs': 1, 'steps': 1}", "/decay"},
        {"'budget_free': true, 'decay': {'fraction': 2}", "/decay/fraction"},
        {"'resume': 'perfect'", "/resume"},
    };
    struct answer *run = experiment("'epochs': 4");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refusal(record(run, "'epoch': 1, %s", cases[i][0]), cases[i][1]);
}
