/* Which checkpoint serves which budget. */
#include "api/fixture.h"

TEST(the_furthest_checkpoint_within_the_budget_is_offered)
{
    struct answer *run = experiment("'epochs': 12");
    const char *ten = saved(run, "'epoch': 10"), *five = saved(run, "'epoch': 5");
    expect_offer(resume(run, "epochs=12"), "resume", ten);
    expect_offer(resume(run, "epochs=10"), "done", ten);
    expect(expect_offer(resume(run, "epochs=7.5"), "resume", five), 200,
           "{'remaining': {'epochs': 2.5}}");
    expect_start(resume(run, "epochs=4"));
    expect_start(resume(experiment("'epochs': 12, 'seed': 1"), "epochs=12"));
}

TEST(a_schedule_over_the_whole_run_shares_nothing)
{
    struct answer *run = experiment("'epochs': 10, 'lr_schedule': 'cosine'");
    const char *ids[6];
    for (int epoch = 1; epoch <= 5; epoch++)
        ids[epoch] = saved(run, "'epoch': %d", epoch);
    expect_offer(resume(run, "epochs=10"), "resume", ids[5]);
    expect_start(resume(run, "epochs=5"));
    expect(expect_start(resume(run, "epochs=20")), 200,
           "{'skipped': [{'checkpoint': {'id': '%s'}, 'reason': '~lr_schedule'}, "
           "{'checkpoint': {'id': '%s'}}, {'checkpoint': {'id': '%s'}}]}",
           ids[5], ids[4], ids[3]);
}

TEST(a_final_decay_of_some_steps_is_left_out_of_the_shorter_budget)
{
    struct answer *run = experiment_with(decaying_profile(), "'decay': 16, 'max_steps': 80");
    const char *early = saved(run, "'step': 40"), *edge = saved(run, "'step': 64");
    const char *late = saved(run, "'step': 65");
    expect_offer(resume(run, "steps=80"), "resume", late);
    expect_offer(resume(run, "steps=160"), "resume", edge);
    expect_offer(resume(run, "steps=79"), "resume", early);
    expect_start(resume(run, "steps=55"));
    expect(ask(api, "GET /v1/models/%s/schedule", id_in(run, "model")), 200,
           "{'runs': [{'id': '%s', 'budget': {'steps': 80}, 'keep': 1, 'reason': '~decay'}]}",
           id_in(run, "run"));

    /* A tail in steps cannot be taken from a budget in epochs without a rate. */
    fresh_corpus();
    run = experiment_with(decaying_profile(), "'decay': 16, 'epochs': 10");
    saved(run, "'epoch': 2");
    expect_start(resume(run, "epochs=20"));
}

TEST(a_final_decay_over_a_fraction_keeps_the_rest)
{
    struct answer *run = experiment_with(decaying_profile(), "'decay': 0.25, 'max_steps': 1000");
    const char *early = saved(run, "'step': 300"), *stable = saved(run, "'step': 740");
    saved(run, "'step': 760");
    expect_offer(resume(run, "steps=2000"), "resume", stable);
    expect_offer(resume(run, "steps=800"), "resume", early);
}

TEST(units_are_converted_only_by_a_recorded_rate)
{
    struct answer *run = experiment("'epochs': 10, 'lr_scheduler': 'constant'");
    saved(run, "'epoch': 9");
    saved(run, "'step': 700");
    expect_start(resume(run, "steps=2000"));

    fresh_corpus();
    run = experiment("'epochs': 10, 'lr_scheduler': 'constant'");
    const char *both = saved(run, "'epoch': 5, 'step': 400");
    expect(expect_offer(resume(run, "steps=2000"), "resume", both), 200,
           "{'remaining': {'steps': 1600}}");
    expect_offer(resume(run, "steps=400"), "done", both);
    expect_start(resume(run, "steps=399"));
}

