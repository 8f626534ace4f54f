#include "api/transfer.h"

#include "base/digest.h"

static bool is_reported(const char *id, const char *words)
{
    const json_t *pattern = test_json("%s", test_quoted("{'id': '%s', 'fault': '~%s'}", id, words));
    for (const char *cursor = "0"; cursor;) {
        const struct answer *page =
            expect_status(ask(there, "GET /v1/verify?cursor=%s", cursor), 200);
        for (size_t i = 0; i < count_at(page, "/items"); i++)
            if (json_matches(json_at(page, "/items/%zu", i), pattern))
                return true;
        cursor = json_string_value(json_at(page, "/next"));
    }
    return false;
}

TEST(verify_names_what_is_damaged)
{
    begin();
    const struct story story = tell_story();
    const char *text = exported(here, NULL);
    const char *model = id_in(story.tuned, "model"), *run = id_in(story.base, "run");
    const char *const cases[][3] = {
        {"UPDATE node SET preimage = overlay(preimage PLACING 'X' FROM 14) WHERE id = $", model,
         "do not hash"},
        {"UPDATE node SET preimage = '\\xff' WHERE id = $", run, "do not hash"},
        {"UPDATE node SET kind = 'thing' WHERE id = $", model, "hashed bytes"},
        {"UPDATE node SET stem = id WHERE id = $", run, "stem"},
        {"DELETE FROM node WHERE id = (SELECT parent FROM node WHERE id = $)", model, "is missing"},
        {"DELETE FROM node WHERE parent = $", model, "half written"},
        {"DELETE FROM model WHERE id = $", model, "no row"},
        {"UPDATE model SET sketch = ~sketch WHERE id = $", model, "model is wrong"},
        {"UPDATE model SET schedule = '[]' WHERE id = $", model, "model is wrong"},
        {"UPDATE model SET facets = NULL WHERE id = $", model, "model is wrong"},
        {"DELETE FROM link WHERE child = $ AND depth = 3", model, "link"},
        {"INSERT INTO link VALUES ($, $, 1)", run, "link"},
        {"DELETE FROM result WHERE id = $", story.spoilt, "no record"},
        {"UPDATE result SET invalidations = '{1}' WHERE id = $", story.good, "not in force"},
        {"UPDATE result SET invalidations = '{}' WHERE id = $", story.spoilt,
         "invalidation covers it"},
        {"UPDATE result SET epoch = 5 WHERE id = $", story.good, "another epoch"},
        {"UPDATE result SET amount = 5 WHERE id = $", story.good, "budget"},
        {"UPDATE result SET location = '/a' WHERE id = $", story.good, "from its uri"},
        {"UPDATE result SET uri = '/last', location = '/last' WHERE id = $", story.good,
         "another record"},
        {"INSERT INTO claim (id, node, subject, holder, ttl, author, expires) SELECT "
         "sha256(n::text::bytea),"
         " $, $, 'a', 1, 'a', now() FROM generate_series(1, 2) n",
         id_in(story.base, "encoded"), "2 open claims"},
        {"INSERT INTO fingerprint VALUES ('a', 'b', $)", UNKNOWN_ID, "the node is missing"},
    };
    test_sql(there->database, "DROP INDEX one_open_claim");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        empty(there);
        expect_status(import_body(there, "", text), 200);
        struct buffer sql = {.scope = test_scope()};
        for (const char *c = cases[i][0]; *c; c++)
            buffer_format(&sql, *c == '$' ? "'\\x%.*s'::bytea" : "%.*s", *c == '$' ? ID_DIGITS : 1,
                          *c == '$' ? cases[i][1] : c);
        test_sql(there->database, buffer_text(&sql));

        if (!is_reported(cases[i][1], cases[i][2]))
            fail_msg("not reported: %s", cases[i][0]);
    }

    const struct test_process *process = test_cli(there, WORDS("verify"));
    assert_exit(process, 1);
    assert_contains(process->out, UNKNOWN_ID ": the node is missing");
}

TEST(verify_checks_each_node_in_just_one_part)
{
    begin();
    const char *models[5];
    for (int i = 0; i < 5; i++) {
        test_sql(here->database, "SELECT setval('happening', nextval('happening') + 3000)");
        models[i] = id_in(ask(here,
                              "POST /v1/experiments {'corpus': {'content_id': 'a@1'}, 'model': "
                              "{'epochs': 1, 'seed': %d}}",
                              i),
                          "model");
    }
    assert_contains(test_cli(here, WORDS("verify"))->out, "Nodes checked: 13; no faults.");

    test_sql(here->database, "UPDATE model SET sketch = ~sketch; "
                             "INSERT INTO fingerprint VALUES ('a', 'b', '\\x" UNKNOWN_ID "')");
    const struct test_process *process = test_cli(here, WORDS("verify"));
    assert_contains(process->err, "nodes checked: 13; faults: 6");
    for (int i = 0; i < 5; i++)
        assert_contains(process->out, models[i]);

    expect(ask(here, "GET /v1/verify?parts=0"), 400, "{'detail': '~from 1 to 64'}");
    expect(ask(here, "GET /v1/verify?parts=2&part=2"), 400, "{'detail': '~below'}");
}
