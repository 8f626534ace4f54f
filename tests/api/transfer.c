/* Copying a registry into an empty one. */
#include "api/transfer.h"

TEST(a_copy_answers_as_the_original_does)
{
    begin();
    const struct story story = tell_story();
    const char *token = new_token("secretive", "writer");
    const char *text = exported(here, NULL);
    assert_null(strstr(text, token));
    assert_null(strstr(text, "secretive"));
    for (const char *const *type = WORDS("invalidation", "node", "claim", "output", "reuse",
                                         "event", "name", "tag", "note", "fingerprint");
         *type; type++)
        assert_contains(text, test_quoted("\n{'type':'%s'", *type));

    assert_exit(import_file(there, text), 0);
    assert_string_equal(exported(there, NULL), text);
    assert_contains(import_file(there, text)->out, "Added 0, changed 0;");
    assert_string_equal(exported(there, NULL), text);
    assert_sound(here);
    assert_sound(there);

    const char *model = id_in(story.base, "model");
    for (const char *const *path =
             WORDS(test_quoted("models/%s/resume?epochs=5", model),
                   test_quoted("models/%s/checkpoints", model),
                   test_quoted("nodes/%s/descendants", id_in(story.base, "corpus")), "nodes/best",
                   "names", test_quoted("nodes/%s", id_in(story.tuned, "model")), "claims",
                   "invalidations", "nodes?where=width>5", "profiles/child");
         *path; path++)
        assert_string_equal(test_text(expect_status(ask(there, "GET /v1/%s", *path), 200)->json),
                            test_text(ask(here, "GET /v1/%s", *path)->json));
    expect(ask(there, "POST /v1/claims/%s/heartbeat", story.claim), 200, "{'live': true}");
    expect(ask(there, "GET /v1/events?order=newest&limit=1"), 200,
           "{'items': [{'action': 'registry.imported', 'author': 'admin'}]}");
}

TEST(a_lineage_stands_alone)
{
    begin();
    const struct story story = tell_story();
    const char *stranger = id_in(experiment("'epochs': 1, 'unrelated': true"), "model");
    const char *elsewhere =
        id_in(expect_status(ask(api, "POST /v1/experiments {'corpus': {'content_id': 'x'}}"), 201),
              "corpus");
    expect_status(
        ask(api,
            "POST /v1/nodes {'kind': 'mixture', 'config': {}, 'parents': {'a': '%s', 'b': '%s'}}",
            elsewhere, id_in(story.tuned, "run")),
        201);

    const char *text = exported(here, id_in(story.tuned, "model"));
    assert_null(strstr(text, stranger));
    assert_contains(text, "\"kind\":\"evaluation\"");
    assert_exit(import_file(there, text), 0);
    assert_string_equal(exported(there, NULL), text);
    assert_sound(there);
    expect(ask(there, "GET /v1/checkpoints/best"), 200, "{'invalid': false}");

    expect(merge(here, there), 200, "{'changed': 0, 'differed': 0}");
    expect(ask(there, "GET /v1/checkpoints/%s", story.spoilt), 200, "{'invalid': true}");
    assert_sound(there);
}

TEST(a_run_that_only_finishes_a_lineage_brings_what_its_claim_resumed_from)
{
    begin();
    const char *model = id_in(experiment("'epochs': 9"), "model");
    const char *start = saved(experiment("'epochs': 4"), "'epoch': 4");
    claimed("a", "'epochs': 9");
    const char *judged = text_at(
        ask(api, "POST /v1/nodes {'kind': 'judged', 'config': {}, 'parents': {'of': '%s'}}", model),
        "/id");

    const char *text = exported(here, judged);
    assert_contains(text, test_quoted("'from':'%s'", start));
    expect_status(import_body(there, "", text), 200);
    assert_sound(there);
}

TEST(a_lineage_is_of_the_moment_at_which_its_nodes_were_chosen)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    const char *path = test_quoted("/v1/export?node=%s", id_in(made, "run"));
    const char *before = ask(api, "GET %s", path)->text;
    test_sql(api->database,
             "CREATE SEQUENCE gate START 1; SELECT nextval('gate');"
             "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
             "    PERFORM nextval('gate');"
             "    WHILE (SELECT last_value FROM gate) < 3 LOOP PERFORM pg_sleep(0.01); END LOOP;"
             "    RETURN NULL; END $$;"
             "CREATE TRIGGER pause AFTER INSERT ON export EXECUTE FUNCTION pause()");
    struct answer *paused = ask_later(api, "GET %s", path);
    while (strcmp(test_sql(api->database, "SELECT last_value FROM gate"), "2") != 0)
        assert_false(answer_arrives(paused, 0.01));

    saved(experiment("'epochs': 4"), "'epoch': 4");
    claimed("a", "'epochs': 9");
    test_sql(api->database, "SELECT nextval('gate')");
    assert_string_equal(answer_await(paused)->text, before);
    test_sql(api->database, "DROP TRIGGER pause ON export");
}

