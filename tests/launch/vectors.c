/* The rules that the Python client has too. Its tests read the same rows. */
#include "launch/launch.h"

#include "base/file.h"
#include "cli/input/fields.h"
#include "cli/input/holder.h"
#include "cli/launch/location.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"

#include <stdlib.h>
#include <unistd.h>

/* Makes the row's files and links in a new root, and enters it. */
static const char *make_root(const json_t *row)
{
    struct scope *scope = test_scope();
    const char *root = path_resolve(scope, test_directory(), "root"), *name;
    const json_t *value;
    struct error err;
    assert_ok(file_make_directory(root, 0700, &err), err);
    assert_int_equal(chdir(root), 0);
    json_object_foreach (member_get(row, "files"), name, value)
        assert_ok(file_replace(path_absolute(scope, root, name), tree_bytes(value), &err), err);
    json_object_foreach (member_get(row, "links"), name, value)
        assert_int_equal(symlink(json_string_value(value), name), 0);
    return root;
}

/* Gives the process the row's environment, if it has one. Returns the one to put back. */
static char **swap_environment(const json_t *row)
{
    char **before = environ;
    json_t *settings = member_get(row, "environment");
    const char *name;
    const json_t *value;
    size_t count = 0;
    if (settings)
        environ = SCOPE_ARRAY(test_scope(), char *, json_object_size(settings) + 1);
    json_object_foreach (settings, name, value)
        environ[count++] = scope_format(test_scope(), "%s=%s", name, json_string_value(value));
    return before;
}

static const char *text_or(const json_t *row, const char *name, const char *fallback)
{
    return member_text(row, name) ? member_text(row, name) : fallback;
}

static void inputs_have_the_client_s_digests(void **state)
{
    const json_t *rows = test_json_lines(test_source("tests/vectors/inputs.jsonl")), *row;
    size_t index;
    (void)state;
    json_array_foreach (rows, index, row) {
        struct project project;
        struct error err;
        const char *root = make_root(row), *name = member_text(row, "name");
        assert_ok(
            project_open(test_scope(), NULL, text_or(row, "output_dir", "none"), &project, &err),
            err);
        project.cwd = path_absolute(test_scope(), root, text_or(row, "cwd", "."));

        json_t *inputs = scope_json(test_scope(), json_object());
        char **environment = swap_environment(row);
        inputs_digest_all(&project, scope_json(test_scope(), json_pack("[s]", name)), inputs);
        environ = environment;
        if (!json_equal(json_object_get(inputs, name), json_object_get(row, "digest")))
            fail_msg("%s: %s", member_text(row, "about"), test_text(inputs));
    }
}

static void holders_are_named_as_the_client_names_them(void **state)
{
    const json_t *rows = test_json_lines(test_source("tests/vectors/holders.jsonl")), *row;
    const struct invocation call = {.scope = test_scope(),
                                    .command = &(struct command){.options = {holder_options}}};
    size_t index;
    (void)state;
    json_array_foreach (rows, index, row) {
        struct error err;
        json_t *claim = scope_json(test_scope(), json_object());
        char **environment = swap_environment(row);
        const bool ok = holder_read(&call, claim, &err);
        environ = environment;
        assert_ok(ok, err);
        assert_string_equal(member_text(claim, "holder"), member_text(row, "holder"));
    }
}

static void locations_are_resolved_and_found_gone_alike(void **state)
{
    const json_t *rows = test_json_lines(test_source("tests/vectors/locations.jsonl")), *row;
    const struct command_option options[] = {{"uri", "URI", "", FIELD_LOCATION}, {0}};
    size_t index;
    (void)state;
    json_array_foreach (rows, index, row) {
        const char *root = make_root(row), *uri = member_text(row, "uri");
        const struct invocation call = {
            .scope = test_scope(),
            .command = &(struct command){.options = {options}},
            .given =
                scope_json(test_scope(), json_pack("{s:[O]}", "uri", member_get(row, "given")))};
        if (!strstr(uri, "://"))
            uri = path_join(test_scope(), root, uri);
        assert_int_equal(location_is_gone(uri), member_bool(row, "is_gone", false));
        if (member_get(row, "presence")) {
            static const char *const names[] = {[PRESENCE_THERE] = "there",
                                                [PRESENCE_GONE] = "gone",
                                                [PRESENCE_UNKNOWN] = "unknown"};
            assert_string_equal(names[location_look(uri)], member_text(row, "presence"));
            assert_string_equal(location_unseen_root(test_scope(), uri),
                                path_join(test_scope(), root, member_text(row, "unseen")));
        }

        struct error err;
        json_t *body = scope_json(test_scope(), json_object());
        assert_ok(fields_read(&call, body, &err), err);
        /* A relative path to nothing is sent as it was typed, and refused. */
        const char *given = member_text(row, "given");
        assert_string_equal(member_text(body, "uri"), access(given, F_OK) == 0 ? uri : given);
    }
}

int test_vectors(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_have_the_client_s_digests),
        cmocka_unit_test(holders_are_named_as_the_client_names_them),
        cmocka_unit_test(locations_are_resolved_and_found_gone_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
