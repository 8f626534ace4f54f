#include "support/test.h"

#include "store/engine/statement.h"

static void names_and_the_code_schema_are_filled_in(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"$id, $ids, $n_ids, $id", "$001, $002, $003, $001"},
        {"code.f($*)", "ours.f(id => $001, ids => $002, n_ids => $003)"},
        {"$id::code.hit[]", "$001::ours.hit[]"},
        {"'code.f'", "'ours.f'"},
        {"barcode.f, my_code.f, code_schema.name", "barcode.f, my_code.f, code_schema.name"},
        {"-- of the code. Then, code.", "-- of the code. Then, code."},
        {"AS $$ '$.*' $i $idle $$; $", "AS $$ '$.*' $i $idle $$; $"},
    };
    struct statement statement = {0};
    statement_bind(&statement, "", "id", SQL_TEXT, bytes_of("$ids"));
    statement_bind(&statement, "", "ids", SQL_TEXT, bytes_of("code.f"));
    statement_bind(&statement, "n_", "ids", SQL_TEXT, (struct bytes){0});
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        statement.sql = cases[i][0];
        assert_string_equal(statement_text(test_scope(), &statement, "ours"), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_and_the_code_schema_are_filled_in)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