TEST(a_budget_in_steps_with_no_schedule_stated_shares_nothing)
{
    struct answer *steps = experiment("'max_steps': 800");
    saved(steps, "'epoch': 5, 'step': 400");
    expect_start(resume(steps, "steps=1600"));
    expect_start(resume(steps, "epochs=20"));

    struct answer *epochs = experiment("'epochs': 10, 'seed': 1");
    saved(epochs, "'epoch': 5, 'step': 400");
    expect_start(resume(epochs, "steps=1600"));
}

TEST(a_run_without_a_budget_shares_with_no_other)
{
    struct answer *open = experiment("'lr': 0.1"), *ten = experiment("'lr': 0.1, 'epochs': 10");
    assert_string_equal(id_in(open, "model"), id_in(ten, "model"));
    const char *five = saved(ten, "'epoch': 5");
    expect_start(resume(open, ""));

    const char *seven = saved(open, "'epoch': 7");
    expect_offer(resume(open, ""), "resume", seven);
    const char *last = saved(open, "'epoch': 8, 'final': true");
    expect_offer(resume(open, ""), "done", last);
    expect_offer(resume(open, "epochs=10"), "resume", five);
}

TEST(a_position_is_never_rounded)
{
    struct answer *run = experiment("'epochs': 10");
    const char *nearly = saved(run, "'epoch': 9.9990234375");
    expect(expect_offer(resume(run, "epochs=10"), "resume", nearly), 200,
           "{'remaining': {'epochs': 0.0009765625}, 'checkpoint': {'step': null}}");
}

TEST(a_checkpoint_in_the_other_unit_still_serves_its_own_run)
{
    struct answer *run = experiment("'epochs': 10");
    const char *inside = saved(run, "'step': 123");
    expect_offer(resume(run, "epochs=10"), "resume", inside);
    expect_start(resume(run, "epochs=5"));
}

TEST(weights_alone_are_a_result_but_never_resumed)
{
    struct answer *run = experiment("'epochs': 10");
    const char *whole = saved(run, "'epoch': 4");
    const char *weights = saved(run, "'epoch': 8, 'resumable': false");
    expect(expect_offer(resume(run, "epochs=10"), "resume", whole), 200,
           "{'skipped': [{'checkpoint': {'id': '%s'}}]}", weights);
    expect_offer(resume(run, "epochs=8"), "done", weights);
}

TEST(a_final_checkpoint_is_done_for_its_own_run_wherever_it_lies)
{
    static const char *const positions[] = {"'epoch': 9.5,", "'epoch': 10,", "'epoch': 11,", ""};
    for (size_t i = 0; i < ARRAY_LEN(positions); i++) {
        struct answer *run = experiment("'epochs': 10, 'seed': %zu", i);
        const char *last = saved(run, "%s 'final': true", positions[i]);
        expect_offer(resume(run, "epochs=10"), "done", last);
        if (i < 2)
            expect_offer(resume(run, "epochs=20"), "resume", last);
        else
            expect_start(resume(run, "epochs=20"));
    }
}

TEST(an_early_stop_is_done_for_every_budget_that_it_serves)
{
    struct answer *run = experiment("'epochs': 10");
    const char *stop = saved(run, "'epoch': 9, 'final': true, 'resumable': false");
    expect_offer(resume(run, "epochs=20"), "done", stop);
    expect_offer(resume(run, "epochs=9.5"), "done", stop);
    expect_start(resume(run, "epochs=8"));

    struct answer *cosine = experiment("'epochs': 10, 'lr_schedule': 'cosine'");
    stop = saved(cosine, "'epoch': 6, 'final': true");
    expect_offer(resume(cosine, "epochs=10"), "done", stop);
    expect_start(resume(cosine, "epochs=20"));
}

TEST(another_layout_is_not_resumed)
{
    struct answer *run = experiment("'epochs': 10");
    const char *any = saved(run, "'epoch': 2");
    const char *four = saved(run, "'epoch': 4, 'layout': 'fsdp-4'");
    const char *eight = saved(run, "'epoch': 8, 'layout': 'fsdp 8/a'");
    expect_offer(resume(run, "epochs=10"), "resume", eight);
    expect_offer(resume(run, "epochs=10&layout=fsdp%208%2Fa"), "resume", eight);
    expect_offer(resume(run, "epochs=10&layout=fsdp-2"), "resume", any);
    expect_offer(resume(run, "epochs=8&layout=fsdp-2"), "done", eight);
    expect(experiment_with("'layout': 'fsdp-4'", "'epochs': 10"), 200,
           "{'next': {'checkpoint': {'id': '%s'}, 'skipped': [{'reason': '~layout'}]}}", four);
}

