/* This comes last, so that it copies and verifies whatever all the other tests have stored. */
#include "api/transfer.h"

TEST(everything_exports_to_the_same_bytes_from_a_copy)
{
    const struct answer *made = experiment("'epochs': 3");
    saved(made, "'epoch': 3, 'metrics': {'huge': 1e21, 'tiny': 1e-7, 'odd': NaN}");
    const char *lineage =
        expect_status(ask(api, "GET /v1/export?node=%s", id_in(made, "run")), 200)->text;
    expect(import_body(api, "", lineage), 200, "{'added': 0, 'changed': 0, 'differed': 0}");
    expect_status(ask(api, "GET /v1/nodes/%s/openlineage", id_in(made, "run")), 200);
    expect(ask(api, "GET /v1/verify"), 200, "{'items': []}");
    assert_sound(api);

    struct test_service *copy = new_registry("copy");
    const char *everything = exported(api, NULL);
    const struct test_process *import = import_file(copy, everything);
    assert_exit(import, 0);
    assert_string_equal(import->err, "");
    assert_true(strcmp(exported(copy, NULL), everything) == 0);
    assert_sound(copy);
    test_stop(copy);
}
