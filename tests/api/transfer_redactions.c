/* Redactions: the text is gone from everything, and nothing else has changed. */
#include "api/transfer.h"

#include "base/digest.h"

#include <stdlib.h>

#define SECRET "Zq7mK2xV9bT4nW8cR1yH5jL3"
#define OTHER "Pf6dS0gA3uE7oI2wQ9zX4vB8"

static struct answer *redact(const char *text)
{
    return ask(api, "POST /v1/redactions {'text': '%s'}", text);
}

/* The script gets the argument as $0, and the program as $1. */
static struct test_process *shell(const char *script, const char *argument)
{
    return test_wait(
        test_spawn(WORDS("sh", "-c", script, argument, getenv("EXPID_PROGRAM")), NULL));
}

/* A dump has bytes in hex. */
static void assert_gone(const struct test_service *service, const char *text)
{
    char *hex = SCOPE_ARRAY(test_scope(), char, 2 * strlen(text) + 1);
    hex_encode(bytes_of(text), hex);
    const struct test_process *dump =
        shell("exec \"$(pg_config --bindir)/pg_dump\" \"$0\"", service->database);
    assert_exit(dump, 0);
    assert_contains(dump->out, "COPY public.posting");
    test_poll(service->process, 0.02);
    for (const char *const *place =
             WORDS(dump->out, exported(service, NULL), service->process->err);
         *place; place++) {
        const char *at = strstr(*place, hex) ? strstr(*place, hex) : strcasestr(*place, text);
        if (at)
            fail_msg("the text is still there: %.200s", at - *place > 100 ? at - 100 : *place);
    }
    assert_sound(service);
}

/* Puts the secret through every door, for a model that is told apart by `seed`. */
static struct answer *spill(int seed)
{
    struct answer *made =
        expect_status(ask(api,
                          "POST /v1/experiments {'corpus': {'content_id': 'c-" SECRET
                          "', 'tokenizer': '" SECRET "'}, "
                          "'model': {'epochs': 2, 'seed': %d, 'pin': 'a " SECRET "', '" SECRET
                          "': ['" SECRET "'], "
                          "'run_name': '" SECRET "'}, 'claim': {'holder': '" SECRET "'}}",
                          seed),
                      201);
    const char *model = id_in(made, "model"), *claim = claim_in(made);
    expect_status(
        ask(api, "POST /v1/claims/%s/provenance {'git': {'commit': '" SECRET "', 'dirty': false}}",
            claim),
        200);
    saved(made,
          "'epoch': 2, 'uri': 's3://" SECRET "/%d?" SECRET "', 'metrics': {'" SECRET "': 1}, "
          "'layout': '" SECRET "', 'inputs': {'data': '" SECRET "'}",
          seed);
    expect_status(
        ask(api, "POST /v1/claims/%s/end {'outcome': 'finished', 'detail': '" SECRET "'}", claim),
        200);
    expect_status(
        ask(api, "PATCH /v1/nodes/%s {'note': 'it was\\n" SECRET "', 'add_tags': ['" SECRET "']}",
            model),
        200);
    expect_status(ask(api, "PUT /v1/names/n%d-" SECRET " {'id': '%s'}", seed, model), 201);
    expect_status(ask(api, "PUT /v1/profiles/p%d {'description': '" SECRET "'}", seed), 201);
    const struct answer *other =
        expect_status(ask(api,
                          "POST /v1/nodes {'kind': 'sampler', 'config': {'a': '" SECRET
                          "'}, 'parents': {'model': '%s'}, "
                          "'fingerprints': {'mine': '" SECRET "'}}",
                          model),
                      201);
    const struct answer *judge = ask(api,
                                     "POST /v1/nodes {'kind': 'judge', 'config': {'a': '" SECRET
                                     "'}, 'parents': {'of': '%s'}}",
                                     id_in(made, "run"));
    expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', 'metrics': {'m': 1}}",
                      text_at(judge, "/id"), fresh_uri()),
                  201);
    expect_status(
        ask(api, "POST /v1/nodes/%s/invalidate {'reason': '" SECRET "'}", text_at(other, "/id")),
        201);
    expect_status(ask(api, "GET /v1/nodes?where=seed=%d", seed), 200); /* which fills the index */
    expect_status(ask(api, "GET /v1/results"), 200);
    return made;
}

