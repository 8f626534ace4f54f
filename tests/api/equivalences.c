/* Declaring that a change is harmless, and taking that back. */
#include "api/equivalences.h"

#include "api/transfer.h"

struct answer *equate(const struct answer *from, const struct answer *to, const char *more)
{
    return ask(api, "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'harmless'%s%s}",
               id_in(from, "model"), id_in(to, "model"), *more ? ", " : "", more);
}

const char *equated(const struct answer *from, const struct answer *to, const char *more)
{
    return text_at(expect_status(equate(from, to, more), 201), "/id");
}

struct answer *undo(const char *equivalence)
{
    return ask(api, "POST /v1/equivalences/%s/undo", equivalence);
}

static struct answer *of_code(const char *code, const char *more)
{
    return experiment("'code': {'train.py': '%s'}, 'epochs': 4, %s", code, more);
}

static struct answer *trained(const char *code, const char *more)
{
    struct answer *made = of_code(code, more);
    saved(made, "'epoch': 4");
    return made;
}

static const char *action(const struct answer *registered)
{
    return text_at(registered, "/next/action");
}

#define assert_done(registered) assert_string_equal(action(registered), "done")
#define assert_start(registered) assert_string_equal(action(registered), "start")

TEST(one_declaration_joins_a_whole_sweep_in_both_directions)
{
    struct answer *old = trained("a", "'lr': 1");
    trained("a", "'lr': 2");
    struct answer *new = of_code("b", "'lr': 1, 'dropout': 0");
    const char *pair =
        test_quoted("'from': '%s', 'to': '%.8s'", id_in(old, "run"), id_in(new, "model"));
    expect(ask(api, "POST /v1/equivalences/preview {%s}", pair), 200,
           "{'changes': [{'pointer': '/model/code/train.py'}, {'pointer': '/model/dropout'}], "
           "'joined': {'count': 2, 'groups': [['%s', '%s']]}, 'claims': []}",
           id_in(old, "model"), id_in(new, "model"));
    expect_start(resume(new, "epochs=4"));

    const char *id = equated(old, new, "");
    for (size_t i = 0; i < 3; i++)
        expect(ask(server(i), "GET /v1/models/%s/resume?epochs=4", id_in(new, "model")), 200,
               "{'action': 'done', 'reason': '~(admin: harmless)', 'checkpoint': {'model': '%s'}, "
               "'equivalences': [{'id': '%s', 'author': 'admin', 'reason': 'harmless'}]}",
               id_in(old, "model"), id);
    assert_done(of_code("b", "'lr': 2, 'dropout': 0"));
    trained("b", "'lr': 3, 'dropout': 0");
    assert_done(of_code("a", "'lr': 3"));

    assert_start(of_code("b", "'lr': 1, 'dropout': 0.1"));
    assert_start(of_code("b", "'lr': 1"));
    assert_start(of_code("a", "'lr': 1, 'dropout': 0"));
    assert_start(of_code("c", "'lr': 1, 'dropout': 0"));
    expect(equate(old, new, ""), 200, "{'id': '%s'}", id);
    expect(ask(api, "GET /v1/equivalences/%.8s", id), 200, "{'from': '%s', 'undone': null}",
           id_in(old, "model"));
    assert_contains(ask(api, "GET /v1/equivalences?limit=1000")->text, id);
    assert_set(listed("id", "/v1/nodes/%s/equivalents", id_in(new, "run")), id_in(old, "run"));
    assert_contains(ask(api, "GET /v1/events?node=%s", id_in(new, "model"))->text,
                    "equivalence.made");

    fresh_corpus();
    trained("a", "'lr': 1");
    assert_start(of_code("b", "'lr': 1, 'dropout': 0"));
}

TEST(variables_options_and_a_command_vary_within_a_sweep)
{
    const char *const model =
        "'code': {'t.py': '%s', '$SEED': '%d'}, 'command': ['python', 't.py', '--lr', '%d'%s]";
    struct answer *old = experiment(model, "a", 1, 1, "");
    saved(experiment(model, "a", 2, 2, ""), "'final': true");
    equated(old, experiment(model, "b", 1, 1, ", '--new', '0'"), "");
    assert_done(experiment(model, "b", 2, 2, ", '--new', '0'"));
    assert_start(experiment(model, "b", 3, 2, ", '--new', '0'"));
    assert_start(experiment(model, "b", 2, 2, ", '--other', '0'"));
}

