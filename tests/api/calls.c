/* The program that tests each call. An argument such as '*claim*' picks tests by name. */
#include "api/fixture.h"

#include "api/routes.h"

#include <ctype.h>

static json_t *document(void)
{
    return test_json("%s", test_file(test_source("openapi/openapi.json")).data);
}

static const json_t *operation_of(const json_t *paths, const struct route *route)
{
    char *method = test_quoted("%s", route->method);
    for (char *letter = method; *letter; letter++)
        *letter = (char)tolower(*letter);
    const json_t *operation = json_object_get(json_object_get(paths, route->path), method);
    if (!operation)
        fail_msg("%s %s is not in the document", route->method, route->path);
    return operation;
}

TEST(the_document_is_served_and_lists_just_the_routes)
{
    json_t *described = document();
    assert_true(tree_equal(expect_status(ask(api, "GET /openapi.json"), 200)->json, described));

    json_t *paths = json_object_get(described, "paths"), *item;
    size_t operations = 0, routes = 0;
    const char *path;
    json_object_foreach (paths, path, item)
        operations += json_object_size(item) - (json_object_get(item, "parameters") != NULL);
    for (; api_routes[routes].method; routes++)
        operation_of(paths, &api_routes[routes]);
    assert_int_equal(routes, operations);
}

static struct answer *ask_route(const struct route *route, const char *authorization)
{
    const char *open = strchr(route->path, '{');
    const char *path = open ? test_quoted("%.*s" UNKNOWN_ID "%s", (int)(open - route->path),
                                          route->path, strchr(open, '}') + 1)
                            : route->path;
    return answer_await(ask_exactly(
        api,
        (struct question){.method = route->method, .path = path, .authorization = authorization}));
}

static const char *const role_names[] = {"anyone", "reader", "job", "writer", "admin"};

static const char *documented_role(const json_t *described, const struct route *route)
{
    const json_t *security =
        json_object_get(operation_of(json_object_get(described, "paths"), route), "security");
    const json_t *first =
        json_array_get(security ? security : json_object_get(described, "security"), 0);
    return first ? json_string_value(json_array_get(json_object_get(first, "token"), 0)) : "anyone";
}

TEST(each_route_takes_just_the_roles_that_the_document_states)
{
    const char *bearers[] = {"", test_quoted("Bearer %s", new_token("walking-reader", "reader")),
                             test_quoted("Bearer %s", new_token("walking-job", "job")),
                             test_quoted("Bearer %s", new_token("walking-writer", "writer")),
                             test_quoted("Bearer %s", new_token("walking-admin", "admin"))};
    const json_t *described = document();
    for (const struct route *route = api_routes; route->method; route++) {
        assert_string_equal(role_names[route->role], documented_role(described, route));
        for (enum role role = ROLE_ANYONE; role <= ROLE_ADMIN; role++) {
            struct answer *answer = ask_route(route, bearers[role]);
            if (role < route->role)
                expect_status(answer, role == ROLE_ANYONE ? 401 : 403);
            else if (answer->status == 401 || answer->status == 403)
                fail_msg("%s %s refuses %s", route->method, route->path, role_names[role]);
        }
    }
}

TEST(a_wrong_token_opens_no_route)
{
    static const char *const wrong[] = {"Bearer", "Bearer wrong", ("Bearer " TEST_TOKEN "x"),
                                        ("Basic " TEST_TOKEN)};
    for (const struct route *route = api_routes; route->method; route++)
        for (size_t i = 0; i < ARRAY_LEN(wrong) && route->role != ROLE_ANYONE; i++)
            assert_contains(
                answer_header(expect_status(ask_route(route, wrong[i]), 401), "www-authenticate"),
                "Bearer");
}

TEST(unknown_paths_and_methods_are_told_apart)
{
    expect_status(ask(api, "GET /v1/experiment"), 404);
    expect_status(ask(api, "GET /v1/nodes/" UNKNOWN_ID "/children"), 404);
    const char *allowed = answer_header(expect_status(ask(api, "DELETE /v1/nodes"), 405), "allow");
    assert_contains(allowed, "GET");
    assert_contains(allowed, "POST");
}

TEST(the_log_is_json_lines_that_hold_the_request_id)
{
    const char *id = text_at(expect_status(ask(api, "POST /v1/ids {"), 400), "/request_id");
    for (int tries = 0; tries < 600 && !strstr(api->process->err, id); tries++)
        test_poll(api->process, 0.05);
    assert_contains(api->process->err, id);

    char *rest = scope_text(test_scope(), bytes_of(api->process->err));
    for (const char *line; (line = strsep(&rest, "\n")) && rest;)
        assert_true(json_is_string(json_object_get(test_json("%s", line), "event")));
}

int main(int count, char **arguments)
{
    return fixture_run(count > 1 ? arguments[1] : NULL, true);
}
