/* What the client does on the wire. The test plays the server, so that it can misbehave. */
#include "base/clock.h"
#include "cli/cli.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EMPTY_LIST "{'items': [], 'next': null}"

struct peer {
    int listener;
    int connection;
    const char *url;
};

static void close_peer(void *object)
{
    const struct peer *peer = object;
    close(peer->listener);
    close(peer->connection);
}

/* Holds a port, on which connections are refused. */
static struct peer *deaf_peer(void)
{
    struct peer *peer = scope_adopt(test_scope(), SCOPE_NEW(test_scope(), struct peer), close_peer);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    *peer = (struct peer){socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), -1, NULL};
    assert_int_equal(bind(peer->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(peer->listener, (struct sockaddr *)&address, &size), 0);
    peer->url = scope_format(test_scope(), "http://127.0.0.1:%d", ntohs(address.sin_port));
    return peer;
}

static struct peer *new_peer(void)
{
    struct peer *peer = deaf_peer();
    assert_int_equal(listen(peer->listener, 8), 0);
    return peer;
}

static bool is_readable(int fd, int seconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1000 * seconds) == 1;
}

/* The next request, which must come on the same connection unless the peer has hung up. */
static const char *hear(struct peer *peer)
{
    if (peer->connection < 0) {
        assert_true(is_readable(peer->listener, 30));
        peer->connection = accept4(peer->listener, NULL, NULL, SOCK_CLOEXEC);
    }
    struct buffer request = {.scope = test_scope()};
    for (;;) {
        assert_true(is_readable(peer->connection, 30));
        const ssize_t size = read(peer->connection, buffer_reserve(&request, KIB), KIB);
        assert_true(size > 0);
        request.size += (size_t)size;
        const char *text = buffer_text(&request);
        const char *end = strstr(text, "\r\n\r\n");
        const char *length = strstr(text, "Content-Length:");
        if (end && (!length || strlen(end + 4) == strtoul(strchr(length, ' '), NULL, 10)))
            return text;
    }
}

/* `head` is the status, and any headers after it. */
static void say(const struct peer *peer, const char *head, const char *body)
{
    assert_true(dprintf(peer->connection, "HTTP/1.1 %s\r\nContent-Length: %zu\r\n\r\n%s", head,
                        strlen(body), test_quoted("%s", body)) > 0);
}

static void hang_up(struct peer *peer)
{
    close(peer->connection);
    peer->connection = -1;
}

#define start(peer, ...)                                                                           \
    test_cli_later(&(struct test_service){.url = (peer)->url}, WORDS(__VA_ARGS__))

static struct test_process *answered_with(const char *head, const char *body)
{
    struct peer *peer = new_peer();
    struct test_process *process = start(peer, "invalidations");
    hear(peer);
    say(peer, head, body);
    return process;
}

static void statuses_become_exit_codes(void **state)
{
    (void)state;
    const struct {
        const char *head;
        int status;
    } cases[] = {{"400 x", 2}, {"413 x", 2}, {"404 x", 3}, {"409 x", 4},
                 {"401 x", 5}, {"403 x", 5}, {"408 x", 6}, {"500 x", 1}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct test_process *process =
            answered_with(cases[i].head, "{'status': 1, 'detail': 'no\\u001b[2J\\u009b\\nway'}");
        assert_string_equal(cli_check(process, cases[i].status)->err,
                            "expid: no\\u001b[2J\\u009b\\u000away\n");
    }
}

static void another_server_is_not_believed(void **state)
{
    (void)state;
    assert_contains(cli_check(answered_with("404 x", "<html>"), 1)->err, "not as expid does");
    assert_contains(cli_check(answered_with("200 x", "<html>"), 1)->err, "not as expid does");
    assert_contains(cli_check(answered_with("200 x", "{}"), 1)->err, "not as expid does");

    const struct peer *elsewhere = new_peer();
    cli_check(answered_with(test_quoted("307 x\r\nLocation: %s", elsewhere->url), ""), 1);
    assert_false(is_readable(elsewhere->listener, 0));
}

static void no_server_fails_without_retrying(void **state)
{
    (void)state;
    const struct peer *peer = deaf_peer();
    struct test_process *process = start(peer, "invalidations");
    assert_true(test_poll(process, 30));
    assert_contains(cli_check(process, 6)->err, peer->url);
    assert_contains(process->err, "expid serve");
}

static void a_timeout_waits_for_a_server(void **state)
{
    (void)state;
    struct peer *peer = deaf_peer();
    struct test_process *process = start(peer, "invalidations", "--timeout", "60");
    assert_false(test_poll(process, 0.4));
    assert_int_equal(listen(peer->listener, 1), 0);
    hear(peer);
    say(peer, "200 x", EMPTY_LIST);
    cli_check(process, 0);
}

static void a_timeout_ends_a_silent_call(void **state)
{
    (void)state;
    cli_check(start(new_peer(), "invalidations", "--timeout", "0.2"), 6);
}