TEST(a_place_in_an_array_or_a_new_section_is_not_taken_for_a_field)
{
    equated(of_code("a", "'hooks': ['log', 10]"), of_code("a", "'hooks': ['log', 20]"), "");
    trained("a", "'hooks': ['ema', 10]");
    assert_start(of_code("a", "'hooks': ['ema', 20]"));

    equated(of_code("a", "'lr': 1"), of_code("a", "'lr': 1, 'mixup': {'alpha': 0}"), "");
    trained("a", "'mixup': {'p': 1}");
    assert_start(of_code("a", "'mixup': {'p': 1, 'alpha': 0}"));
}

TEST(any_value_frees_a_field_and_carries_over_a_refactor)
{
    struct answer *old = trained("a", "'log': {'every': 1}");
    const char *id = equated(old, old, "'any_value': ['/model/log']");
    expect(of_code("a", "'log': 7"), 201,
           "{'next': {'action': 'done', 'equivalences': [{'id': '%s'}]}}", id);
    assert_start(of_code("b", "'log': 7"));
    equated(of_code("a", "'lr': 5"), of_code("b", "'lr': 5"), "");
    assert_done(of_code("b", "'log': {'to': 'file'}"));
}

TEST(a_field_of_the_corpus_config_may_be_harmless)
{
    const char *const request =
        "POST /v1/experiments {'corpus': {'content_id': '%s', 'workers': %d}, 'model': {'lr': %d}}";
    const char *content = fresh_corpus();
    saved(ask(api, request, content, 1, 2), "'final': true");
    equated(ask(api, request, content, 1, 1), ask(api, request, content, 8, 1), "");
    assert_done(ask(api, request, content, 8, 2));
    assert_start(ask(api, request, content, 9, 2));
}

TEST(the_data_the_budget_and_the_parents_cannot_be_declared_harmless)
{
    struct answer *old = of_code("a", "'lr': 1");
    expect(equate(old, experiment("'code': {'train.py': 'a'}, 'epochs': 8, 'lr': 1"), ""), 400,
           "{'detail': '~budget'}");
    expect(equate(of_code("a", "'max_steps': 10"), of_code("a", "'max_steps': 20"), ""), 400,
           "{'detail': '~budget'}");
    expect(equate(experiment("'num_train_epochs': 3"),
                  experiment_with("'profile': 'transformers'", "'num_train_epochs': 3"), ""),
           400, "{'detail': '~budget'}");
    expect(equate(old, fine_tune(saved(old, "'epoch': 1"), "'lr': 1"), ""), 400,
           "{'detail': '~parents'}");
    const char *const unfit[] = {"/model/epochs", "/corpus/content_id",
                                 "/model/code",   "/model/code/train.py",
                                 "/model",        "lr",
                                 "/model/typo"};
    for (size_t i = 0; i < ARRAY_LEN(unfit); i++)
        expect_refusal(equate(old, old, test_quoted("'any_value': ['%s']", unfit[i])),
                       "/any_value/0");
    expect_refusal(equate(old, old, "'inputs': [{'name': 'a', 'from': 'changed', 'to': '1'}]"),
                   "/inputs/0/from");
    expect_refusal(ask(api, "POST /v1/equivalences {'from': '%s', 'to': '%s'}", id_in(old, "model"),
                       id_in(old, "model")),
                   "/reason");
    fresh_corpus();
    expect(equate(old, of_code("a", "'lr': 1"), ""), 400, "{'detail': '~content_id'}");
}

TEST(equivalent_launches_never_both_train)
{
    struct answer *old = claimed("one", "'code': 'a', 'epochs': 4");
    struct answer *new = claimed("two", "'code': 'b', 'epochs': 4");
    expect(equate(old, new, ""), 409, "{'detail': '~in progress'}");
    expect(ask(api, "POST /v1/equivalences/preview {'from': '%s', 'to': '%s'}", id_in(old, "model"),
               id_in(new, "model")),
           200, "{'claims': [{'holder': 'one'}, {'holder': 'two'}]}");

    test_sql(api->database,
             test_quoted("UPDATE claim SET expires = now() WHERE id = $$\\x%s$$", claim_in(new)));
    equated(old, new, "");
    expect_status(heartbeat(claim_in(new)), 409);
    expect(claimed("two", "'code': 'b', 'epochs': 4"), 200,
           "{'next': {'action': 'wait', 'held': {'holder': 'one'}}}");
    expect_status(record(experiment("'code': 'b', 'epochs': 4"), "'epoch': 1"), 409);
    assert_set(listed("id", "/v1/nodes?kind=run&state=running&under=%s", id_in(old, "corpus")),
               id_in(old, "run"), id_in(new, "run"));

    struct answer *waiting =
        ask_later(server(1), "GET /v1/models/%s/resume?epochs=4&wait=60", id_in(new, "model"));
    const char *result = saved(old, "'epoch': 4");
    expect_offer(answer_await(waiting), "done", result);
    end_claim(claim_in(old), "finished");
    assert_set(listed("id", "/v1/nodes?kind=run&state=done&under=%s", id_in(old, "corpus")),
               id_in(old, "run"), id_in(new, "run"));
}

