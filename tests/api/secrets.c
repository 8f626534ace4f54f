/* Credentials that are sent by mistake. */
#include "api/fixture.h"

#define SECRET "hunter2hunter2"

TEST(secrets_reach_no_reply_log_or_table)
{
    const char *model =
        "'epochs': 2, 'wandb': {'apiKey': '" SECRET "'}, 'secret': '" SECRET "', "
        "'output_dir': 'https://me:" SECRET "@host/out', 'name': 'no-secret-at-all', "
        "'args': ['--password=" SECRET "', 'https://host/x?sig=" SECRET "']";
    const char *request = test_quoted("{'corpus': {'content_id': 'c', 'location': 's3://k:" SECRET
                                      "@b/', 'password': '" SECRET "'}, 'model': {%s}}",
                                      model);
    struct answer *run = claimed("a", "%s", model);
    const char *claim = claim_in(run), *id = saved(run, "'epoch': 1");
    struct answer *answers[] = {
        run,
        expect_status(ask(api, "POST /v1/experiments %s", request), 201),
        expect_status(ask(api, "POST /v1/explain %s", request), 200),
        expect_status(
            ask(api, "POST /v1/diff {'from': %s, 'to': {%s, 'model': {}}}", request, corpus()),
            200),
        expect_status(
            ask(api, "POST /v1/sweeps {'base': %s, 'overrides': [{'model': {'a': 1}}]}", request),
            201),
        expect_status(ask(api, "POST /v1/nodes {'kind': 'sampler', 'config': {%s}}", model), 201),
        expect_status(ask(api, "GET /v1/nodes/%s", id_in(run, "model")), 200),
        expect_status(ask(api, "POST /v1/ids {'model': {'password': '" SECRET "}}"), 400),
        expect_status(ask(api, "POST /v1/ids {'model': {'password': " SECRET "}}"), 400),
        expect_status(post_as("/v1/ids", "application/yaml", "password: \"" SECRET "\" ["), 400),
        expect_refusal(record(run, "'epoch': 2, 'uri': 'https://me:" SECRET "@host/a'"), "/uri"),
        expect_refusal(record(run, "'epoch': 2, 'uri': 's3://b/a?X-Amz-Signature=" SECRET "'"),
                       "/uri"),
        expect_refusal(
            ask(api, "PATCH /v1/checkpoints/%s {'uri': 'https://" SECRET "@host/a'}", id), "/uri"),
        expect_refusal(ask(api, "POST /v1/nodes/%s/outputs {'uri': 'ftp://me:" SECRET "@host/a'}",
                           id_in(run, "encoded")),
                       "/uri"),
        expect_status(ask(api,
                          "POST /v1/claims/%s/end {'outcome': 'failed', 'detail': "
                          "'cannot reach https://me:" SECRET "@host/a'}",
                          claim),
                      200),
        expect_status(
            ask(api, "POST /v1/nodes/%s/invalidate {'reason': 'ran with API_KEY=" SECRET "'}", id),
            201),
        expect_status(ask(api, "GET /v1/nodes?access_token=" SECRET), 400),
        expect_status(
            answer_await(ask_exactly(api, (struct question){.method = "GET",
                                                            .path = "/v1/nodes",
                                                            .authorization = "Bearer " SECRET})),
            401),
    };
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        if (strstr(answers[i]->text, SECRET))
            fail_msg("%s echoes a secret: %s", answers[i]->path, answers[i]->text);

    assert_true(is_stored_or_logged("no-secret-at-all"));
    assert_false(is_stored_or_logged(SECRET));
    assert_false(is_stored_or_logged(TEST_TOKEN));
}

#define SUSPECT "Hn4tG8wC1kY6pD3sJ9fM2xR7"

TEST(suspects_pass_no_door_in_clear)
{
    struct answer *run = expect_status(ask(api,
                                           "POST /v1/experiments {%s, 'ignore': ['slack_token'], "
                                           "'claim': {'holder': 'token=" SUSPECT "'}, "
                                           "'model': {'epochs': 2, 'slack_token': '" SUSPECT
                                           "', 'code': {'$API_KEY': '" SUSPECT "'}, "
                                           "'run_name': 'key=" SUSPECT
                                           "', 'command': ['train', '--token', '" SUSPECT "']}}",
                                           corpus()),
                                       201);
    expect_status(
        ask(api,
            "POST /v1/claims/%s/provenance {'config': {'env': [{'name': 'A_KEY', 'value': '" SUSPECT
            "'}]}, "
            "'variables': {'SLACK_TOKEN': '" SUSPECT "'}, 'job': {'id': 'AccountKey=" SUSPECT "'}, "
            "'trackers': [{'url': 'https://hooks.example.invalid/" SUSPECT "'}]}",
            claim_in(run)),
        200);
    expect_refusal(record(run, "'epoch': 2, 'uri': 'https://host/a?key=" SUSPECT "'"), "/uri");
    saved(run, "'epoch': 1, 'uri': '/runs/cache_key=a1b2c3d4e5f6a7b8/1'");
    expect_status(ask(api,
                      "POST /v1/claims/%s/end {'outcome': 'failed', 'detail': 'sent Authorization: "
                      "Bearer " SUSPECT "'}",
                      claim_in(run)),
                  200);
    expect(ask(api, "PATCH /v1/nodes/%s {'note': 'run it with --api-key " SUSPECT " again'}",
               id_in(run, "run")),
           200, "{'note': '~--api-key sha256:'}");
    assert_false(is_stored_or_logged(SUSPECT));
    expect(ask(api, "POST /v1/redactions {'text': '" SUSPECT "', 'preview': true}"), 200,
           "{'changed': {}}");
}
