/* Planning many experiments in one call. */
#include "api/fixture.h"

#include <libpq-fe.h>

static struct answer *sweep(const char *more, const char *overrides)
{
    return ask(api,
               "POST /v1/sweeps {'base': {%s, 'model': {'training': {'epochs': 10, 'lr': 1}}}, "
               "'overrides': [%s]%s}",
               corpus(), overrides, more);
}

static const char *numbered_overrides(int count)
{
    struct buffer overrides = {.scope = test_scope()};
    for (int i = 0; i < count; i++)
        buffer_format(&overrides, "%s{'model': {'seed': %d}}", i ? "," : "", i);
    return buffer_text(&overrides);
}

TEST(a_sweep_chains_budgets_and_counts_what_that_saves)
{
    const char *overrides =
        "{'model': {'training': {'epochs': 30}}}, {}, "
        "{'model': {'output_dir': 'again'}}, {'model': {'training': {'epochs': 20}}}, "
        "{'model': {'scheduler': 'cosine'}}, "
        "{'model': {'scheduler': 'cosine', 'training': {'epochs': 20}}}";
    struct answer *dry = sweep(", 'dry': true", overrides);
    expect(dry, 200,
           "{'items': ["
           "{'index': 0, 'action': 'start', 'follows': 3, 'remaining': {'epochs': 10}},"
           "{'index': 1, 'follows': null, 'duplicate_of': null, 'keep': {'at': {'epochs': 10}}},"
           "{'index': 2, 'duplicate_of': 1},"
           "{'index': 3, 'follows': 1, 'remaining': {'epochs': 10}, 'budget': {'epochs': 20}},"
           "{'index': 4, 'follows': null, 'keep': null},"
           "{'index': 5, 'follows': null, 'remaining': {'epochs': 20}}],"
           "'summary': {'requests': 6, 'runs': 5, 'duplicates': 1, 'done': 0, 'running': 0, "
           "'requested': {'epochs': 100, 'steps': 0}, 'remaining': {'epochs': 60}, 'saved': "
           "{'epochs': 40}}}");
    expect_status(ask(api, "GET /v1/nodes/%s", text_at(dry, "/items/0/ids/corpus")), 404);

    expect(sweep("", overrides), 201, "%s", dry->text);
    expect(sweep("", overrides), 200, "%s", dry->text);
    expect(experiment("'training': {'epochs': 30, 'lr': 1}"), 200, "{'ids': %s}",
           test_text(json_at(dry, "/items/0/ids")));
}

TEST(a_sweep_sees_what_is_done_running_and_shared)
{
    struct answer *done = experiment("'training': {'epochs': 10, 'lr': 1}");
    const char *last = saved(done, "'epoch': 10");
    claimed("a", "'training': {'epochs': 10, 'lr': 2}");
    const char *output = text_at(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}",
                                     id_in(done, "preprocessed"), fresh_uri()),
                                 "/id");
    expect(
        sweep("",
              "{}, {'model': {'training': {'lr': 2}}}, {'model': {'training': {'epochs': 25}}}, "
              "{'corpus': {'tokenizer': 'bpe'}}"),
        201,
        "{'items': [{'action': 'done', 'checkpoint': '%s'}, {'action': 'wait'}, "
        "{'action': 'resume', 'checkpoint': '%s', 'follows': null, 'remaining': {'epochs': 15}}, "
        "{'action': 'start'}], 'summary': {'done': 1, 'running': 1}, "
        "'stages': [{'kind': 'preprocessed', 'runs': 4, 'output': {'id': '%s'}}, "
        "{'id': '%s', 'runs': 3, 'output': null}, {'kind': 'encoded', 'runs': 1}]}",
        last, last, output, id_in(done, "encoded"));
}

TEST(a_sweep_says_which_checkpoint_to_keep_before_a_decay)
{
    expect(ask(api,
               "POST /v1/sweeps {'base': {%s, %s, 'model': {'decay': 16, 'max_steps': 80}}, "
               "'overrides': [{}, {'model': {'max_steps': 160}}]}",
               decaying_profile(), corpus()),
           201,
           "{'items': [{'keep': {'at': {'steps': 64}, 'less': {}}}, "
           "{'follows': 0, 'remaining': {'steps': 96}}], 'summary': {'saved': {'steps': 64}}}");
    expect(ask(api,
               "POST /v1/sweeps {'requests': [{%s, %s, 'model': {'decay': 16, 'epochs': 10}}]}",
               decaying_profile(), corpus()),
           201, "{'items': [{'keep': {'at': {'epochs': 10}, 'less': {'steps': 16}}}]}");
}

TEST(a_sweep_takes_a_run_without_a_budget)
{
    expect(
        ask(api, "POST /v1/sweeps {'requests': [{%s, 'model': {}}, {%s, 'model': {'epochs': 1}}]}",
            corpus(), corpus()),
        201, "{'items': [{'action': 'start', 'follows': null, 'keep': null}, {'follows': null}]}");
}