TEST(declaring_waits_for_the_end_of_an_upgrade)
{
    struct answer *old = of_code("a", "'lr': 1"), *new = of_code("b", "'lr': 1");
    test_sql(
        api->database,
        "INSERT INTO server (id, release, version, code_schema) VALUES ('old', '0', 21, 'old')");
    struct answer *refused = equate(old, new, "");
    test_sql(api->database, "DELETE FROM server WHERE id = 'old'");
    expect(refused, 409, "{'detail': '~finish the upgrade'}");
    equated(of_code("a", "'lr': 1"), of_code("b", "'lr': 1"), "");
    assert_string_equal(test_sql(api->database, "SELECT oldest_version > 21 FROM compatibility"),
                        "t");
}

static struct answer *longer(const char *code, const char *declaration)
{
    return experiment_with(test_quoted("'claim': {'holder': 'h'%s}", declaration),
                           "'code': '%s', 'epochs': 8", code);
}

TEST(another_budget_must_suit_both_models)
{
    struct answer *old = experiment("'code': 'a', 'epochs': 4");
    const char *early = saved(old, "'epoch': 2, 'budget_free': true");
    const char *last = saved(old, "'epoch': 4, 'budget_free': true");
    equated(old, experiment("'code': 'b', 'epochs': 4"), "");
    expect(longer("b", ""), 201, "{'next': {'action': 'start', 'reason': '~equivalent model'}}");
    assert_start(longer("b", ", 'budget_free': false"));
    expect(longer("b", ", 'budget_free': true, 'decay': {'epochs': 1}"), 200,
           "{'next': {'checkpoint': {'id': '%s'}}}", early);
    struct answer *free = expect(longer("b", ", 'budget_free': true"), 200,
                                 "{'next': {'checkpoint': {'id': '%s'}}}", last);
    const char *result = saved(free, "'epoch': 8, 'from': '%s'", last);
    expect_offer(resume(old, "epochs=8"), "done", result);

    /* Had the new code annealed after all, that resume would have been a splice. */
    expect_status(
        ask(api, "PATCH /v1/models/%s/checkpoints {'budget_free': null}", id_in(free, "model")),
        200);
    expect(resume(free, "epochs=8"), 200, "{'checkpoint': null}");

    struct answer *constant = experiment("'epochs': 4");
    struct answer *cosine = experiment("'epochs': 4, 'lr_schedule': 'cosine'");
    saved(constant, "'epoch': 4");
    equated(constant, cosine, "");
    expect_start(resume(cosine, "epochs=8"));
}

TEST(undoing_withdraws_what_rested_on_it_and_nothing_else)
{
    struct answer *old = of_code("a", "'lr': 1");
    const char *half = saved(old, "'epoch': 2");
    const char *id = equated(old, of_code("b", "'lr': 1"), "");
    struct answer *resumed = claimed("h", "'code': {'train.py': 'b'}, 'epochs': 4, 'lr': 1");
    const char *borrowed = saved(resumed, "'epoch': 3");
    const char *tuned = saved(fine_tune(borrowed, "'epochs': 1"), "'epoch': 1");
    const char *honest_tune = saved(fine_tune(half, "'epochs': 1"), "'epoch': 1");
    struct answer *fresh = claimed("h", "'code': {'train.py': 'b'}, 'epochs': 4, 'lr': 2");
    const char *own = saved(fresh, "'epoch': 1");

    for (int i = 0; i < 2; i++)
        expect(undo(id), 200, "{'withdrawn': {'checkpoints': 2, 'claims': 1, 'runs': 2}}");
    expect(heartbeat(claim_in(resumed)), 409, "{'detail': '~has been undone'}");
    expect_status(heartbeat(claim_in(fresh)), 200);
    expect(checkpoint(tuned), 200, "{'invalid': true}");
    expect(checkpoint(honest_tune), 200, "{'invalid': false}");
    expect(checkpoint(own), 200, "{'invalid': false}");
    expect_start(resume(resumed, "epochs=4"));
    expect_offer(resume(old, "epochs=4"), "resume", half);
    expect_refusal(record(of_code("b", "'lr': 1"), "'epoch': 4, 'from': '%s'", half), "/from");
}

