#include "unit/identity.h"

#include "config/members.h"
#include "identity/profile/revision.h"

static const struct profile *team(const char *model_rules)
{
    return catalog_find(catalog_with_team(model_rules), "team");
}

static void only_clear_and_defaults_may_grow(void **state)
{
    (void)state;
    /* Before, after, and the place at fault if there is one. */
    static const char *const cases[][3] = {
        {"{'clear': ['/a', '/b']}", "{'clear': ['/b', '/c', '/a'], 'defaults': {'/d': 1}}", NULL},
        {"{'clear': ['/a']}", "{'clear': ['/a'], 'schedule': [{'keep': 0}], 'facets': {'f': '/a'}}",
         NULL},
        {"{'clear': ['/a', '/b']}", "{'clear': ['/a']}", "/kinds/model/clear/1"},
        {"{'defaults': {'/a': 1}}", "{'defaults': {'/a': 2}}", "/kinds/model/defaults/~1a"},
        {"{'clear': ['/a']}", "{'clear': ['/a'], 'unordered': ['/b']}", "/kinds/model/unordered"},
        {"{'clear': ['/a']}", "{'clear': ['/a'], 'replace': ['secrets']}", "/kinds/*/secrets/0"},
        {"{}", "{'clear': ['/a']}", "/kinds/model"},
        {"{'schedule': [{'keep': 0}]}", "{}", "/kinds/model"},
        {"{'defaults': {'/a': {'b': 1}}}", "{'defaults': {'/a': {'b': 1}}, 'clear': ['/a/b']}",
         "/kinds/model/clear/0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        const bool is_allowed = revision_check(team(cases[i][0]), team(cases[i][1]), &err);
        if (!cases[i][2]) {
            assert_ok(is_allowed, err);
            continue;
        }
        assert_false(is_allowed);
        assert_int_equal(err.code, ERROR_CONFLICT);
        assert_string_equal(err.pointer, cases[i][2]);
    }
}

static void tells_what_a_revision_changes(void **state)
{
    (void)state;
    const struct profile *before = team("{'clear': ['/a']}");
    const struct profile *with_rule = team("{'clear': ['/a', '/b']}");
    const struct profile *with_facet = team("{'clear': ['/a'], 'facets': {'f': '/b'}}");
    assert_true(revision_adds_rules(before, with_rule));
    assert_false(revision_changes_facets(before, with_rule));
    assert_false(revision_adds_rules(before, with_facet));
    assert_true(revision_changes_facets(before, with_facet));
}

static const struct catalog *family(const char *extends, const char *parent_rules)
{
    return catalog_with(
        quoted("{'team': {'extends': '%s', 'kinds': {'model': %s}}, 'child': {'extends': "
               "'team', 'kinds': {'model': {'defaults': {'/o': {'m': 1}}}}}}",
               extends, parent_rules));
}

static void ancestors_and_heirs_are_taken_into_account(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"nanogpt", "{'clear': ['/a']}", "another profile"},
        {"timm", "{'clear': ['/a'], 'defaults': {'/seed': 1}}", "overrides another default"},
        {"timm", "{'clear': ['/a', '/o/m']}", "in the profile 'child'"},
    };
    const struct catalog *before = family("timm", "{'clear': ['/a']}");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        assert_false(revision_check(catalog_find(before, "team"),
                                    catalog_find(family(cases[i][0], cases[i][1]), "team"), &err));
        assert_contains(err.message, cases[i][2]);
    }

    const struct profile *after = catalog_find(family("timm", "{'clear': ['/a', '/b']}"), "team");
    const char *pointer;
    assert_true(revision_touches(test_scope(), after, model_of(before, "child", quoted("{'b': 1}")),
                                 &pointer));
    assert_string_equal(pointer, "/b");
    assert_false(revision_touches(test_scope(), after, model_of(before, "timm", quoted("{'b': 1}")),
                                  &pointer));
    assert_false(revision_touches(
        test_scope(), after,
        model_of(before, "team", quoted("{'output': 'x', 'init': '${output}'}")), &pointer));
}

static json_t *random_value(uint64_t *seed, int depth)
{
    static const char *const keys[] = {"a", "b", "t", "l"};
    static const char *const leaves[] = {"0",  "1", "'x'", "'x'",    "{}",
                                         "[]", "0", "1",   "'${a}'", "'${l.b}'"};
    const uint64_t form = depth == 0 ? 0 : depth < 3 ? test_random(seed, 5) : 2;
    if (form >= 2)
        return json_incref(quoted("%s", leaves[test_random(seed, ARRAY_LEN(leaves))]));
    json_t *value = form == 0 ? json_object() : json_array();
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (test_random(seed, 2) == 0)
            continue;
        if (form == 0)
            json_object_set_new(value, keys[i], random_value(seed, depth + 1));
        else
            json_array_append_new(value, random_value(seed, depth + 1));
    }
    return value;
}

