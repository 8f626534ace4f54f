/* Tokens, HTTPS, names and history. */
#include "base/clock.h"
#include "cli/cli.h"

#include <signal.h>
#include <time.h>

static time_t time_of(const json_t *token, const char *member)
{
    struct tm parts = {0};
    assert_non_null(strptime(json_string_value(json_object_get(token, member)), "%FT%T", &parts));
    return timegm(&parts);
}

static time_t lifetime(const json_t *token)
{
    return time_of(token, "expires") - time_of(token, "created");
}

/* A change to a token takes a moment to reach the server. */
static void await_whoami(const char *token, int status)
{
    const double deadline = clock_now() + 30;
    while (test_cli(service, WORDS("whoami", "--token", token))->status != status)
        assert_true(clock_now() < deadline);
}

static void a_token_is_made_used_and_revoked(void **state)
{
    (void)state;
    const char *out = expid(0, "token", "create", "ci", "--role=reader", "--expires-in=2h")->out;
    const char *token = test_quoted("%.*s", (int)strlen(out) - 1, out);
    await_whoami(token, 0);
    expect(expid_json("whoami", "--token", token), 200, "{'name': 'ci', 'role': 'reader'}");
    expid(5, "register", "--content-id=tokens", "--token", token);

    assert_in_range(lifetime(json_at(expid_json("token", "list"), "/items/0")), 7199, 7201);
    assert_in_range(lifetime(expid_json("token", "expire", "ci", "--in=1.5d")->json), 36 * 3600,
                    37 * 3600);

    expid(0, "token", "revoke", "ci");
    await_whoami(token, 5);
    assert_contains(expid(0, "token", "list")->out, "revoked");
}

static void certificates_are_verified(void **state)
{
    (void)state;
    const char *pem = test_write("server.pem", "");
    cli_check(cli_shell("openssl req -x509 -newkey ed25519 -noenc -subj /CN=test -keyout %s -out %s"
                        " -addext subjectAltName=IP:127.0.0.1",
                        pem, pem),
              0);
    struct test_service secure = {.database = service->database};
    secure.process = test_spawn(WORDS(test_program(), "serve", "--listen=127.0.0.1:0", "--database",
                                      service->database, "--tls-cert", pem, "--tls-key", pem),
                                WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN));
    const char *url = test_await_listening(&secure)->url;
    const char *misnamed = test_quoted("https://localhost%s", strrchr(url, ':'));

    expect(expid_json("whoami", "--url", url, "--ca-file", pem), 200, "{'name': 'admin'}");
    assert_contains(expid(1, "whoami", "--url", url)->err, "--ca-file");
    assert_contains(expid(1, "whoami", "--url", misnamed, "--ca-file", pem)->err, "host name");
    test_stop(&secure);
}

static void a_name_stands_for_its_id(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("named", 10, 0.1), "/ids/run");
    const char *first = cli_checkpoint(run, 1, "/named/1");
    expid(0, "name", "set", "base-run", cli_short(run));
    expid(0, "name", "set", "best@v1.0", first);

    const char *model = test_write("a.yaml", "{epochs: 10, layers: 2, lr: 0.1}");
    const char *out = expid(0, "register", "--content-id=named", model)->out;
    assert_contains(out, test_quoted("%s (base-run)\n", run));
    assert_contains(out, test_quoted("%s (best@v1.0)\n", first));
    assert_contains(expid(0, "lineage", "base-run")->out, test_quoted("%.12s (best@v1.0)", first));
    assert_contains(expid(0, "checkpoints", "base-run")->out, "best@v1.0");
    assert_contains(expid(0, "diff", "base-run", model, "--content-id=named")->out, "the same");
    expect(expid_json("resume", "base-run"), 200, "{'action': 'resume'}");
    expect(expid_json("correct", "best@v1.0", "--pin"), 200, "{'id': '%s'}", first);
    expect(expid_json("checkpoint", "base-run", "--epoch=2", "--uri=/named/2", "--from=best@v1.0"),
           200, "{'from': '%s'}", first);
    const struct answer *tuned =
        expid_json("register", "--content-id=named", model, "--parent=init=best@v1.0");
    expect(expid_json("show", text_at(tuned, "/ids/model")), 200, "{'parents': {'init': '%s'}}",
           first);
    expid(3, "show", "no-such-name");
}