static const char *evaluation(const struct answer *of)
{
    return text_at(ask(api,
                       "POST /v1/nodes {'kind': 'eval', 'config': {}, 'parents': {'run': '%s'}}",
                       id_in(of, "run")),
                   "/id");
}

static const char *output_of(const char *stage)
{
    return text_at(
        expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", stage, fresh_uri()), 201),
        "/id");
}

TEST(an_equivalence_carries_down_to_what_is_made_from_a_node)
{
    struct answer *old = trained("a", "'lr': 1");
    struct answer *new = of_code("b", "'lr': 1");
    const char *score = output_of(evaluation(old));
    const char *stored_before = evaluation(new);
    saved(fine_tune(id_in(old, "model"), "'epochs': 1"), "'epoch': 1");
    const char *id = equated(old, new, "");

    expect(ask(api, "POST /v1/nodes/%s/next", stored_before), 200,
           "{'output': {'id': '%s'}, 'equivalences': [{'id': '%s'}]}", score, id);
    assert_done(fine_tune(id_in(new, "model"), "'epochs': 1"));
    const char *student = saved(fine_tune(id_in(new, "run"), "'epochs': 2"), "'epoch': 2");
    const char *old_student =
        saved(fine_tune(id_in(old, "run"), "'epochs': 3, 'lr': 9"), "'epoch': 3");

    expect(undo(id), 200, "{'withdrawn': {'checkpoints': 1, 'outputs': 0}}");
    expect(checkpoint(student), 200, "{'invalid': true}");
    expect(checkpoint(old_student), 200, "{'invalid': false}");
    expect(ask(api, "POST /v1/nodes/%s/next", stored_before), 200, "{'output': null}");
}

TEST(invalidation_follows_equivalences)
{
    struct answer *old = trained("a", "'lr': 1");
    struct answer *new = of_code("b", "'lr': 1");
    struct answer *other_budget = experiment("'code': {'train.py': 'a'}, 'epochs': 2, 'lr': 1");
    const char *spared = saved(other_budget, "'epoch': 2");
    equated(old, new, "");
    expect(invalidate(id_in(new, "run")), 201, "{'counts': {'checkpoints': 1}}");
    expect_start(resume(old, "epochs=4"));
    expect_status(record(old, "'epoch': 4"), 409);
    expect_offer(resume(new, "epochs=2"), "done", spared);
    invalidate(id_in(new, "model"));
    expect_start(resume(old, "epochs=2"));
}

static struct answer *next(const struct answer *of, const char *inputs)
{
    return ask(api, "POST /v1/nodes/%s/next {'inputs': {%s}}", id_in(of, "run"), inputs);
}

TEST(new_code_needs_the_other_files_unchanged_until_it_has_recorded_its_own)
{
    struct answer *old = of_code("a", "'lr': 1");
    struct answer *new = of_code("b", "'lr': 1");
    const char *result = saved(old, "'epoch': 4");
    equated(old, new, "'files': {'extra': '1', 'README': '1'}");
    expect(next(new, ""), 200, "{'action': 'start', 'check': ['extra', 'README']}");
    expect_offer(next(new, "'extra': '1', 'README': '1'"), "done", result);
    expect(next(new, "'extra': '1', 'README': '2'"), 200,
           "{'action': 'start', 'reason': '~README, which has changed'}");
    expect_offer(next(old, ""), "done", result);

    saved(of_code("b", "'lr': 2"), "'epoch': 4, 'inputs': {'extra': '2'}");
    expect_offer(next(new, "'extra': '1', 'README': '2'"), "done", result);
    expect_start(next(new, "'extra': '2', 'README': '1'"));

    /* A later refactor does not vouch for the edit, but declaring this very pair again does. */
    struct answer *newest = of_code("c", "'lr': 1");
    equated(new, newest, "'files': {'extra': '2', 'README': '1'}");
    expect_start(next(newest, "'extra': '2', 'README': '1'"));
    equated(old, newest, "'files': {'extra': '2', 'README': '1'}");
    expect_offer(next(newest, "'extra': '2', 'README': '1'"), "done", result);
}

