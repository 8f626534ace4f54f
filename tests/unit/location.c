#include "support/test.h"

#include "reuse/location.h"

static void a_location_has_one_spelling(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/a//b/./c/", "/a/b/c"},
        {"file:///a/x/../b", "/a/b"},
        {"file://localhost/a", "/a"},
        {"file:///a%20b/%C3%A9", "/a b/\u00e9"},
        {"file:///a%00", "/a%00"},
        {"https://H.x/K", "https://h.x/K"},
        {"S3://bucket/k//", "s3://bucket/k"},
        {"C:\\runs\\1", "c:\\runs\\1"},
        {"me@host:/a", "me@host:/a"},
        {"out/1", NULL},
        {"~/out", NULL},
        {"file:out", NULL},
        {"epoch:3", NULL},
        {"https://u:p@host/a", NULL},
        {"https://host/a?sig=1", NULL},
    };
    const struct catalog *catalog;
    struct error err;
    assert_ok(catalog_open(test_scope(), NULL, &catalog, &err), err);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *location = "refused";
        location_of(test_scope(), catalog_find(catalog, "default"), cases[i][0], NULL, &location,
                    &err);
        assert_string_equal(location, cases[i][1] ? cases[i][1] : "refused");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_location_has_one_spelling)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