static void every_list_shows_names(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("listed", 10, 0.1), "/ids/run");
    const char *model = test_write("a.yaml", "{epochs: 10, layers: 2, lr: 0.1}");
    const char *named = test_quoted("%.12s (listed-a, listed-b)", run);
    expid(0, "name", "set", "listed-a", run);
    expid(0, "name", "set", "listed-b", run);
    cli_checkpoint(run, 1, "/listed/1");
    expid(0, "claim", run);

    assert_contains(expid(0, "claims", run)->out, named);
    assert_contains(expid(0, "sweep", "--content-id=listed", model)->out, named);
    assert_contains(expid(0, "invalidate", run, "--preview")->out, named);
    expid(0, "invalidate", run, "--reason=bug");
    assert_contains(expid(0, "invalidations")->out, named);
    assert_contains(expid(0, "cleanup", "--under", run)->out, named);
    expect(expid_json("claims", run), 200, "{'items': [{'node': '%s'}]}", run);
    assert_contains(expid(0, "claims", run, "--csv")->out, run);
}

static void a_name_moves_and_keeps_its_history(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("moved", 10, 0.1), "/ids/run");
    const char *first = cli_checkpoint(run, 1, "/moved/1");
    const char *second = cli_checkpoint(run, 2, "/moved/2");
    expid(0, "name", "set", "moved@prod", first);
    expid(4, "name", "set", "moved@prod", second, "--expect", cli_short(run));
    expid(0, "name", "set", "moved@prod", second, "--expect", cli_short(first));
    expect(expid_json("name", "list", "moved@"), 200, "{'items': [{'id': '%s'}]}", second);
    expid(0, "name", "remove", "moved@prod");

    const char *out = expid(0, "history", "--name=moved@prod")->out;
    assert_int_equal(cli_count(out, "\n"), 3);
    assert_contains(strstr(out, test_quoted("was=%.12s", first)), "name.removed");
}

static void tags_and_notes_are_shown(void **state)
{
    (void)state;
    const char *model = text_at(cli_register("tagged", 10, 0.1), "/ids/model");
    expid(0, "tag", model, "good", "old", "paper");
    expid(0, "tag", model, "old", "--remove");
    expid(0, "note", model, "see the plot");
    assert_contains(expid(0, "show", model)->out,
                    "tags          good, paper\nnote          see the plot\n");
    expect(expid_json("note", model, ""), 200, "{'note': null}");
}

static void await_output(struct test_process *process, const char *text)
{
    const double deadline = clock_now() + 30;
    while (!strstr(process->out, text))
        assert_true(!test_poll(process, 0.02) && clock_now() < deadline);
}

static void history_is_followed(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("followed", 10, 0.1), "/ids/run");
    struct test_process *follower =
        test_cli_later(service, WORDS("history", run, "--follow", "--json"));
    await_output(follower, run);
    await_output(follower, cli_checkpoint(run, 1, "/followed/1"));
    await_output(follower, cli_checkpoint(run, 2, "/followed/2"));
    kill(follower->pid, SIGTERM);
    assert_string_equal(test_wait(follower)->out,
                        expid(0, "history", run, "--json", "--after=0")->out);
    assert_int_equal(cli_count(follower->out, "\n"), 3);
}

int team_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_made_used_and_revoked),
        cmocka_unit_test(certificates_are_verified),
        cmocka_unit_test(a_name_stands_for_its_id),
        cmocka_unit_test(a_name_moves_and_keeps_its_history),
        cmocka_unit_test(tags_and_notes_are_shown),
        cmocka_unit_test(history_is_followed),
        cmocka_unit_test(every_list_shows_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