TEST(an_edited_input_may_be_declared_harmless)
{
    struct answer *made = of_code("a", "'lr': 1");
    const char *half = saved(made, "'epoch': 2, 'inputs': {'conf': '1'}");
    struct answer *unrelated = of_code("z", "'lr': 1");
    saved(unrelated, "'epoch': 4, 'inputs': {'conf': '1'}");
    expect(ask(api,
               "POST /v1/explain {%s, 'model': {'code': {'train.py': 'a'}, 'epochs': 4, 'lr': 1}, "
               "'inputs': {'conf': '2'}}",
               corpus()),
           200, "{'miss': '~expid equate %.8s %.8s --input conf --reason'}", id_in(made, "model"),
           id_in(made, "model"));

    const char *id = equated(made, made, "'inputs': [{'name': 'conf', 'from': '1', 'to': '2'}]");
    expect(next(made, "'conf': '2'"), 200,
           "{'checkpoint': {'id': '%s'}, 'equivalences': [{'id': '%s'}]}", half, id);
    expect_start(next(made, "'conf': '3'"));
    expect_start(next(unrelated, "'conf': '2'"));

    struct answer *launch = experiment_with("'inputs': {'conf': '2'}, 'claim': {'holder': 'h'}",
                                            "'code': {'train.py': 'a'}, 'epochs': 4, 'lr': 1");
    const char *result = saved(launch, "'epoch': 4, 'inputs': {'conf': '2'}");
    expect_offer(next(made, "'conf': '2'"), "done", result);
    expect_offer(next(made, "'conf': '1'"), "done", result);
    expect(undo(id), 200, "{'withdrawn': {'checkpoints': 1, 'claims': 1}}");
    expect_start(next(made, "'conf': '2'"));
    expect_offer(next(made, "'conf': '1'"), "resume", half);
}

TEST(a_miss_offers_the_command)
{
    struct answer *old = trained("a", "'lr': 1");
    struct answer *miss = ask(
        api, "POST /v1/explain {%s, 'model': {'code': {'train.py': 'b'}, 'epochs': 4, 'lr': 1}}",
        corpus());
    expect(miss, 200,
           "{'miss': '~; if that cannot change the result: expid equate %.8s %.8s --reason'}",
           id_in(old, "model"), id_in(miss, "model"));
}

TEST(a_sweep_is_planned_by_reuse_key)
{
    equated(trained("a", "'lr': 1"), of_code("b", "'lr': 1"), "");
    trained("a", "'lr': 2");
    for (int is_dry = 2; is_dry--;)
        expect(ask(api,
                   "POST /v1/sweeps {'dry': %s, 'base': {%s, 'model': {'epochs': 4, 'code': "
                   "{'train.py': 'b'}}}, "
                   "'overrides': [{'model': {'lr': 2}}, {'model': {'lr': 3}}, {'model': {'lr': 3, "
                   "'code': {'train.py': 'a'}}}]}",
                   is_dry ? "true" : "false", corpus()),
               is_dry ? 200 : 201,
               "{'items': [{'action': 'done'}, {'action': 'start'}, {'duplicate_of': 1}]}");
}

TEST(clean_up_keeps_what_an_equivalent_run_needs)
{
    struct answer *old = experiment("'epochs': 4, 'log': 1");
    const char *first = saved(old, "'epoch': 1");
    const char *second = saved(old, "'epoch': 2");
    saved(old, "'epoch': 4");
    struct answer *new = experiment("'epochs': 2, 'log': 2");
    assert_set(listed("id", "/v1/cleanup?under=%s", id_in(old, "corpus")), first, second);
    equated(old, new, "");
    assert_set(listed("id", "/v1/cleanup?under=%s", id_in(old, "corpus")), first);
}