TEST(a_corrected_rule_reaches_what_was_resumed_under_the_wrong_one)
{
    expect_status(put_profile("hindsight", "'clear': ['/unused']"), 201);
    saved(experiment_with("'profile': 'hindsight'", "'epochs': 10, 'mode': 'x'"), "'epoch': 10");
    struct answer *longer = experiment_with("'profile': 'hindsight', 'claim': {'holder': 'a'}",
                                            "'epochs': 20, 'mode': 'x'");
    const char *spliced = saved(longer, "'epoch': 20");
    expect_status(end_claim(claim_in(longer), "finished"), 200);
    expect_offer(resume(longer, "epochs=20"), "done", spliced);

    expect_status(put_profile("hindsight", "'clear': ['/unused'], 'schedule': [{'fields': '/mode', "
                                           "'keep': 0, 'reason': 'decays'}]"),
                  200);
    expect(resume(longer, "epochs=20"), 200, "{'action': 'start', 'reason': '~no longer allow'}");
}

static void store_schedule(const char *model, const char *expression)
{
    test_sql(api->database,
             scope_format(test_scope(), "UPDATE model SET schedule = %s WHERE id = '\\x%s'",
                          expression, model));
}

TEST(a_damaged_schedule_is_judged_again_from_the_config)
{
    struct answer *run = experiment_with(decaying_profile(), "'decay': 16, 'max_steps': 80");
    const char *model = id_in(run, "model"), *edge = saved(run, "'step': 64");
    const char *decaying = saved(run, "'step': 72");
    saved(run, "'step': 80");
    const char *whole = test_sql(
        api->database,
        scope_format(test_scope(), "SELECT quote_literal(schedule) FROM model WHERE id = '\\x%s'",
                     model));
    const char *sound = expect_offer(resume(run, "steps=160"), "resume", edge)->text;

    static const char *const damaged[] = {
        "''",
        "substr(schedule, 1, 20)",                   /* ends among the numbers */
        "substr(schedule, 1, length(schedule) / 2)", /* has one unit of the two */
        "substr(schedule, 1, length(schedule) - 1)", /* its last reason has no end */
        "decode(repeat('ff', length(schedule)), 'hex')",
    };
    for (size_t i = 0; i < ARRAY_LEN(damaged); i++) {
        store_schedule(model, damaged[i]);
        assert_set(listed("id", "/v1/cleanup?under=%s", model), decaying);
        assert_string_equal(resume(run, "steps=160")->text, sound);
        store_schedule(model, whole);
    }
}

TEST(a_schedule_that_other_rules_judged_is_written_back)
{
    struct answer *run = experiment_with(decaying_profile(), "'decay': 16, 'max_steps': 80");
    const char *edge = saved(run, "'step': 64");
    const char *which = scope_format(test_scope(), "WHERE id = '\\x%s'", id_in(run, "model"));
    const char *look =
        scope_format(test_scope(), "SELECT (rules_hash, schedule) FROM model %s", which);
    const char *sound = test_sql(api->database, look);

    test_sql(
        api->database,
        scope_format(test_scope(), "UPDATE model SET rules_hash = 1, schedule = '' %s", which));
    expect_offer(resume(run, "steps=160"), "resume", edge);
    assert_string_equal(test_sql(api->database, look), sound);
}

TEST(weights_alone_cannot_be_resumed_from)
{
    const char *weights = saved(experiment("'epochs': 10"), "'epoch': 10, 'resumable': false");
    expect_refusal(record(experiment("'epochs': 20"), "'epoch': 20, 'from': '%s'", weights),
                   "/from");
}