TEST(a_bad_item_is_named_by_its_index_and_none_is_stored)
{
    expect_refusal(sweep("", "{}, {'model': {'a': '${oc.env:A}'}}"), "/overrides/1/model/a");
    expect_refusal(sweep("", "{}, {}, 7"), "/overrides/2");
    expect_refusal(sweep("", "{}, {'parents': {'init': '" UNKNOWN_ID "'}}"),
                   "/overrides/1/parents/init");
    expect_refusal(ask(api, "POST /v1/sweeps {'requests': [{%s, 'model': {}}, {%s, 'modle': {}}]}",
                       corpus(), corpus()),
                   "/requests/1/modle");
    expect_status(sweep(", 'requests': []", "{}"), 400);
    expect_status(ask(api, "POST /v1/sweeps {}"), 400);
    expect_status(sweep("", numbered_overrides(10001)), 413);
    expect_status(
        ask(api, "POST /v1/sweeps {'base': {%s, 'model': {'a': '%0100000d'}}, 'overrides': [%s]}",
            corpus(), 0, numbered_overrides(1000)),
        413);
    const char *content = text_at(sweep(", 'dry': true", "{}"), "/items/0/ids/corpus");
    expect_status(ask(api, "GET /v1/nodes/%s", content), 404);
}

TEST(overlapping_sweeps_race_without_harm)
{
    struct answer *answers[6];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        struct buffer overrides = {.scope = test_scope()};
        for (int n = 0; n < 60; n++)
            buffer_format(&overrides, "%s{'model': {'seed': %d}}", n ? "," : "",
                          i % 2 ? n : 59 - n);
        answers[i] = ask_later(server(i),
                               "POST /v1/sweeps {'base': {%s, 'model': {'epochs': 1}}, "
                               "'overrides': [%s]}",
                               corpus(), buffer_text(&overrides));
    }
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        assert_int_equal(count_at(answer_await(answers[i]), "/items"), 60);
    const char *content = text_at(answers[0], "/items/0/ids/corpus");
    assert_int_equal(json_array_size(listed("id", "/v1/nodes/%s/descendants?kind=run", content)),
                     60);
}

static void hang_up(void *connection)
{
    PQfinish(connection);
}

/* Whoever stores a node with this ID must wait until `scope` closes. */
static void hold_id(struct scope *scope, const char *id)
{
    PGconn *holder = scope_adopt(scope, PQconnectdb(api->database), hang_up);
    PQclear(
        PQexec(holder, scope_format(scope,
                                    "BEGIN; INSERT INTO node (id, kind, rules, author, preimage) "
                                    "VALUES ('\\x%s', '', '', '', '')",
                                    id)));
    assert_int_equal(PQtransactionStatus(holder), PQTRANS_INTRANS);
}

static bool is_held_up(void)
{
    return *test_sql(api->database,
                     "SELECT 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted");
}

static bool is_history_waiting(void)
{
    return *test_sql(api->database, "SELECT 1 FROM pg_stat_activity "
                                    "WHERE state = 'active' AND query LIKE '%.settled()'");
}

TEST(a_sweep_in_progress_does_not_hold_up_a_registration)
{
    /* The corpus is stored first, or both would be making it, and one would have to wait. */
    experiment("'epochs': 1");
    const char *request = test_quoted("{%s, 'model': {'epochs': 1, 'seed': 1}}", corpus());
    struct answer *swept, *history, *single;
    bool has_overtaken;
    {
        SCOPE(hold);
        hold_id(&hold, id_in(ask(api, "POST /v1/ids %s", request), "model"));
        swept = ask_later(api, "POST /v1/sweeps {'requests': [%s]}", request);
        while (!answer_arrives(swept, 0.02) && !is_held_up())
            continue;
        /* Nor does a reader of the history, which must itself wait for the sweep. */
        history = ask_later(api, "GET /v1/events?order=newest");
        while (!answer_arrives(history, 0.02) && !is_history_waiting())
            continue;
        single = ask(api, "POST /v1/experiments {%s, 'model': {'epochs': 1, 'seed': 2}}", corpus());
        has_overtaken = !swept->arrived && !answer_arrives(history, 0.1) && is_held_up();
    }
    assert_true(has_overtaken);
    expect(single, 201, "{'next': {'action': 'start'}}");
    expect_status(answer_await(history), 200);
    expect(answer_await(swept), 201, "{'summary': {'runs': 1}}");
}

TEST(an_override_gives_the_order_of_a_mapping)
{
    const struct answer *answer = ask(
        api,
        "POST /v1/sweeps {'base': {%s, 'model': {'epochs': 1, 'transforms': {'a': 1, 'b': 2}}}, "
        "'overrides': [{}, {'model': {'transforms': {'b': 2, 'a': 1}}}]}",
        corpus());
    assert_string_equal(text_at(answer, "/items/0/ids/model"),
                        id_in(experiment("'epochs': 1, 'transforms': {'a': 1, 'b': 2}"), "model"));
    assert_string_equal(text_at(answer, "/items/1/ids/model"),
                        id_in(experiment("'epochs': 1, 'transforms': {'b': 2, 'a': 1}"), "model"));
}
