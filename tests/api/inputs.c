/* Results serve only the launchers that have their inputs. */
#include "api/fixture.h"

static struct answer *next(const char *node, const char *inputs)
{
    return ask(api, "POST /v1/nodes/%s/next {'inputs': {%s}}", node, inputs);
}

static struct answer *launch(const char *holder, const char *inputs, int epochs)
{
    return experiment_with(test_quoted("'inputs': {%s}, 'claim': {'holder': '%s'}", inputs, holder),
                           "'epochs': %d", epochs);
}

static const char *output(const char *stage, const char *members)
{
    return text_at(expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', %s}", stage,
                                     fresh_uri(), members),
                                 201),
                   "/id");
}

TEST(each_set_of_inputs_has_its_own_answer)
{
    struct answer *made = experiment("'epochs': 4");
    const char *run = id_in(made, "run");
    const char *sgd = saved(made, "'epoch': 4, 'inputs': {'conf': 'sgd', 'extra': 'absent'}");
    const char *adam = saved(made, "'epoch': 2, 'inputs': {'conf': 'adam', 'betas': '1'}");

    expect_offer(next(run, "'conf': 'sgd', 'extra': 'absent', 'unread': 'x'"), "done", sgd);
    expect_offer(next(run, "'conf': 'adam', 'betas': '1'"), "resume", adam);
    expect(next(run, "'conf': 'lion'"), 200,
           "{'action': 'start', 'check': [], 'reason': 'conf has changed since checkpoint %.8s'}",
           sgd);
    expect(next(run, "'conf': 'sgd', 'extra': '1'"), 200,
           "{'reason': 'extra has been added since checkpoint %.8s'}", sgd);
    expect(next(run, "'conf': null"), 200,
           "{'action': 'start', 'check': [], 'reason': '~cannot be checked'}");
    expect_start(resume(made, "epochs=4"));
    expect(resume(made, "epochs=4&inputs=any"), 200,
           "{'checkpoint': {'id': '%s', 'inputs': {'conf': 'sgd'}}}", sgd);
    expect_status(resume(made, "inputs=conf"), 400);
}

