#include "unit/identity.h"

#include "config/members.h"
#include "identity/facets.h"
#include "identity/rules/with_defaults.h"

static void rules_do_what_they_say(void **state)
{
    (void)state;
    /* The rules, a config, and what is left of it. */
    static const char *const cases[][3] = {
        {"{'clear': ['/a.b', '/c~1d', '/~2', '/{}']}",
         "{'a.b': 1, 'a': {'b': 2}, 'c/d': 3, '*': 4, '': 5, 'e': 6}", "{'a': {'b': 2}, 'e': 6}"},
        {"{'clear': ['/log_*', '/a*b*c']}", "{'log_': 1, 'blog_x': 2, 'abbc': 3, 'acb': 4}",
         "{'blog_x': 2, 'acb': 4}"},
        {"{'clear': ['/*/name']}", "{'name': 1, 'a': {'name': 2, 'b': {'name': 3}}}",
         "{'name': 1, 'a': {'b': {'name': 3}}}"},
        {"{'clear': ['/a/**/name']}", "{'name': 1, 'a': {'name': 2, 'b': [{'name': 3}]}}",
         "{'name': 1, 'a': {'b': [{}]}}"},
        {"{'clear': ['/{a,b}/{x,y}']}", "{'a': {'x': 1, 'z': 2}, 'b': {'y': 3}, 'c': {'x': 4}}",
         "{'a': {'z': 2}, 'b': {}, 'c': {'x': 4}}"},
        {"{'clear': ['/l/[t=*.Log]', '/l/[t=Stop]/verbose', '/m/1']}",
         "{'l': [{'t': 'a.Log'}, {'t': 'Stop', 'verbose': 1}, 't', {'t': 'b.Log'}, {'verbose': 1}],"
         " 'm': [0, 1, 2]}",
         "{'l': [{'t': 'Stop'}, 't', {'verbose': 1}], 'm': [0, 2]}"},
        {"{'clear': [{'fields': ['/a', '/b'], 'unless': {'/a': {'on': true}}}]}",
         "{'a': 0, 'b': 1}", "{}"},
        {"{'clear': [{'fields': '/b', 'unless': {'/a': {'on': true}}}, '/a']}", "{'a': 1, 'b': 1}",
         "{'b': 1}"},
        {"{'clear': ['/log-dir']}", "{'log-dir': 1, 'run_name': 2, 'x': '${log-dir}'}",
         "{'log-dir': 1, 'run_name': 2, 'x': '${log-dir}'}"},
        {"{'clear': ['/l/[t=Log]']}", "{'l': [{'t': 'Log'}], 'x': '${l[0].t}'}",
         "{'l': [{'t': 'Log'}], 'x': '${l[0].t}'}"},
        {"{'clear': ['/a']}", "{'a': 1, 'x': '${f:${b},a}'}", "{'a': 1, 'x': '${f:${b},a}'}"},
        {"{'clear': ['/a']}", "{'a': 1, 'x': '${aa} a {a}'}", "{'x': '${aa} a {a}'}"},
        {"{'clear': ['/a'], 'replace': ['clear']}", "{'a': 1, 'run_name': 2}", "{'run_name': 2}"},
        {"{'defaults': {'/o/lr': 0.1, '/o': {}, '/n': null, '/l/*/bias': true}}",
         "{'o': {'lr': 1e-1}, 'n': 0, 'l': [{'bias': true}, {'bias': 1}]}",
         "{'n': 0, 'l': [{}, {'bias': 1}]}"},
        {"{'defaults': {'/l/0': 0}}", "{'l': [0, 1]}", "{'l': [0, 1]}"},
        {"{'defaults': {'/test_size': '1.0', '/train_size': 1}}",
         "{'test_size': 1, 'train_size': 1.0}", "{'test_size': 1, 'train_size': '1.0'}"},
        {"{'unordered': ['/s', '/s/*']}", "{'s': [[2, 1], 'b', 'a', 'b'], 't': [2, 1]}",
         "{'s': ['a', 'b', 'b', [1, 2]], 't': [2, 1]}"},
        {"{'unordered': ['/s'], 'defaults': {'/s/*/a': 0}}", "{'s': [{'a': 0, 'b': 2}, {'b': 1}]}",
         "{'s': [{'b': 1}, {'b': 2}]}"},
        {"{'count_or_fraction': ['/share']}", "{'share': 1.0, 'a': {'share': 1.0}}",
         "{'share': '1.0', 'a': {'share': 1}}"},
        {"{'secrets': ['pin', '/db/key', {'prefix': 'sk-', 'length': 4}, {'parameters': 'k'}]}",
         "{'cardPin': 'x', 'db': {'key': 'x'}, 'key': 'pin=1 sk-abcd ?k=2'}",
         "{'db': {}, 'key': 'pin=*** sk-*** ?k=***'}"},
        {"{'secrets': ['k', 'pin*', '*key', '*mid*']}",
         "{'k': '', 'a-K': '', 'ak': '', 'k_a': '', 'myPins': '', 'spin': '', 'donkey': '', "
         "'keys': '', 'aMiddle': '', 'mi': '', '': ''}",
         "{'ak': '', 'k_a': '', 'spin': '', 'keys': '', 'mi': '', '': ''}"},
        {"{'budget': [{'fields': '/iters', 'unit': 'steps', 'overrides': '/passes'}]}",
         "{'epochs': 1, 'passes': 2, 'iters': 3}", "{'epochs': 1}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct catalog *catalog = catalog_with_team(cases[i][0]);
        assert_quoted(model_of(catalog, "team", quoted("%s", cases[i][1]))->config, cases[i][2]);
    }
}

static void rules_names_the_nearest_profile_with_a_rule(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_with(
        quoted("{'data': {'kinds': {'corpus': {'encoder': ['/merges']}, 'model': {'clear': []}}},"
               " 'judge': {'extends': 'data', 'kinds': {'model': {'schedule': [{'keep': 0}]}}},"
               " 'alias': {'extends': 'judge'}, 'all': {'kinds': {'*': {'secrets': ['pin']}}}}"));
    static const char *const cases[][2] = {
        {"data", "default data data default default "},
        {"alias", "default data data judge default "},
        {"all", "default all all all default "},
        {"timm", "default default default timm default "},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct experiment experiment =
            identify(catalog, request_for(cases[i][0], quoted("{}")));
        struct buffer names = {.scope = test_scope()};
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
            buffer_format(&names, "%s ", experiment.nodes[stage]->rules);
        assert_string_equal(buffer_text(&names), cases[i][1]);
    }
    assert_true(profile_extends(catalog_find(catalog, "alias"), "data"));
    assert_false(profile_extends(catalog_find(catalog, "data"), "alias"));
}

static void the_nearest_default_wins(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_with(
        quoted("{'team': {'extends': 'timm', 'kinds': {'model': {'defaults': {'/seed': 7}}}}}"));
    assert_quoted(model_of(catalog, "team", quoted("{'seed': 7}"))->config, "{}");
    assert_quoted(model_of(catalog, "team", quoted("{'seed': 42}"))->config, "{'seed': 42}");
}

static void a_config_too_large_for_its_defaults_is_searched_as_it_is(void **state)
{
    (void)state;
    json_t *nulls = json_array();
    json_t *model = quoted("{'l': []}");
    for (int i = 0; i < 1100; i++) {
        json_array_append_new(nulls, json_null());
        json_array_append_new(json_object_get(model, "l"), json_object());
    }
    const struct catalog *catalog =
        catalog_with(scope_json(test_scope(), json_pack("{s:{s:{s:{s:{s:o}}}}}", "team", "kinds",
                                                        "model", "defaults", "/l/*/a", nulls)));
    const struct node *node = model_of(catalog, "team", model);
    assert_ptr_equal(config_with_defaults(test_scope(), catalog_find(catalog, "team"), node),
                     node->config);
}

static struct error mistake_in(const json_t *documents)
{
    SCOPE(scope);
    const struct catalog *catalog;
    struct error err = {0};
    if (catalog_open(&scope, documents, &catalog, &err))
        fail_msg("accepted %s", test_text(documents));
    return err;
}

static void mistakes_in_rules_are_refused_with_their_place(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{'claer': []}", "/claer", "unknown field"},
        {"{'clear': '/a'}", "/clear", "must be an array"},
        {"{'clear': ['/a', 'training.lr']}", "/clear/1", "a path begins with /"},
        {"{'clear': ['/a/']}", "/clear/0", "empty"},
        {"{'clear': ['/a[t=b]']}", "/clear/0", "whole segment"},
        {"{'clear': ['/{a, b}']}", "/clear/0", "no * or space"},
        {"{'clear': ['/a~']}", "/clear/0", "~ needs a digit"},
        {"{'clear': ['/**/a/**/b']}", "/clear/0", "only once"},
        {"{'clear': [{'fields': '/a', 'unless': {'/*': {'on': true}}}]}", "/clear/0/unless/~1*",
         "one field"},
        {"{'clear': ['/{a,b,c,d,e,f,g,h}/{a,b,c,d,e,f,g,h}/{a,b,c,d,e,f,g,h}/{a,b,c,d,e,f,g,h}']}",
         "/clear", "too many fields"},
        {"{'secrets': ['apiKey']}", "/secrets/0", "lower-case"},
        {"{'budget': [{'fields': '/a', 'unit': 'days'}]}", "/budget/0/unit", "epochs"},
        {"{'budget': [{'fields': '/*/a', 'unit': 'steps'}]}", "/budget/0/fields", "no wildcard"},
        {"{'defaults': {'/test_size': 1.0}}", "/defaults/~1test_size", "in quotes"},
        {"{'defaults': {'/*/a': 1, '/b/a': 2}}", "/defaults/~1*~1a", "same field as /b/a"},
        {"{'defaults': {'/a': '${b}'}}", "/defaults/~1a", "no ${...}"},
        {"{'schedule': [{'fields': '/a', 'keep': 2}]}", "/schedule/0/keep", "from 0 to 1"},
        {"{'schedule': [{'fields': '/a'}]}", "/schedule/0", "just one effect"},
        {"{'schedule': [{'is': [1], 'keep': 0}]}", "/schedule/0", "needs fields"},
        {"{'schedule': [{'fields': '/a', 'keep': 1, 'unless_stated': true}]}",
         "/schedule/0/unless_stated", "keep of 0"},
        {"{'resume': [{'kind': 'good'}]}", "/resume/0/kind", "lossy"},
        {"{'resume': [{'on': true, 'kind': 'lossy'}]}", "/resume/0", "needs fields"},
        {"{'horizon': [{'fields': '/a', 'unit': 'steps', 'plus': '/*'}]}", "/horizon/0/plus",
         "one field"},
        {"{'facets': {'rest': '/a'}}", "/facets/rest", "others leave"},
        {"{'replace': ['encoder']}", "/replace/0", "this kind's lists"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct error err =
            mistake_in(quoted("{'team': {'kinds': {'model': %s}}}", cases[i][0]));
        assert_string_equal(err.pointer, scope_format(test_scope(), "/kinds/model%s", cases[i][1]));
        assert_contains(err.message, cases[i][2]);
    }
}

static void mistakes_in_profiles_are_refused_with_their_place(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{'a': {'extends': 'b'}, 'b': {'extends': 'a'}}", "/extends", "circle"},
        {"{'a': {'extends': 'nothing'}}", "/extends", "no profile 'nothing'"},
        {"{'a': {'kinds': {'run': {}}}}", "/kinds/run", "takes no rules"},
        {"{'a': {'kinds': {'corpus': {'encoder': ['/a/b']}}}}", "/kinds/corpus/encoder/0",
         "top-level"},
        {"{'a': {'clear': []}}", "/clear", "unknown field"},
        {"{'a': []}", "", "must be an object"},
        {"{'timm': {}}", "", "built-in"},
        {"{'a/b': {}}", "", "a profile's name"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct error err = mistake_in(quoted("%s", cases[i][0]));
        assert_string_equal(err.pointer, cases[i][1]);
        assert_contains(err.message, cases[i][2]);
    }
}

static void facets_hash_their_own_fields(void **state)
{
    (void)state;
    const struct profile *profile = catalog_find(
        catalog_with_team("{'facets': {'net': ['/net', '/l/*/width'], 'opt': '/train/lr'}}"),
        "team");
    /* Two configs, and the facets in which they differ. */
    static const char *const cases[][3] = {
        {"{'net': 1, 'train': {'lr': 1}}", "{'net': 1, 'train': {'lr': 2}}", "opt "},
        {"{'train': {'lr': 1}}", "{}", "opt "},
        {"{'train': {}}", "{}", "rest "},
        {"{'network': 1}", "{'network': 2}", "rest "},
        {"{'l': [{'width': 1}, {}]}", "{'l': [{}, {'width': 1}]}", "net rest "},
        {"{'l': [{'width': 1, 'x': 1}]}", "{'l': {'0': {'width': 1, 'x': 1}}}", "net rest "},
        {"{'net': {'a': []}}", "{'net': {'a': {}}}", "net "},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *a = facets_of(test_scope(), profile, quoted("%s", cases[i][0]));
        const json_t *b = facets_of(test_scope(), profile, quoted("%s", cases[i][1]));
        struct buffer differing = {.scope = test_scope()};
        const char *name;
        const json_t *hash;
        json_object_foreach (a, name, hash)
            if (!json_equal(hash, json_object_get(b, name)))
                buffer_format(&differing, "%s ", name);
        assert_string_equal(buffer_text(&differing), cases[i][2]);
    }

    const struct id id = id_of(bytes_of("{\"config\":{\"net\":[7]},\"facet\":\"net\"}"));
    assert_string_equal(
        member_text(facets_of(test_scope(), profile, quoted("{'net': [7]}")), "net"),
        id_hex(&id).text);
    assert_null(facets_of(test_scope(), catalog_find(catalog_with(NULL), "default"), quoted("{}")));
}

int run_profile_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_do_what_they_say),
        cmocka_unit_test(rules_names_the_nearest_profile_with_a_rule),
        cmocka_unit_test(the_nearest_default_wins),
        cmocka_unit_test(a_config_too_large_for_its_defaults_is_searched_as_it_is),
        cmocka_unit_test(mistakes_in_rules_are_refused_with_their_place),
        cmocka_unit_test(mistakes_in_profiles_are_refused_with_their_place),
        cmocka_unit_test(facets_hash_their_own_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
