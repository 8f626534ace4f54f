/* Attempts that ended before expid knew of them. */
#include "api/fixture.h"

TEST(a_past_attempt_is_stored_once_with_its_dates)
{
    const struct answer *made = experiment("'epochs': 10");
    const char *run = id_in(made, "run"), *result = saved(made, "'epoch': 10");
    const char *call = test_quoted(
        "POST /v1/runs/%s/attempts {'source': 'a', 'holder': 'gpu7', 'outcome': 'finished', "
        "'started': '2021-03-01T12:00:00Z', 'ended': '2021-03-01T14:00:00Z', "
        "'checkpoints': {'%s': '2021-03-01T13:00:00Z'}}",
        run, result);
    const char *claim = text_at(expect_status(ask(api, "%s", call), 201), "/id");
    assert_string_equal(text_at(expect_status(ask(api, "%s", call), 200), "/id"), claim);

    assert_string_equal(text_at(checkpoint(result), "/claim"), claim);
    assert_string_equal(text_at(checkpoint(result), "/created"), "2021-03-01T13:00:00.000Z");
    assert_string_equal(text_at(ask(api, "GET /v1/nodes/%s", run), "/created"),
                        "2021-03-01T12:00:00.000Z");
}

TEST(nothing_is_added_to_the_past_attempt_of_another_token)
{
    const struct test_service *bob = test_as(api, new_token("past-bob", "writer"));
    const char *run = id_in(experiment("'epochs': 10"), "run");
    const char *call = test_quoted(
        "POST /v1/runs/%s/attempts {'source': 'a', 'holder': 'gpu7', 'outcome': 'finished', "
        "'started': '2021-03-01T12:00:00Z', 'ended': '2021-03-01T14:00:00Z'",
        run);
    expect_status(ask(api, "%s}", call), 201);
    const char *his = text_at(
        ask(bob, "POST /v1/runs/%s/checkpoints {'epoch': 10, 'uri': '%s'}", run, fresh_uri()),
        "/id");
    expect_status(ask(bob, "%s, 'checkpoints': {'%s': '2021-03-01T13:00:00Z'}}", call, his), 200);
    expect(checkpoint(his), 200, "{'claim': null}");
}