TEST(a_reason_puts_the_names_that_are_no_paths_in_words)
{
    const char *const cases[][2] = {{"code:lib/a.py", "lib/a.py"},
                                    {"env:SEED", "the environment variable SEED"},
                                    {"output:" UNKNOWN_ID, "the output of stage 01234567"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *made = experiment("'seed': %zu, 'epochs': 4", i);
        const char *id = saved(made, "'epoch': 4, 'inputs': {'%s': '1'}", cases[i][0]);
        expect(next(id_in(made, "run"), test_quoted("'%s': 'absent'", cases[i][0])), 200,
               "{'reason': '%s has been removed since checkpoint %.8s'}", cases[i][1], id);
    }
}

TEST(nothing_is_claimed_until_the_inputs_that_matter_are_given)
{
    struct answer *made = experiment("'epochs': 4");
    saved(made, "'epoch': 1, 'inputs': {'early': '1'}");
    const char *plain = saved(made, "'epoch': 2");
    const char *further = saved(made, "'epoch': 3, 'inputs': {'conf': '1'}");
    saved(experiment("'epochs': 9"), "'epoch': 9, 'inputs': {'late': '1'}");

    expect(launch("a", "", 4), 200,
           "{'next': {'check': ['conf'], 'claim': null, 'checkpoint': {'id': '%s'}}}", plain);
    expect(ask(api, "POST /v1/sweeps {'requests': [{%s, 'model': {'epochs': 4}}], 'inputs': {}}",
               corpus()),
           200, "{'check': ['conf']}");
    expect(launch("a", "'conf': '1'", 4), 200, "{'next': {'check': [], 'claim': {'from': '%s'}}}",
           further);
    expect(
        ask(api,
            "POST /v1/checkpoints/%s/missing {'claim': {'holder': 'a'}, 'inputs': {'conf': '1'}}",
            plain),
        201, "{'claim': {'from': '%s'}}", further);
    expect(claimed("a", "'epochs': 4"), 200,
           "{'next': {'action': 'start', 'claim': {'from': null}}}");
}

TEST(a_result_has_the_inputs_of_what_it_was_resumed_from)
{
    struct answer *first = experiment("'epochs': 2");
    const char *from = saved(first, "'epoch': 2, 'inputs': {'init': '1'}");
    struct answer *second = launch("a", "'init': '1'", 4);
    expect(record(second, "'epoch': 3, 'inputs': {'data': '2'}"), 201,
           "{'from': '%s', 'inputs': {'init': '1', 'data': '2'}}", from);

    expect(record(second, "'epoch': 4, 'inputs': {'init': '2'}"), 201,
           "{'inputs': {'init': 'changed'}}");
    expect_status(end_claim(claim_in(second), "finished"), 200);
    for (const char *const *given = WORDS("'init': '2'", "'init': 'changed'"); *given; given++)
        expect(next(id_in(second, "run"), *given), 200,
               "{'action': 'start', 'reason': '~changed while'}");
}

TEST(a_record_with_other_inputs_is_no_retry)
{
    struct answer *run = experiment("'epochs': 4");
    const char *at = test_quoted("'epoch': 4, 'uri': '%s'", fresh_uri());
    const char *old = saved(run, "%s, 'inputs': {'a': '1', 'b': '2'}", at);
    expect(record(run, "%s, 'inputs': {'b': '2', 'a': '1'}", at), 200, "{'id': '%s'}", old);
    saved(run, "%s, 'inputs': {'a': '9', 'b': '2'}", at);
    expect_start(next(id_in(run, "run"), "'a': '1', 'b': '2'"));
}

TEST(a_result_without_inputs_is_pending_until_its_claim_reports_them)
{
    struct answer *held = launch("a", "", 4);
    const char *claim = claim_in(held), *model = id_in(held, "model");
    const char *at = test_quoted("'epoch': 2, 'uri': '%s'", fresh_uri());
    const char *first = text_at(expect(record(held, "%s", at), 201, "{'pending': true}"), "/id");
    expect(record(held, "'epoch': 3, 'from': '%s', 'inputs': {}", first), 409,
           "{'pointer': '/from'}");

    struct answer *waiter = ask_later(
        server(1), "POST /v1/nodes/%s/next {'epochs': 2, 'wait': 50, 'inputs': {'a': '1'}}", model);
    assert_false(answer_arrives(waiter, 0.2));
    expect_status(ask(api, "POST /v1/claims/%s/heartbeat {'inputs': {'a': '1'}}", claim), 200);
    expect_offer(answer_await(waiter), "done", first);

    const char *last = saved(held, "'epoch': 4");
    expect_status(end_claim(claim, "finished"), 200);
    expect(next(id_in(held, "run"), "'a': '1', 'b': '2'"), 200,
           "{'action': 'resume', 'skipped': [{'reason': '~not reported'}]}");
    expect_status(ask(api, "POST /v1/claims/%s/end {'inputs': {'a': '1', 'b': '2'}}", claim), 200);
    expect_offer(next(id_in(held, "run"), "'a': '1', 'b': '2'"), "done", last);
    expect(next(id_in(held, "run"), "'a': '1', 'b': '3'"), 200, "{'checkpoint': {'id': '%s'}}",
           first);
}

TEST(a_checkpoint_that_a_running_job_records_again_awaits_its_inputs_again)
{
    struct answer *held = launch("a", "", 4);
    const char *claim = claim_in(held), *run = id_in(held, "run");
    const char *at = test_quoted("'final': true, 'uri': '%s'", fresh_uri());
    const char *id = saved(held, "%s", at);
    expect_status(ask(api, "POST /v1/claims/%s/heartbeat {'inputs': {'a': '1'}}", claim), 200);
    expect(record(held, "%s", at), 200, "{'id': '%s', 'pending': true}", id);
    expect_status(ask(api, "POST /v1/claims/%s/end {'inputs': {'a': '1', 'b': '1'}}", claim), 200);
    expect_start(next(run, "'a': '1', 'b': '2'"));

    /* Once the job is over, the same record can only be a retry. */
    expect(record(held, "%s", at), 200, "{'id': '%s', 'pending': false}", id);
    expect_offer(next(run, "'a': '1', 'b': '1'"), "done", id);
}

TEST(nobody_waits_for_another_budget_that_has_other_inputs)
{
    saved(experiment("'epochs': 4"), "'epoch': 4, 'final': true, 'inputs': {'a': 'old'}");
    struct answer *held = launch("a", "'a': '1'", 4);
    expect(launch("b", "'a': '1'", 8), 201, "{'next': {'action': 'wait'}}");
    saved(held, "'epoch': 1, 'inputs': {'a': '1'}");
    expect(launch("b", "'a': '1'", 8), 200, "{'next': {'action': 'wait'}}");
    expect(launch("b", "'a': '2'", 8), 200, "{'next': {'action': 'start'}}");
}

TEST(a_consumer_that_cannot_tell_takes_an_output_only_if_all_are_alike)
{
    const char *stage = id_in(experiment("'epochs': 1"), "encoded");
    output(stage, "'digest': 'x', 'inputs': {'recipe': '1'}");
    const char *same = output(stage, "'digest': 'x', 'inputs': {'recipe': '2'}");
    expect(next(stage, ""), 200, "{'action': 'start', 'check': ['recipe']}");
    expect(next(stage, "'recipe': null"), 200, "{'action': 'done', 'output': {'id': '%s'}}", same);
    expect(ask(api,
               "POST /v1/nodes/%s/claims {'holder': 'a', 'ttl': 0.001, 'inputs': {'recipe': null}}",
               stage),
           201, "{'action': 'start'}");
    clock_sleep(0.01);

    const char *other = output(stage, "'digest': 'y', 'inputs': {'recipe': '3'}");
    expect(next(stage, "'recipe': null"), 200,
           "{'action': 'start', 'output': null, 'reason': '~outputs that differ'}");
    expect(next(stage, "'recipe': '4'"), 200, "{'reason': 'recipe has changed since output %.8s'}",
           other);
    expect(experiment_with("'inputs': {'recipe': '2'}", "'epochs': 1"), 200,
           "{'outputs': {'encoded': {'id': '%s'}}}", same);
    expect(experiment("'epochs': 1"), 200, "{'outputs': {'encoded': null}}");
}

TEST(an_output_without_inputs_gives_way_to_one_that_has_them)
{
    const char *stage = id_in(experiment("'epochs': 1"), "encoded");
    const char *old = output(stage, "'digest': 'x'");
    expect(next(stage, ""), 200, "{'output': {'id': '%s'}}", old);
    const char *rebuilt = output(stage, "'digest': 'y', 'inputs': {'a.py': '1'}");
    expect(next(stage, "'a.py': null"), 200, "{'output': {'id': '%s'}}", rebuilt);
    expect(next(stage, "'a.py': '2'"), 200, "{'action': 'start', 'reason': '~a.py has changed'}");
    expect(ask(api, "POST /v1/nodes/%s/next", stage), 200, "{'output': {'id': '%s'}}", old);
}

TEST(a_credential_in_an_inputs_name_is_not_stored)
{
    const char *inputs = "'https://me:inputs-hunter2@example.org/a': '1', 'token.json': 'sha256:1'";
    struct answer *run = experiment("'epochs': 4");
    const char *id = saved(run, "'epoch': 4, 'inputs': {%s}", inputs);
    expect_offer(next(id_in(run, "run"), inputs), "done", id);
    assert_false(is_stored_or_logged("inputs-hunter2"));
}

static const char *many_inputs(int count)
{
    struct buffer members = {.scope = test_scope()};
    for (int i = 0; i < count; i++)
        buffer_format(&members, "%s'data/shard-%06d': '" UNKNOWN_ID "'", i ? ", " : "", i);
    return buffer_text(&members);
}

TEST(many_inputs_are_stored_once_and_keep_replies_small)
{
    const char *count = "SELECT count(*) FROM input_set WHERE digests LIKE '%shard-009999%'";
    const char *inputs = many_inputs(10000);
    struct answer *run = experiment("'epochs': 9");
    for (int epoch = 1; epoch <= 7; epoch++)
        saved(run, "'epoch': %d, 'inputs': {%s}", epoch, inputs);
    assert_string_equal(test_sql(api->database, count), "1");
    assert_true(strlen(resume(run, "epochs=2&inputs=any")->text) < 2 * strlen(inputs));

    struct answer *page = ask(api, "GET /v1/runs/%s/checkpoints", id_in(run, "run"));
    assert_in_range(count_at(page, "/items"), 1, 6);
    assert_int_equal(json_array_size(listed("id", "/v1/runs/%s/checkpoints", id_in(run, "run"))),
                     7);

    expect_refusal(record(run, "'epoch': 8, 'inputs': {%s}", many_inputs(10001)), "/inputs");
    expect_refusal(record(run, "'epoch': 8, 'inputs': {'a': null}"), "/inputs/a");
    expect_refusal(record(run, "'epoch': 8, 'inputs': {'': '1'}"), "/inputs");
    expect_refusal(next(id_in(run, "run"), "'a': 1"), "/inputs/a");
}