static struct answer *launch_again(const struct test_service *service, int seed)
{
    return ask(service,
               "POST /v1/experiments {'corpus': {'content_id': 'c-" SECRET
               "', 'tokenizer': '" SECRET "'}, "
               "'model': {'epochs': 2, 'seed': %d, 'pin': 'a " SECRET "', '" SECRET "': ['" SECRET
               "']}, "
               "'inputs': {'data': '" SECRET "'}}",
               seed);
}

static void expect_done(struct answer *answer, const struct answer *made)
{
    expect(answer, 200, "{'ids': {'run': '%s'}, 'next': {'action': 'done'}}", id_in(made, "run"));
}

TEST(a_redacted_text_is_gone_and_ids_and_reuse_stay)
{
    begin();
    const struct answer *made = spill(1);
    const char *before = exported(here, NULL);
    assert_contains(before, SECRET);
    expect(ask(api, "POST /v1/redactions {'text': '" SECRET "', 'preview': true}"), 200,
           "{'changed': {'node': 5, 'remark': 1}}");
    assert_string_equal(exported(here, NULL), before);

    await(are_sketches_packed(here));
    const char *marker =
        text_at(expect(redact(SECRET), 201, "{'added': 1, 'changed': {'node': 5}}"), "/marker");
    await(are_sketches_packed(here));
    assert_gone(here, SECRET);
    expect(ask(api, "GET /v1/nodes/%s", id_in(made, "model")), 200, "{'config': {'pin': 'a %s'}}",
           marker);
    expect(ask(api, "GET /v1/nodes?kind=model&where=corpus.tokenizer=%s", marker), 200,
           "{'items': [{'id': '%s'}]}", id_in(made, "model"));
    expect_done(launch_again(here, 1), made);
    expect(redact(SECRET), 200, "{'added': 0, 'changed': {}}");

    const struct answer *later = spill(2);
    expect_done(launch_again(here, 2), later);
    expect(import_body(here, "", before), 200, "{'differed': 0}");
    assert_gone(here, SECRET);

    /* The other registry has the text in clear until it takes this one's redaction. */
    expect_status(import_body(there, "", before), 200);
    merge(here, there);
    assert_gone(there, SECRET);
    expect_done(launch_again(there, 1), made);

    empty(there);
    merge(here, there);
    assert_string_equal(exported(there, NULL), exported(here, NULL));
    expect_done(launch_again(there, 2), later);
    expect(import_body(there, "", replaced(exported(here, NULL), "'seed':1", "'seed':3")), 400,
           "{'detail': '~/redacted: does not go with'}");
    test_sql(there->database,
             "UPDATE node SET preimage = convert_to(replace(convert_from(preimage, 'UTF8'), "
             "'\"seed\":1', '\"seed\":3'), 'UTF8')");
    assert_exit(test_cli(there, WORDS("verify")), 1);
}

TEST(an_old_export_is_redacted_as_it_is_imported)
{
    begin();
    const struct answer *made = spill(1);
    expect_status(ask(there, "POST /v1/redactions {'text': '" SECRET "'}"), 201);
    merge(here, there);
    assert_gone(there, SECRET);
    expect_done(launch_again(there, 1), made);
}

TEST(redacted_models_keep_their_peers_and_gain_none)
{
    begin();
    const struct answer *made = experiment("'epochs': 1, 'pin': '" SECRET "', 'log_every': 1");
    const struct answer *twin = experiment("'epochs': 1, 'pin': '" SECRET "', 'log_every': 2");
    const char *id = saved(made, "'epoch': 1");
    expect_status(ask(api,
                      "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': '" SECRET "'}",
                      id_in(made, "model"), id_in(twin, "model")),
                  201);
    fresh_corpus();
    const char *plain = saved(experiment("'epochs': 1, 'pin': '" SECRET "'"), "'epoch': 1");
    expect_status(redact(SECRET), 201);
    expect_status(redact(OTHER), 201);

    expect_offer(resume(twin, "epochs=1"), "done", id);
    expect(experiment("'epochs': 1, 'pin': '" SECRET "', 'wandb_name': 'a'"), 201,
           "{'next': {'action': 'done', 'checkpoint': {'id': '%s'}}}", plain);
    expect(experiment("'epochs': 1, 'pin': '" OTHER "', 'wandb_name': 'a'"), 201,
           "{'next': {'action': 'start'}}");
    assert_gone(here, SECRET);
}

