/* Stored profiles: revisions, previews and facets. */
#include "api/fixture.h"

static struct answer *under(const char *name, const char *model)
{
    return experiment_with(test_quoted("'profile': '%s'", name), "%s", model);
}

TEST(the_built_in_profiles_are_listed_and_frozen)
{
    const char *names = test_text(listed("name", "/v1/profiles?limit=4"));
    for (const char *const *name =
             WORDS("default", "transformers", "lightning", "timm", "ultralytics", "torchtitan",
                   "torchtune", "nanogpt", "mmengine");
         *name; name++)
        assert_contains(names, test_quoted("'%s'", *name));
    expect(ask(api, "GET /v1/profiles/timm"), 200, "{'name': 'timm', 'built_in': true}");
    expect_status(put_profile("timm", "'clear': ['/lr']"), 409);
}

TEST(a_stored_profile_serves_on_every_server_at_once)
{
    for (size_t i = 0; i < 3; i++)
        server(i);
    const char *rules = "'clear': ['/notes']";
    expect(put_profile("team", rules), 201,
           "{'name': 'team', 'built_in': false, 'document': {'kinds': {'model': {%s}}}}", rules);
    struct answer *runs[3];
    for (size_t i = 0; i < ARRAY_LEN(runs); i++)
        runs[i] = ask(
            server(i),
            "POST /v1/experiments {'profile': 'team', %s, 'model': {'epochs': 1, 'notes': %zu}}",
            corpus(), i);
    for (size_t i = 0; i < ARRAY_LEN(runs); i++)
        expect(runs[i], i ? 200 : 201, "{'ids': {'run': '%s'}}", id_in(runs[0], "run"));
    expect_status(put_profile("team", rules), 200);

    expect(experiment("'epochs': 1"), 201, "{'ids': {'encoded': '%s'}}", id_in(runs[0], "encoded"));
    expect(ask(api, "GET /v1/nodes/%s", id_in(runs[0], "model")), 200, "{'rules': 'team'}");
}

TEST(a_mistake_in_a_profile_is_refused_with_its_place)
{
    expect_refusal(put_profile("faulty", "'claer': ['a']"), "/kinds/model/claer");
    expect_refusal(put_profile("faulty", "'clear': ['/a', 7]"), "/kinds/model/clear/1");
    expect_refusal(ask(api, "PUT /v1/profiles/faulty {'extends': 'nonesuch'}"), "/extends");
    expect_refusal(ask(api, "PUT /v1/profiles/faulty {'extends': 'faulty'}"), "/extends");
    expect_status(put_profile("a%20b%2Fc", "'clear': ['/a']"), 400);
    expect_status(ask(api, "GET /v1/profiles/faulty"), 404);
}

TEST(a_revision_may_not_touch_a_stored_config)
{
    expect_status(put_profile("growing", "'clear': ['/notes']"), 201);
    const char *model = id_in(under("growing", "'epochs': 1, 'workers': 4, 'amp': true"), "model");
    expect(put_profile("growing", "'clear': ['/notes', '/workers']"), 409, "{'detail': '~%.12s'}",
           model);
    expect_status(put_profile("growing", "'clear': ['/notes'], 'defaults': {'/amp': true}"), 409);
    expect_status(put_profile("growing", "'clear': ['/other']"), 409);
    expect_status(put_profile("growing", "'clear': ['/notes'], 'unordered': ['/tags']"), 409);
    expect(ask(api, "GET /v1/profiles/growing"), 200,
           "{'document': {'kinds': {'model': {'clear': ['/notes']}}}}");

    expect_status(
        put_profile("growing", "'clear': ['/notes', '/host'], 'defaults': {'/ema': false}"), 200);
    expect(under("growing", "'epochs': 1, 'workers': 4, 'amp': true, 'host': 'a', 'ema': false"),
           200, "{'ids': {'model': '%s'}}", model);
}

TEST(a_revision_may_not_touch_the_configs_of_a_profile_that_extends_it)
{
    expect_status(put_profile("lab", "'clear': ['/notes']"), 201);
    expect_status(ask(api, "PUT /v1/profiles/lab-vision {'extends': 'lab', 'kinds': {'model': "
                           "{'clear': ['/gpu']}}}"),
                  201);
    under("lab-vision", "'epochs': 1, 'workers': 4");
    expect_status(put_profile("lab", "'clear': ['/notes', '/workers']"), 409);
}

/* Whichever wins the race, a request gets the ID ever after that it was first given. */
TEST(a_revision_that_races_registrations_changes_no_id)
{
    for (size_t round = 0; round < 12; round++) {
        const char *name = test_quoted("racing-%zu", round);
        expect_status(put_profile(name, "'clear': ['/notes']"), 201);
        for (size_t i = 0; i < 3; i++)
            expect_status(ask(server(i),
                              "POST /v1/sweeps {'requests': [{'profile': '%s', %s, 'model': {}}]}",
                              name, corpus()),
                          i ? 200 : 201);

        struct answer *revision = ask_later(server(round),
                                            "PUT /v1/profiles/%s {'extends': 'default', 'kinds': "
                                            "{'model': {'clear': ['/notes', '/workers']}}}",
                                            name);
        answer_arrives(revision, (double)(round * round) * 0.0004);
        struct answer *runs[6];
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            runs[i] = ask_later(
                server(i),
                "POST /v1/experiments {'profile': '%s', %s, 'model': {'seed': %zu, 'workers': 4}}",
                name, corpus(), i);
        const bool revised = answer_await(revision)->status == 200;
        expect_status(revision, revised ? 200 : 409);
        for (size_t i = 0; i < ARRAY_LEN(runs); i++) {
            const char *model = id_in(answer_await(runs[i]), "model");
            expect(ask(server(i + 1), "POST /v1/experiments %s", runs[i]->sent.data), 200,
                   "{'ids': {'model': '%s'}}", model);
            const json_t *config = json_at(ask(api, "GET /v1/nodes/%s", model), "/config");
            assert_int_equal(json_object_get(config, "workers") == NULL, revised);
        }
    }
}