/* Each line goes in a call of its own, and is the last that has come. */
TEST(an_import_is_safe_wherever_it_stops)
{
    begin();
    const struct story story = tell_story();
    const char *text = exported(here, NULL), *head = first_lines(text, 1);
    size_t offset = 0, sightings = 0;
    for (const char *line = text + strlen(head); *line; line = strchr(line, '\n') + 1) {
        expect(import_body(there, test_quoted("?offset=%zu", offset++),
                           scope_format(test_scope(), "%s%s", head, first_lines(line, 1))),
               200, "{'differed': 0}");
        if (ask(there, "GET /v1/nodes/%s", story.spoilt)->status == 200 && ++sightings)
            expect(ask(there, "GET /v1/checkpoints/%s", story.spoilt), 200, "{'invalid': true}");
    }
    assert_true(sightings > 10);
    assert_string_equal(exported(there, NULL), text);
}

static struct test_process *import_pipe(const char *text)
{
    return test_wait(
        test_spawn(WORDS("sh", "-c", "cat \"$1\" | \"$0\" import -", test_program(),
                         test_write("export.jsonl", text)),
                   WORDS(test_quoted("EXPID_URL=%s", there->url), "EXPID_TOKEN=" TEST_TOKEN)));
}

TEST(a_file_that_is_not_whole_is_told)
{
    begin();
    tell_story();
    const char *text = exported(here, NULL), *half = first_lines(text, 20);
    const char *torn = scope_format(test_scope(), "%.*s", (int)strlen(half) + 30, text);
    const char *const cases[][2] = {
        {half, "cut off"},
        {torn, "cut off"},
        {scope_format(test_scope(), "%s%s", first_lines(text, 19), text + strlen(half)),
         "lines before its end"},
        {"", "an export begins with"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct test_process *process = import_file(there, cases[i][0]);
        assert_exit(process, 2);
        assert_contains(process->err, cases[i][1]);
        expect(import_body(there, "", cases[i][0]), 400, "{'detail': '~%s'}", cases[i][1]);
    }
    expect(ask(there, "GET /v1/nodes"), 200, "{'items': []}");

    assert_contains(import_pipe(torn)->err, "importing again takes up the rest");
    assert_true(count_at(ask(there, "GET /v1/nodes"), "/items") > 5);
    assert_exit(import_pipe(text), 0);
    assert_string_equal(exported(there, NULL), text);
}

TEST(a_bad_line_is_named_and_nothing_is_stored)
{
    begin();
    const struct story story = tell_story();
    const char *text = exported(here, NULL);
    const char *const cases[][3] = {
        {"'version':1", "'version':2", "version 1 only"},
        {"'tokenizer':'char'", "'tokenizer':'bpe'", "is not that of the node"},
        {"'expid':1", "'expid':2", "/expid"},
        {"'type':'tag'", "'type':'token'", "that exports have"},
        {"'tag':'a'", "'tag':'a b'", "/tag"},
        {"'tag':'a'", "'tag':'a','tag':'b'", "duplicate key"},
        {"'name':'best','author'", "'name':'cafe','author'", "cannot be a name"},
        {"'created':'2", "'created':'02", "must be a time"},
        {"'uri':'/last'", "'uri':'last'", "relative path"},
        {"'uri':'/last'", "'uri':'https://u:p@host/a'", "credential"},
        {"'metrics':{}", "'metrics':{'a':[]}", "must be a number"},
        {"'outcome':'failed','detail':'no memory','author'", "'outcome':'odd','author'", "outcome"},
        {"'note':'two\\nlines'}\n", "'note':'\\u0000'}\n", "Unicode"},
        {"'invalidations':['", "'invalidations':['" UNKNOWN_ID "','", "no earlier line"},
        {test_quoted("'tag','node':'%s", story.good), "'tag','node':'" UNKNOWN_ID,
         "neither stored"},
        {"'result':{'bytes'", "'result':{'from':'" UNKNOWN_ID "','bytes'", "resumed from"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *before = scope_text(
            test_scope(),
            (struct bytes){text, (size_t)(strstr(text, test_quoted("%s", cases[i][0])) - text)});
        struct answer *answer = import_body(there, "", replaced(text, cases[i][0], cases[i][1]));
        expect(answer, 400, "{'detail': '~line %zu: '}", count_of(before, "\n") + 1);
        expect(answer, 400, "{'detail': '~%s'}", cases[i][2]);
    }
    expect(import_body(there, "?offset=100",
                       scope_format(test_scope(), "%s%s", first_lines(text, 1),
                                    text + strlen(first_lines(text, 5)))),
           400, "{'detail': '~line 102: its parent %s is missing'}", id_in(story.base, "corpus"));
    assert_string_equal(
        exported(there, NULL),
        test_quoted(
            "{'type':'expid-export','version':1,'profiles':{}}\n{'type':'end','lines':1}\n"));
}

TEST(a_node_must_be_one_that_expid_could_have_made)
{
    begin();
    const char *corpus_id = id_in(experiment("'epochs': 1"), "corpus");
    static const char *const cases[][5] = {
        {"{'a':1.0}", "thing", "of", "default", "is not that of the node"},
        {"{'b':1,'a':1}", "thing", "of", "default", "is not that of the node"},
        {"{}", "thing", "of", "absent", "there is no profile"},
        {"{}", "Model", "encoded", "default", "lower case"},
        {"{}", "model", "of", "default", "lacks the role"},
        {"{}", "model", "encoded", "default", "is no encoded"},
        {"{'epochs':1,'steps':1}", "run", "model", "default", "one budget"},
        {"{'nonce':'1'}", "checkpoint", "run", "default", "a checkpoint has this"},
        {"{'a':1}", "thing", "of", "default", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *const *it = cases[i];
        struct answer *answer = import_hashed(
            test_quoted("'config':%s,'expid':1,'kind':'%s','parents':{'%s':'%s'},'rules':'%s'",
                        it[0], it[1], it[2], corpus_id, it[3]),
            "");
        if (it[4])
            expect(answer, 400, "{'detail': '~%s'}", it[4]);
        else
            expect(answer, 200, "{'added': 1}");
    }
}

TEST(a_time_needs_its_zone)
{
    begin();
    static const char *const cases[][2] = {
        {"2027-01-02T10:00:00.5Z", "2027-01-02T10:00:00.500000Z"},
        {"2027-01-02 10:00:00+05:30", "2027-01-02T04:30:00.000000Z"},
        {"2027-01-02T10:00:00", NULL},
        {"2027-02-30T10:00:00Z", NULL},
        {"2027-1-2T10:00:00Z", NULL},
        {"now", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct answer *answer = import_body(
            here, "?offset=0",
            test_quoted("\uFEFF{'type': 'expid-export', 'version': 1, 'profiles': {}}\r\n \r\n"
                        "{'type': 'event', 'action': 'name.set', 'detail': {}, 'author': 'a', "
                        "'created': '%s'}",
                        cases[i][0]));
        expect(answer, cases[i][1] ? 200 : 400,
               cases[i][1] ? "{'added': 1}" : "{'detail': '~line 3: /created'}");
        if (cases[i][1])
            assert_contains(ask(here, "GET /v1/export")->text, cases[i][1]);
    }
}

TEST(an_event_needs_an_action)
{
    begin();
    const char *lines = test_quoted("{'type': 'expid-export', 'version': 1, 'profiles': {}}\n"
                                    "{'type': 'event', 'action': '0', 'detail': {}, "
                                    "'author': 'a', 'created': '2027-01-02T10:00:00Z'}");
    expect(import_body(here, "?offset=0", lines), 400, "{'detail': '~line 2: its action'}");
}

TEST(a_long_export_is_of_one_moment_on_any_server)
{
    begin();
    char *filler = memset(scope_alloc(test_scope(), 16 * MIB), 'x', 16 * MIB - 120);
    expect_status(ask(api, "POST /v1/nodes {'kind': 'large', 'config': {'a': '%s'}}", filler), 201);
    const struct answer *made = experiment("'epochs': 1");
    const char *id = saved(made, "'epoch': 1");
    const char *whole = exported(here, NULL);
    assert_string_equal(test_sql(here->database, "SELECT count(*) FROM export_page"), "0");

    const struct answer *first = expect_status(ask(api, "GET /v1/export"), 200);
    const char *cursor = answer_header(first, "x-next-cursor");
    expect_status(invalidate(id), 201);
    experiment("'epochs': 2");
    const struct answer *second =
        expect_status(ask(server(0), "GET /v1/export?cursor=%s", cursor), 200);
    const char *end = answer_header(second, "x-next-cursor");
    expect_status(ask(api, "GET /v1/export?cursor=%s", end), 200);
    const struct answer *last = expect_status(ask(api, "GET /v1/export?cursor=%s", end), 200);
    assert_null(answer_header(last, "x-next-cursor"));
    assert_true(strcmp(scope_format(test_scope(), "%s%s%s", first->text, second->text, last->text),
                       whole) == 0);
    expect(ask(api, "GET /v1/export?cursor=%s", cursor), 409, "{'detail': '~begin again'}");
    expect_status(ask(api, "GET /v1/export?cursor=%s-", cursor), 400);

    assert_exit(import_file(there, whole), 0);
    expect_offer(ask(there, "GET /v1/models/%s/resume?epochs=1", id_in(made, "model")), "done", id);
    assert_contains(import_file(there, replaced(whole, "'final':false", "'final':0"))->err,
                    "line 8: /result/final");
}

TEST(the_first_version_of_the_format_opens)
{
    begin();
    const char *path = test_source("tests/api/export-1.jsonl");
    assert_exit(test_cli(there, WORDS("import", path)), 0);
    expect(ask(there, "GET /v1/checkpoints/best"), 200, "{'epoch': 4, 'invalid': false}");
    assert_string_equal(exported(there, NULL), test_file(path).data);
}

int main(int count, char **arguments)
{
    return fixture_run(count > 1 ? arguments[1] : NULL, false);
}