TEST(a_migration_moves_a_profiles_models)
{
    expect_status(put_profile("moved-from", "'clear': ['/note', '/seed']"), 201);
    expect_status(
        put_profile(
            "moved-to",
            "'clear': ['/note', '/log'], 'budget': [{'fields': '/rounds', 'unit': 'steps'}]"),
        201);
    const char *const before = "'profile': 'moved-from'", *const after = "'profile': 'moved-to'";
    saved(experiment_with(before, "'epochs': 4, 'log': 1, 'seed': 1"), "'epoch': 4");
    experiment_with(before, "'epochs': 4, 'log': 2, 'seed': 1");
    saved(experiment_with(before, "'rounds': 4"), "'final': true");
    expect(ask(api, "POST /v1/profiles/moved-from/migrate {'to': 'moved-to', 'dry': true}"), 200,
           "{'joined': {'count': 2}, 'skipped': 1}");

    const char *id = text_at(
        expect(ask(api, "POST /v1/profiles/moved-from/migrate {'to': 'moved-to', 'reason': 'r'}"),
               201, "{'from': null, 'profiles': {'from': 'moved-from', 'to': 'moved-to'}}"),
        "/id");
    expect(experiment_with(after, "'epochs': 4, 'log': 3, 'seed': 1"), 201,
           "{'next': {'action': 'done', 'equivalences': [{'id': '%s'}]}}", id);
    assert_start(experiment_with(after, "'epochs': 4, 'seed': 2"));
    assert_start(experiment_with(after, "'rounds': 4"));
    expect_status(
        ask(api, "POST /v1/profiles/moved-to/migrate {'to': 'moved-from', 'reason': 'r'}"), 409);
    undo(id);
    assert_start(experiment_with(after, "'epochs': 4, 'seed': 1"));
}

TEST(a_migration_does_not_guess_an_order_that_was_never_stored)
{
    expect_status(put_profile("unordered", "'clear': ['/note']"), 201);
    expect_status(put_profile("in-order", "'ordered': ['/steps_in_turn']"), 201);
    const char *const before = "'profile': 'unordered'", *const after = "'profile': 'in-order'";
    saved(experiment_with(before, "'steps_in_turn': {'b': 1, 'a': 2}"), "'final': true");
    saved(experiment_with(before, "'transforms': {'b': 1, 'a': 2}"), "'final': true");
    expect_status(ask(api, "POST /v1/profiles/unordered/migrate {'to': 'in-order', 'reason': 'r'}"),
                  201);

    assert_start(experiment_with(after, "'steps_in_turn': {'a': 2, 'b': 1}"));
    assert_start(experiment_with(after, "'transforms': {'a': 2, 'b': 1}"));
    expect(experiment_with(after, "'transforms': {'b': 1, 'a': 2}"), 201,
           "{'next': {'action': 'done'}}");
}

TEST(the_incidental_vectors_are_hits_with_different_ids)
{
    size_t i;
    json_t *vector;
    const json_t *vectors = test_json_lines(test_source("tests/vectors/incidental.jsonl"));
    json_array_foreach (vectors, i, vector) {
        struct answer *pair[2];
        fresh_corpus();
        for (size_t side = 0; side < 2; side++) {
            pair[side] = ask(api, "POST /v1/experiments {%s, 'profile': %s, 'model': %s}", corpus(),
                             test_text(json_object_get(vector, "profile")),
                             test_text(json_object_get(vector, side ? "b" : "a")));
            if (side == 0)
                saved(pair[0], "'final': true");
        }
        expect(pair[1], 201, "{'next': {'action': 'done', 'reason': '~incidental'}}");
        assert_string_not_equal(id_in(pair[0], "model"), id_in(pair[1], "model"));
    }
}

TEST(an_incidental_field_counts_if_a_counted_value_refers_to_it)
{
    const char *const models[] = {
        "'init': '${save_folder}/w.pt', 'save_folder': '@'",
        "'init': '${run_dir}', 'run_dir': '${save_folder}', 'save_folder': '@'",
        "'use': '${paths}', 'paths': {'log_dir': '@'}", "'wandb': {'sweep': '@'}",
        "'data': {'run_dir': '@'}"};
    for (size_t i = 0; i < ARRAY_LEN(models); i++) {
        saved(experiment("%s", replaced(models[i], "@", "a")), "'final': true");
        assert_start(experiment("%s", replaced(models[i], "@", "b")));
    }
    const char *const sibling = "'data': '${paths.data}', 'paths': {'data': 'd', 'log_dir': '%s'}";
    saved(experiment(sibling, "a"), "'final': true");
    assert_done(experiment(sibling, "b"));
}

TEST(a_server_that_starts_gives_keys_to_the_models_stored_before_it)
{
    struct answer *old = experiment("'run_dir': 'a'");
    saved(old, "'final': true");
    test_sql(api->database,
             test_quoted("DELETE FROM reuse_key WHERE node = $$\\x%s$$; DELETE FROM lender WHERE "
                         "node = $$\\x%s$$; UPDATE key_state SET built_ins = NULL",
                         id_in(old, "model"), id_in(old, "model")));
    test_stop(test_serve_on(api->database));
    assert_done(experiment("'run_dir': 'b'"));
}