static void add_random_rule(uint64_t *seed, json_t *rules)
{
    static const char *const paths[] = {"/a",         "/b",    "/l/a",   "/l/*/t",
                                        "/l/[t=x]",   "/l/0",  "/l/1/b", "/*/b",
                                        "/l/[t=x]/a", "/**/a", "/a/b",   "/l"};
    static const char *const values[] = {"0", "1", "'x'", "{}", "[]", "{'b': 0}"};
    const char *path = paths[test_random(seed, ARRAY_LEN(paths))];
    if (test_random(seed, 2) == 0)
        json_array_append_new(member_get(rules, "clear"), json_string(path));
    else
        json_object_set(member_get(rules, "defaults"), path,
                        quoted("%s", values[test_random(seed, ARRAY_LEN(values))]));
}

/* NULL if the rules contradict each other. */
static const struct catalog *try_catalog(struct scope *scope, json_t *rules)
{
    const struct catalog *catalog;
    struct error err;
    json_t *documents =
        scope_json(scope, json_pack("{s:{s:{s:O}}}", "team", "kinds", "model", rules));
    return catalog_open(scope, documents, &catalog, &err) ? catalog : NULL;
}

/* Returns how many of some random configs the revision leaves alone. */
static size_t check_untouched(uint64_t *seed, const struct catalog *before,
                              const struct catalog *after)
{
    size_t untouched = 0;
    for (int i = 0; i < 60; i++) {
        const json_t *model = scope_json(test_scope(), random_value(seed, 0));
        struct node node = *model_of(before, "team", model);
        const char *pointer;
        node.taken = NULL; /* Another request may have registered it first. */
        if (revision_touches(test_scope(), catalog_find(after, "team"), &node, &pointer))
            continue;
        if (!id_equal(&node.id, &model_of(after, "team", model)->id))
            fail_msg("%s changes under %s", test_text(model),
                     test_text(profile_document(catalog_find(after, "team"))));
        untouched++;
    }
    return untouched;
}

static void a_revision_that_touches_nothing_changes_no_id(void **state)
{
    (void)state;
    size_t untouched = 0;
    for (uint64_t round = 1; round <= 100; round++) {
        SCOPE(scope);
        uint64_t seed = round;
        json_t *rules =
            quoted("{'clear': [], 'defaults': {}, 'unordered': ['/%s']}", round % 3 ? "u" : "l");
        for (uint64_t i = 0; i <= round % 3; i++)
            add_random_rule(&seed, rules);
        const struct catalog *before = try_catalog(&scope, rules);
        add_random_rule(&seed, rules);
        const struct catalog *after = try_catalog(&scope, rules);
        struct error err;
        if (before && after &&
            revision_check(catalog_find(before, "team"), catalog_find(after, "team"), &err))
            untouched += check_untouched(&seed, before, after);
    }
    assert_true(untouched > 1000);
}

static void a_draft_is_applied_to_the_config_as_it_was_sent(void **state)
{
    (void)state;
    const struct node *node = model_of(
        catalog_with_team("{'clear': ['/a~1b', '/l/[t=x]'], 'defaults': {'/o': {}, '/o/m': 1}}"),
        "team",
        quoted("{'a/b': '${HOME}', 'l': [{'t': 'x'}, 1, {'t': 'x'}], 'o': {'m': 1}, 'epochs': 2, "
               "'secret': 's', 'z': 3}"));
    json_t *config = revision_apply(test_scope(), team("{'clear': ['/a~1b', '/z']}"), node);
    assert_true(json_equal(member_get(config, "secret"), member_get(node->config, "secret")));
    json_object_del(config, "secret");
    assert_quoted(config, "{'l': [{'t': 'x'}, 1, {'t': 'x'}], 'o': {'m': 1}}");
    assert_null(revision_apply(test_scope(), team("{'clear': ['/z']}"), node));
}

int run_revision_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_clear_and_defaults_may_grow),
        cmocka_unit_test(tells_what_a_revision_changes),
        cmocka_unit_test(ancestors_and_heirs_are_taken_into_account),
        cmocka_unit_test(a_revision_that_touches_nothing_changes_no_id),
        cmocka_unit_test(a_draft_is_applied_to_the_config_as_it_was_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
