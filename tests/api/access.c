/* Tokens, tickets and sessions. */
#include "api/fixture.h"

/* Call it straight after the change. A call made more than two seconds later must be refused. */
static void expect_dead_everywhere(const char *token)
{
    const double deadline = clock_now() + 2;
    for (size_t i = 0; i < 3; i++) {
        while (clock_now() < deadline &&
               ask(test_as(server(i), token), "GET /v1/whoami")->status == 200)
            clock_sleep(0.05);
        expect_status(ask(test_as(server(i), token), "GET /v1/whoami"), 401);
    }
}

static void expect_live_everywhere(const char *token, const char *name)
{
    for (size_t i = 0; i < 3; i++)
        expect(ask(test_as(server(i), token), "GET /v1/whoami"), 200, "{'name': '%s'}", name);
}

static struct answer *sign_in(const struct test_service *service, const char *ticket)
{
    return answer_await(ask_exactly(
        service, (struct question){.method = "POST",
                                   .path = "/v1/sessions",
                                   .body = bytes_of(test_quoted("{'ticket': '%s'}", ticket)),
                                   .authorization = ""}));
}

static const char *ticket_for(const char *token)
{
    return text_at(ask(test_as(api, token), "POST /v1/tickets"), "/ticket");
}

TEST(a_token_is_shown_once_and_signs_what_it_writes)
{
    server(0), server(1);
    const char *token = new_token("ci", "writer");
    expect_live_everywhere(token, "ci");
    const char *model = id_in(
        ask(test_as(api, token), "POST /v1/experiments {%s, 'model': {}}", corpus()), "model");
    expect(ask(api, "GET /v1/nodes/%s", model), 200, "{'author': 'ci'}");

    assert_contains(test_text(listed("name", "/v1/tokens?limit=2")), "\"ci\"");
    assert_null(strstr(ask(api, "GET /v1/tokens")->text, token));
    assert_false(is_stored_or_logged(token));

    expect_status(ask(api, "POST /v1/tokens {'name': 'ci', 'role': 'reader'}"), 409);
    expect_status(ask(api, "POST /v1/tokens {'name': 'admin', 'role': 'writer'}"), 409);
    expect_refusal(ask(api, "POST /v1/tokens {'name': 'a', 'role': 'anyone'}"), "/role");
    expect_refusal(ask(api, "POST /v1/tokens {'name': 'a/b', 'role': 'reader'}"), "/name");
    expect_refusal(ask(api, "POST /v1/tokens {'name': 'a', 'role': 'reader', 'expires_in': 1e300}"),
                   "/expires_in");
    expect_status(ask(api, "DELETE /v1/tokens/nonesuch"), 404);
}

TEST(revoking_a_token_ends_it_and_its_sessions_on_every_server)
{
    const char *token = new_token("leaver", "writer"), *unused = ticket_for(token);
    const char *session = text_at(sign_in(api, ticket_for(token)), "/token");
    const char *chained = text_at(sign_in(api, ticket_for(session)), "/token");
    expect_live_everywhere(chained, "leaver");

    expect(ask(api, "DELETE /v1/tokens/leaver"), 200, "{'live': false, 'revoked': '~'}");
    expect_dead_everywhere(token);
    const char *successor = new_token("leaver", "reader");
    expect_dead_everywhere(session);
    expect_dead_everywhere(chained);
    expect_status(sign_in(api, unused), 401);
    expect(ask(test_as(api, successor), "GET /v1/whoami"), 200, "{'role': 'reader'}");
}

TEST(a_token_expires)
{
    struct answer *made =
        ask(api, "POST /v1/tokens {'name': 'visitor', 'role': 'reader', 'expires_in': 600}");
    const char *token = text_at(expect(made, 201, "{'live': true, 'expires': '~'}"), "/token");
    const char *session = text_at(sign_in(api, ticket_for(token)), "/token");
    expect_live_everywhere(token, "visitor");
    expect_status(ask(api, "PATCH /v1/tokens/visitor {'expires_in': 0.1}"), 200);
    clock_sleep(0.1);
    expect_dead_everywhere(token);
    expect_dead_everywhere(session);
}

TEST(signing_out_ends_that_session_and_nothing_else)
{
    const char *token = new_token("commuter", "reader");
    const char *session = text_at(sign_in(api, ticket_for(token)), "/token");
    const char *other = text_at(sign_in(api, ticket_for(token)), "/token");
    expect(ask(api, "DELETE /v1/session"), 200, "{'ended': false}");
    expect(ask(test_as(api, token), "DELETE /v1/session"), 200, "{'ended': false}");
    expect(ask(test_as(api, session), "DELETE /v1/session"), 200, "{'ended': true}");
    expect_dead_everywhere(session);
    expect_live_everywhere(other, "commuter");
    expect_live_everywhere(token, "commuter");
}

TEST(a_ticket_signs_in_once_with_the_rights_of_its_token)
{
    const char *ticket = ticket_for(new_token("viewer", "reader"));
    expect_status(ask(test_as(api, ticket), "GET /v1/whoami"), 401);
    struct answer *session =
        expect(sign_in(server(0), ticket), 201, "{'name': 'viewer', 'role': 'reader'}");
    expect_status(sign_in(server(1), ticket), 401);

    const char *token = text_at(session, "/token");
    expect_status(ask(test_as(api, token), "POST /v1/experiments {%s}", corpus()), 403);
    expect_status(sign_in(api, token), 401);
    assert_false(is_stored_or_logged(token) || is_stored_or_logged(ticket));
}