TEST(every_server_redacts_and_any_character_may_occur)
{
    begin();
    struct test_service *second = test_serve_on(here->database);
    experiment("'epochs': 1, 'pin': 'x\\'y\\\\z\\né" SECRET "'");
    const struct test_process *process =
        shell("printf 'x\"y\\\\z\\né" SECRET "\\n' | EXPID_URL=$0 EXPID_TOKEN=" TEST_TOKEN
              " \"$1\" redact",
              here->url);
    assert_exit(process, 0);
    assert_contains(process->out, "Rows changed: node 1.");
    expect_status(
        ask(second, "POST /v1/nodes {'kind': 'a', 'config': {'b': 'x\\'y\\\\z\\né" SECRET "'}}"),
        201);
    assert_gone(second, SECRET);
    test_stop(second);
}

TEST(a_text_that_would_do_harm_is_refused)
{
    begin();
    const struct answer *made = experiment("'epochs': 1, 'recipe': 'our_cosine_warmup_plan'");
    saved(made, "'epoch': 1, 'uri': '/mnt/our-shared-disk/1'");
    expect_status(put_profile("ours", "'defaults': {'/pin': '" OTHER "'}"), 201);
    for (int i = 0; i < 101; i++)
        experiment("'seed': %d, 'backbone': 'our-usual-backbone'", i);
    const char *before = exported(here, NULL);
    const char *const cases[][2] = {
        {"lr", "too short"},
        {"aaaabbbbaaaa", "too short"},
        {"0.0012345", "a number"},
        {"learning_rate", "too common"},
        {"checkpoint", "too common"},
        {"our-usual-backbone", "too common"},
        {"our-shared-disk", "in locations"},
        {"our_cosine_warmup_plan", "schedule"},
        {id_in(made, "run"), "part of an ID"},
        {OTHER, "rules"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect(redact(cases[i][0]), 400, "{'pointer': '/text', 'detail': '~%s'}", cases[i][1]);
    assert_string_equal(exported(here, NULL), before);
    expect(ask(api, "POST /v1/redactions {'text': 'our-usual-backbone', 'force': true}"), 201,
           "{'changed': {'node': 101}}");
    expect_status(redact("their_cosine_warmup_plan"), 201);
    expect_refusal(ask(api,
                       "POST /v1/experiments {%s, 'model': {'epochs': 1, 'recipe': "
                       "'their_cosine_warmup_plan'}}",
                       corpus()),
                   "/model");
    expect_status(ask(test_as(api, new_token("redactor", "writer")),
                      "POST /v1/redactions {'text': '" SECRET "'}"),
                  403);
}

/* A profile without secrets rules stores what the first release did. */
TEST(a_scan_redacts_what_todays_rules_find_and_the_results_are_reached_again)
{
    begin();
    expect_status(put_profile("team", "'replace': ['secrets'], 'clear': ['/log']"), 201);
    static const char model[] =
        "'epochs': 1, 'token': '" SECRET "', 'pin': '" OTHER "', 'log': {'pin': 'a'}";
    const struct answer *made = experiment_with("'profile': 'team'", model);
    const char *id = saved(made, "'epoch': 1");
    expect_status(ask(api, "PATCH /v1/nodes/%s {'note': 'see " SECRET " and " OTHER "'}", id), 200);
    expect_status(put_profile("team",
                              "'replace': ['secrets'], 'clear': ['/log'], "
                              "'secrets': ['pin', {'fields': 'token', 'suspect': 'if_random'}]"),
                  200);
    expect(experiment_with("'profile': 'team'", model), 201, "{'next': {'action': 'start'}}");

    merge(here, there);
    expect(ask(there, "GET /v1/nodes/%s", id_in(made, "model")), 200,
           "{'config': {'token': '~sha256:'}}");
    assert_sound(there);

    const struct test_process *preview = test_cli(here, WORDS("redact", "--scan"));
    assert_exit(preview, 1);
    assert_contains(preview->out, "/config/token");
    assert_contains(preview->out, "/taken/log/pin");
    assert_null(strstr(preview->out, SECRET));
    assert_contains(exported(here, NULL), SECRET);

    assert_exit(test_cli(here, WORDS("redact", "--scan", "--yes")), 0);
    assert_gone(here, SECRET);
    assert_gone(here, OTHER);
    expect(experiment_with("'profile': 'team'", model), 200,
           "{'next': {'action': 'done', 'checkpoint': {'id': '%s'}}}", id);
    expect(ask(api, "POST /v1/redactions {'scan': true}"), 200,
           "{'added': 0, 'changed': {}, 'found': []}");
}
