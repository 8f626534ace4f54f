/* An import stores no credential, and refuses nothing that a registry has stored. */
#include "api/transfer.h"

#define TOKEN_LIKE "hf_0123456789abcdefghijklmnopqrstuvwxyz"

static void expect_leak(struct answer *answer, const char *place)
{
    expect(answer, 400, "{'detail': '~%s: carries a credential'}", place);
    assert_null(strstr(answer->text, "hunter2"));
}

static struct answer *import_node(const char *kind, const char *rules, const char *config,
                                  const char *taken)
{
    return import_hashed(test_quoted("'config':%s,'expid':1,'kind':'%s','parents':{},'rules':'%s'",
                                     config, kind, rules),
                         test_quoted(",'taken':%s", taken));
}

TEST(a_node_with_a_credential_is_refused_or_cleaned)
{
    begin();
    expect_status(ask(api, "PUT /v1/profiles/wary {'kinds': {'thing': {'secrets': ['/db/pin']}}}"),
                  201);
    static const char *const cases[][3] = {
        {"{'hub':[{'apiKey':'hunter2'}]}", "{}", "line 2: /config: /hub/0/apiKey"},
        {"{'credentials':{'a':'hunter2'}}", "{}", "/config: /credentials"},
        {"{'secret':'hunter2'}", "{}", "/config: /secret"},
        {"{'a':'https://me:hunter2@host'}", "{}", "/config: /a"},
        {"{'a':'https://host?sig=***&token=hunter2'}", "{}", "/config: /a"},
        {"{'a':'" TOKEN_LIKE "'}", "{}", "/config: /a"},
        {"{}", "{'/log':{'password':'hunter2'}}", "/taken: /log/password"},
        {"{}", "{'/log':'password=hunter2'}", "/taken: /log"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_leak(import_node("thing", "wary", cases[i][0], cases[i][1]), cases[i][2]);
    expect_leak(import_node("corpus", "default", "{'content_id':'s3://me:hunter2@b'}", "{}"),
                "/config: /content_id");
    expect(ask(api, "GET /v1/nodes"), 200, "{'items': []}");

    /* These may be from before the rule that finds them. */
    expect_status(import_node("thing", "wary",
                              "{'args':['--password','hunter2'],'db':{'pin':'hunter2'}}",
                              "{'/db/pin':'hunter2'}"),
                  200);
    assert_null(strstr(exported(here, NULL), "hunter2"));
    assert_sound(here);
}

TEST(what_was_taken_must_have_had_a_place)
{
    begin();
    char deep[1000] = {0};
    for (const char *const *key = WORDS("", "a", memset(deep, '/', sizeof deep - 1)); *key; key++)
        expect(import_node("thing", "default", "{}", test_quoted("{'%s':1}", *key)), 400,
               "{'detail': '~/taken: each key must be a JSON Pointer'}");
}

TEST(any_other_line_with_a_credential_is_refused)
{
    begin();
    tell_story();
    const char *text = exported(here, NULL);
    for (const char *const *member =
             WORDS("reason", "holder", "detail", "digest", "layout", "uri", "note", "value");
         *member; member++) {
        const char *start = test_quoted("'%s':'", *member);
        size_t count = 0;
        for (const char *at = text; (at = strstr(at, start)); count++) {
            at += strlen(start);
            const char *spoilt =
                scope_format(test_scope(), "%.*s/password=hunter2,%s", (int)(at - text), text, at);
            expect_leak(import_body(there, "", spoilt), *member);
        }
        assert_true(count > 0);
    }
    expect(ask(there, "GET /v1/nodes"), 200, "{'items': []}");
}

TEST(what_the_secrets_rules_have_left_is_imported)
{
    static const char twice[] = "jdbc:sqlserver://host:1;password=a/b;user=me@corp";
    begin();
    expect_status(put_profile("odd", "'secrets': ['/args/1'], 'clear': ['/log'], "
                                     "'count_or_fraction': ['/share/*']"),
                  201);
    const struct answer *made = experiment_with(
        "'profile': 'odd'",
        "'epochs': 1, 'args': ['a', 'b', 'c'], 'log': {'secret': 'a', 'to': 'https://a@b?sig=c'}, "
        "'share': {'password': 1.0}, 'private_key': 'a', 'secret': {'<tag !env>': 'a'}, "
        "'api_key': false, 'db': '%s', 'hub': '" TOKEN_LIKE "'",
        twice);
    saved(made, "'epoch': 1, 'metrics': {'api_key': NaN}, 'uri': 'file:///a/password%%3Db'");
    expect_status(ask(api, "PATCH /v1/nodes/%s {'note': '%s', 'add_tags': ['" TOKEN_LIKE "']}",
                      id_in(made, "model"), twice),
                  200);
    expect_status(ask(api, "PUT /v1/names/" TOKEN_LIKE " {'id': '%s'}", id_in(made, "run")), 201);
    expect_status(ask(api, "PUT /v1/profiles/lax {'kinds': {'corpus': {'replace': ['secrets']}}}"),
                  201);
    expect_status(
        ask(api, "POST /v1/experiments {'profile': 'lax', 'corpus': {'content_id': 'a?sig=b'}}"),
        201);

    merge(here, there);
    assert_string_equal(exported(there, NULL), exported(here, NULL));
}