TEST(a_corrected_schedule_rule_takes_effect_on_old_records)
{
    expect_status(put_profile("corrected", "'clear': ['/notes']"), 201);
    struct answer *run = under("corrected", "'epochs': 10, 'recipe': 'b'");
    const char *last = saved(run, "'epoch': 10");
    const char *path = test_quoted("/v1/models/%s/resume?epochs=20", id_in(run, "model"));
    for (size_t i = 0; i < 3; i++)
        expect_offer(ask(server(i), "GET %s", path), "resume", last);

    expect_status(
        put_profile(
            "corrected",
            "'clear': ['/notes'], 'schedule': [{'fields': '/recipe', 'is': ['b'], 'keep': 0}]"),
        200);
    expect_start(ask(api, "GET %s", path));
    /* Another server may go by its copy of the profiles for two seconds. */
    const double deadline = clock_now() + 2;
    for (size_t i = 0; i < 3; i++) {
        while (clock_now() < deadline &&
               strcmp(text_at(ask(server(i), "GET %s", path), "/action"), "start") != 0)
            clock_sleep(0.05);
        expect(expect_start(ask(server(i), "GET %s", path)), 200,
               "{'skipped': [{'reason': '~recipe'}]}");
    }
}

TEST(a_preview_shows_which_models_a_draft_would_merge)
{
    expect_status(put_profile("previewed", "'clear': ['/notes']"), 201);
    const char *alike[] = {id_in(under("previewed", "'lr': 1"), "model"),
                           id_in(under("previewed", "'lr': 1, 'workers': 2"), "model"),
                           id_in(under("previewed", "'lr': 1, 'workers': 4"), "model")};
    under("previewed", "'lr': 2, 'workers': 4");
    fresh_corpus();
    under("previewed", "'lr': 1, 'workers': 8");

    const char *draft =
        "{'extends': 'default', 'kinds': {'model': {'clear': ['/notes', '/workers']}}}";
    struct answer *preview = ask(api, "POST /v1/profiles/previewed/preview %s", draft);
    expect(
        preview, 200,
        "{'of': 'previewed', 'examined': 5, 'changed': 4, 'refused': 0, 'groups': [{'size': 3}]}");
    assert_set(json_at(preview, "/groups/0/models"), alike[0], alike[1], alike[2]);
    expect(ask(api, "POST /v1/profiles/draft/preview?of=previewed %s", draft), 200, "%s",
           preview->text);
    expect(ask(api, "POST /v1/profiles/draft/preview {'extends': 'previewed', 'kinds': {'model': "
                    "{'clear': ['/workers']}}}"),
           200, "%s", preview->text);
    expect_status(ask(api, "GET /v1/profiles/draft"), 404);
    expect_status(ask(api, "POST /v1/profiles/draft/preview?of=nonesuch %s", draft), 400);
}

static const char *facet(const char *model, const char *name)
{
    return text_at(ask(api, "GET /v1/nodes/%s", model), "/facets/%s", name);
}

TEST(models_are_listed_by_facet_on_any_data)
{
    expect_status(
        put_profile("faceted", "'clear': ['/notes'], 'facets': {'architecture': ['/net']}"), 201);
    const char *first = id_in(under("faceted", "'net': {'depth': 2}, 'lr': 1, 'seed': 1"), "model");
    const char *deeper =
        id_in(under("faceted", "'net': {'depth': 3}, 'lr': 1, 'seed': 1"), "model");
    fresh_corpus();
    const char *elsewhere =
        id_in(under("faceted", "'net': {'depth': 2}, 'lr': 2, 'seed': 1"), "model");
    assert_set(listed("id", "/v1/nodes?limit=1&facet=%s", facet(first, "architecture")), first,
               elsewhere);
    const char *rest = facet(first, "rest");
    assert_set(listed("id", "/v1/nodes?kind=model&facet=%s", rest), first, deeper);

    /* Facets may be edited, and old models are then found by the new ones alone. */
    expect_status(
        put_profile("faceted",
                    "'clear': ['/notes'], 'facets': {'architecture': ['/net'], 'rate': ['/lr']}"),
        200);
    assert_set(listed("id", "/v1/nodes?facet=%s", facet(first, "rate")), first, deeper);
    assert_set(listed("id", "/v1/nodes?facet=%s", facet(first, "rest")), first, deeper, elsewhere);
    assert_json(listed("id", "/v1/nodes?facet=%s", rest), "[]");
}
