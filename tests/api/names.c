/* Names, tags and notes. */
#include "api/fixture.h"

static struct answer *name(const char *text, const char *id)
{
    return ask(api, "PUT /v1/names/%s {'id': '%s'}", text, id);
}

TEST(a_name_stands_for_an_id_and_shows_beside_it)
{
    struct answer *run = experiment("'epochs': 2");
    const char *model = id_in(run, "model"), *weights = saved(run, "'epoch': 2");
    expect(name("poet", test_quoted("%.12s", model)), 201,
           "{'name': 'poet', 'id': '%s', 'kind': 'model', 'author': 'admin'}", model);
    expect(name("poet", "poet"), 200, "{'id': '%s'}", model);
    expect(name("poet@v1.0+a:b", weights), 201, "{'kind': 'checkpoint'}");

    expect(ask(server(0), "GET /v1/nodes/poet"), 200, "{'id': '%s', 'names': ['poet']}", model);
    expect(ask(api, "GET /v1/checkpoints/poet%%40v1.0%%2Ba:b"), 200, "{'id': '%s'}", weights);
    expect_offer(ask(api, "GET /v1/models/poet/resume?epochs=2"), "done", weights);
    expect(experiment("'epochs': 2"), 200,
           "{'names': {'model': ['poet']}, 'next': {'checkpoint': {'names': ['poet@v1.0+a:b']}}}");
    expect_status(checkpoint("poet"), 404);
    assert_set(listed("id", "/v1/names?prefix=poet&limit=1"), model, weights);
    assert_json(listed("id", "/v1/names?prefix=p_et"), "[]");

    expect(ask(api, "DELETE /v1/names/poet"), 200, "{'id': '%s'}", model);
    expect_status(ask(api, "GET /v1/names/poet"), 404);
    expect_status(ask(api, "GET /v1/nodes/poet"), 404);
}

TEST(a_name_must_not_look_like_an_id)
{
    const char *model = id_in(experiment("'epochs': 2"), "model");
    for (const char *const *bad =
             WORDS("2027", "cafe", model, "a%20b", "caf%C3%A9", test_quoted("n%0128d", 0));
         *bad; bad++)
        expect_status(name(*bad, model), 400);
    expect_status(name(test_quoted("n%0127d", 0), model), 201);
    expect_refusal(name("lost", UNKNOWN_ID), "/id");
}

TEST(of_racing_moves_from_one_place_one_wins_and_the_history_shows_it)
{
    struct answer *run = experiment("'epochs': 20"), *moves[12];
    const char *first = saved(run, "'epoch': 20"), *ids[ARRAY_LEN(moves)], *winner = NULL;
    expect_status(name("racer@prod", first), 201);
    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        ids[i] = saved(run, "'epoch': %zu", i);
    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        moves[i] = ask_later(server(i), "PUT /v1/names/racer@prod {'id': '%s', 'expect': '%s'}",
                             ids[i], first);
    for (size_t i = 0; i < ARRAY_LEN(moves); i++)
        if (answer_await(moves[i])->status != 409) {
            assert_null(winner);
            winner = text_at(moves[i], "/id");
        }
    assert_non_null(winner);
    expect(ask(api, "PUT /v1/names/racer@prod {'id': '%s', 'expect': '%s'}", winner, first), 200,
           "{'id': '%s'}", winner);
    expect(ask(api, "GET /v1/names/racer@prod"), 200, "{'id': '%s'}", winner);
    expect(checkpoint(first), 200, "{'names': []}");
    expect(ask(api, "GET /v1/events?name=racer@prod"), 200,
           "{'items': [{'node': '%s'}, {'node': '%s', 'detail': {'was': '%s'}}]}", first, winner,
           first);
}

TEST(tags_and_a_note_are_kept_outside_the_id)
{
    const char *model = id_in(experiment("'epochs': 2"), "model");
    expect(ask(api,
               "PATCH /v1/nodes/%s {'add_tags': ['base', 'old', 'old'], 'note': 'as in the paper'}",
               model),
           200, "{'id': '%s', 'tags': ['base', 'old'], 'note': 'as in the paper'}", model);
    expect(ask(api, "PATCH /v1/nodes/%s {'add_tags': ['base'], 'remove_tags': ['old', 'never']}",
               model),
           200, "{'tags': ['base'], 'note': 'as in the paper'}");
    expect_status(
        ask(api, "PATCH /v1/nodes/%s {'note': 'from https://me:swordfish99@host/'}", model), 200);
    assert_false(is_stored_or_logged("swordfish99"));
    expect(ask(api, "PATCH /v1/nodes/%s {'note': ''}", model), 200,
           "{'tags': ['base'], 'note': null}");
    expect_refusal(ask(api, "PATCH /v1/nodes/%s {'add_tags': ['fine', 'a,b']}", model),
                   "/add_tags/1");

    struct buffer tags = {.scope = test_scope()};
    for (int i = 0; i < 99; i++)
        buffer_format(&tags, "%s'tag%d'", i ? "," : "", i);
    expect_status(ask(api, "PATCH /v1/nodes/%s {'add_tags': [%s]}", model, buffer_text(&tags)),
                  200);
    expect_status(ask(api, "PATCH /v1/nodes/%s {'add_tags': ['more']}", model), 400);
    assert_int_equal(count_at(ask(api, "GET /v1/nodes/%s", model), "/tags"), 100);
}
