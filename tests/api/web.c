/* The dashboard's files. tests/suites/page runs them in a browser. */
#include "api/fixture.h"

#include "base/asset.h"

static struct answer *fetch(const char *path, const char *header)
{
    return answer_await(ask_exactly(
        api,
        (struct question){.method = "GET", .path = path, .authorization = "", .header = header}));
}

TEST(the_page_needs_no_token_and_forbids_all_that_is_not_its_own)
{
    struct answer *page = expect_status(fetch("/", NULL), 200);
    assert_contains(page->text, "web/main.js");
    assert_string_equal(answer_header(page, "content-type"), "text/html; charset=utf-8");
    assert_string_equal(answer_header(page, "x-content-type-options"), "nosniff");

    const char *policy = answer_header(page, "content-security-policy");
    assert_contains(policy, "default-src 'none'");
    assert_contains(policy, "frame-ancestors 'none'");
    assert_null(strstr(policy, "unsafe"));
}

TEST(a_file_that_the_browser_holds_is_not_sent_again)
{
    const char *held = test_quoted("If-None-Match: %s", answer_header(fetch("/", NULL), "etag"));
    assert_string_equal(expect_status(fetch("/", held), 304)->text, "");
    expect_status(fetch("/web/main.js", held), 200);
}

TEST(each_file_of_the_page_is_served_whole)
{
    size_t count = 0;
    for (const struct asset *file = NULL; (file = asset_next("src/web/", file)); count++) {
        struct answer *got = expect_status(fetch(file->path + strlen("src"), NULL), 200);
        assert_string_equal(got->text, file->content.data);
        assert_contains(answer_header(got, "content-type"),
                        strstr(file->path, ".svg") ? "image/svg+xml" : "text/");
    }
    assert_true(count > 0);

    expect_status(fetch("/web/main", NULL), 404);
    expect_status(fetch("/web/..%2Fprofiles%2Fdefault.json", NULL), 404);
}
