/* HTTPS and CORS. */
#include "api/fixture.h"

TEST(https_is_built_in_and_the_client_verifies_it)
{
    const char *certificate = test_write("certificate.pem", ""), *key = test_write("key.pem", "");
    assert_exit(test_wait(test_spawn(WORDS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                           "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=test",
                                           "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                                           "-out", certificate),
                                     NULL)),
                0);
    struct test_service *secure =
        test_serve_with(api->database, WORDS("--tls-cert", certificate, "--tls-key", key));
    assert_contains(secure->url, "https://");

    const char *model = id_in(experiment("'epochs': 1"), "model");
    const struct test_process *doubting = test_cli(secure, WORDS("show", model));
    assert_int_not_equal(doubting->status, 0);
    assert_contains(doubting->err, "certificate");
    secure->ca_file = certificate;
    assert_exit(test_cli(secure, WORDS("show", model)), 0);
    expect(ask(secure, "POST /v1/experiments {%s, 'model': {'epochs': 2}}", corpus()), 201,
           "{'ids': {'model': '%s'}}", model);
    test_stop(secure);
}

/* The database does not exist, so that even a server that lacked the check would never serve. */
TEST(plain_http_beyond_loopback_is_refused)
{
    const struct test_process *refused =
        test_wait(test_spawn(WORDS(test_program(), "serve", "--listen", "0.0.0.0:0", "--database",
                                   test_quoted("host=%s", test_directory())),
                             WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN)));
    assert_in_range(refused->status, 1, 127);
    assert_contains(refused->err, "--behind-proxy");
}

static struct answer *from_page(const struct test_service *service, const char *method,
                                const char *origin)
{
    const bool is_preflight = strcmp(method, "OPTIONS") == 0;
    return answer_await(ask_exactly(
        service,
        (struct question){.method = method,
                          .path = "/v1/whoami",
                          .authorization = is_preflight ? "" : NULL,
                          .header = test_quoted("Origin: %s\nAccess-Control-Request-Method: GET\n"
                                                "Access-Control-Request-Headers: authorization",
                                                origin)}));
}

TEST(cors_is_off_but_for_the_listed_origins)
{
    const char *allowed = "access-control-allow-origin";
    struct test_service *open = test_serve_with(
        api->database, WORDS("--cors-origins", "https://a.example,https://b.example"));
    for (const char *const *method = WORDS("OPTIONS", "GET"); *method; method++) {
        assert_null(answer_header(from_page(api, *method, "https://b.example"), allowed));
        const struct answer *answer = from_page(open, *method, "https://b.example");
        assert_in_range(answer->status, 200, 204);
        assert_contains(answer_header(answer, allowed), "https://b.example");
        assert_contains(answer_header(answer, "vary"), "Origin");
        for (const char *const *other =
                 WORDS("https://b.example.org", "https://b.exampl", "http://b.example", "null");
             *other; other++)
            assert_null(answer_header(from_page(open, *method, *other), allowed));
    }
    assert_contains(answer_header(from_page(open, "OPTIONS", "https://a.example"),
                                  "access-control-allow-headers"),
                    "uthorization");
    test_stop(open);
}