static void a_write_is_sent_again(void **state)
{
    (void)state;
    struct peer *peer = new_peer();
    struct test_process *process = start(peer, "end", "ab", "--outcome", "failed");
    const char *first = hear(peer);
    hang_up(peer);
    assert_string_equal(hear(peer), first);

    const double refused = clock_now();
    say(peer, "503 x\r\nRetry-After: 1", "{'status': 503, 'detail': 'away'}");
    assert_string_equal(hear(peer), first);
    assert_true(clock_now() - refused >= 1);
    say(peer, "200 x", "{'outcome': 'failed'}");
    assert_contains(cli_check(process, 0)->out, "failed");
}

static void a_pause_past_the_deadline_is_not_taken(void **state)
{
    (void)state;
    struct test_process *process =
        answered_with("503 x\r\nRetry-After: 3600", "{'status': 503, 'detail': 'away'}");
    assert_string_equal(cli_check(process, 6)->err, "expid: away\n");
}

static void lists_are_paged_and_values_escaped(void **state)
{
    (void)state;
    struct peer *peer = new_peer();
    struct test_process *process = start(peer, "search", "--fingerprint", "a:b&c d+", "--json");
    assert_contains(hear(peer), "GET /v1/nodes?fingerprint=a%3Ab%26c%20d%2B&limit=1000 ");
    say(peer, "200 x", "{'items': [100000000000000000000], 'next': 'x/='}");
    assert_contains(hear(peer), "&cursor=x%2F%3D ");
    say(peer, "200 x", "{'items': ['\xC2\x9B'], 'next': null}");
    assert_string_equal(cli_check(process, 0)->out,
                        test_quoted("{'items':[100000000000000000000,'\\u009b'],'next':null}\n"));

    hang_up(peer);
    process = start(peer, "undo", "../a?b#c");
    assert_contains(hear(peer), "POST /v1/invalidations/..%2Fa%3Fb%23c/undo ");
    say(peer, "200 x", "{}");
    cli_check(process, 0);
}

/* The proxy is the test's, so nothing leaves the machine whatever the client does. */
static struct test_process *start_by_proxy(const struct peer *proxy, const char *url,
                                           const char *token)
{
    return test_spawn(WORDS(test_program(), "invalidations", "--url", url),
                      WORDS(test_quoted("http_proxy=%s", proxy->url), "no_proxy=", "NO_PROXY=",
                            test_quoted("EXPID_ADMIN_TOKEN=%s", TEST_TOKEN),
                            test_quoted("EXPID_TOKEN=%s", token)));
}

static void the_admin_token_stays_on_loopback(void **state)
{
    (void)state;
    struct peer *proxy = new_peer();
    struct peer *local = new_peer();
    struct test_process *process = start_by_proxy(proxy, local->url, "");
    assert_contains(hear(local), "Authorization: Bearer " TEST_TOKEN "\r\n");
    say(local, "200 x", EMPTY_LIST);
    cli_check(process, 0);

    for (const char *const *url = WORDS("http://127.0.0.1.invalid", "http://localhost.invalid");
         *url; url++)
        assert_contains(cli_check(start_by_proxy(proxy, *url, ""), 5)->err, "EXPID_TOKEN");
    assert_false(is_readable(proxy->listener, 0));

    process = start_by_proxy(proxy, "http://expid.invalid/below/", "mine");
    const char *request = hear(proxy);
    assert_contains(request, "GET http://expid.invalid/below/v1/invalidations");
    assert_contains(request, "Authorization: Bearer mine\r\n");
    say(proxy, "200 x", EMPTY_LIST);
    cli_check(process, 0);
}

static void bad_settings_send_nothing(void **state)
{
    (void)state;
    const struct peer *peer = new_peer();
    const char *address = peer->url + strlen("http://");
    const char *const cases[][2] = {
        {"--url", address},
        {"--url", test_quoted("ftp://%s", address)},
        {"--url", test_quoted("file://%s", test_directory())},
        {"--url", test_quoted("http://me:hunter2@%s", address)},
        {"--token", "hunter2\r\nX-More: 1"},
        {"--timeout", "0"},
        {"--limit", "1.5"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_lacks(cli_check(start(peer, "search", cases[i][0], cases[i][1]), 2)->err, "hunter2");
    assert_false(is_readable(peer->listener, 0));
}

int transport_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statuses_become_exit_codes),
        cmocka_unit_test(another_server_is_not_believed),
        cmocka_unit_test(no_server_fails_without_retrying),
        cmocka_unit_test(a_timeout_waits_for_a_server),
        cmocka_unit_test(a_timeout_ends_a_silent_call),
        cmocka_unit_test(a_write_is_sent_again),
        cmocka_unit_test(a_pause_past_the_deadline_is_not_taken),
        cmocka_unit_test(lists_are_paged_and_values_escaped),
        cmocka_unit_test(the_admin_token_stays_on_loopback),
        cmocka_unit_test(bad_settings_send_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
