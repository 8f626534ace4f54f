/* Results that an ID rule of the first release may have merged wrongly.
 *
 * That release wrote export-1-merged.jsonl. A checkpoint lies under /merged/ there if its config
 * now gets another ID, and otherwise under /sound/. */
#include "api/transfer.h"

#include "config/members.h"

#define FRESH_TIMM                                                                                 \
    "POST /v1/experiments {'profile': 'timm', 'corpus': {'content_id': 'c'}, 'model': {'case': "   \
    "8}}"

static const char *old_export(void)
{
    return test_source("tests/api/export-1-merged.jsonl");
}

TEST(an_old_export_is_withheld_where_its_rules_were_wrong)
{
    begin();
    assert_exit(test_cli(here, WORDS("import", old_export())), 0);
    assert_sound(here);
    size_t index;
    size_t withheld = 0;
    const json_t *line;
    json_array_foreach (test_json_lines(old_export()), index, line) {
        const char *uri = member_text(member_get(line, "result"), "uri");
        if (!uri)
            continue;
        const bool is_merged = strstr(uri, "/merged/") != NULL;
        withheld += is_merged;
        expect(ask(here, "GET /v1/checkpoints/%s", member_text(line, "id")), 200,
               "{'withheld': %s}", is_merged ? "true" : "false");
    }
    assert_int_equal(withheld, 14);
}

TEST(a_withheld_result_is_offered_once_it_is_confirmed)
{
    begin();
    assert_exit(test_cli(here, WORDS("import", old_export())), 0);
    const struct answer *fresh =
        expect(ask(here, FRESH_TIMM), 200, "{'next': {'action': 'start', 'reason': '~--confirm'}}");
    const char *model = id_in(fresh, "model");
    expect(ask(here, "GET /v1/nodes?ids=%s", id_in(fresh, "run")), 200,
           "{'items': [{'state': 'withheld'}]}");
    expect_refusal(ask(here, "PATCH /v1/models/%s/checkpoints {'withheld': true}", model),
                   "/withheld");
    assert_exit(test_cli(here, WORDS("correct", model, "--confirm")), 0);
    expect(ask(here, FRESH_TIMM), 200, "{'next': {'action': 'done'}}");

    /* The confirmation goes with an export, and an older export does not undo it. */
    merge(here, there);
    assert_exit(test_cli(there, WORDS("import", old_export())), 0);
    expect(ask(there, FRESH_TIMM), 200, "{'next': {'action': 'done'}}");
}

TEST(a_new_result_of_such_a_model_is_not_withheld)
{
    begin();
    assert_exit(test_cli(here, WORDS("import", old_export())), 0);
    saved(ask(here, FRESH_TIMM), "'epoch': 1, 'step': 1, 'final': true, 'uri': '/merged/8'");
    merge(here, there);
    expect(ask(there, FRESH_TIMM), 200, "{'next': {'action': 'done'}}");
}

TEST(equating_gives_a_withheld_result_only_to_the_model_that_it_was_made_for)
{
    begin();
    assert_exit(test_cli(here, WORDS("import", old_export())), 0);
    const struct answer *fresh = ask(here, FRESH_TIMM);
    const char *const request = "POST /v1/experiments {'profile': 'timm', 'corpus': {'content_id': "
                                "'c'}, 'model': {'case': 8, %s}}";
    const char *const declare = "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r'}";
    const char *const warm = "'resume': 'other.pth'";

    expect_status(
        ask(here, declare, id_in(fresh, "model"), id_in(ask(here, request, "'note': 1"), "model")),
        201);
    expect(ask(here, request, "'note': 1"), 200, "{'next': {'action': 'start'}}");
    const char *id = text_at(
        ask(here, declare, id_in(fresh, "model"), id_in(ask(here, request, warm), "model")), "/id");
    merge(here, there);
    assert_sound(there);
    expect(ask(there, request, warm), 200,
           "{'next': {'action': 'done', 'equivalences': [{'id': '%s'}]}}", id);
    expect(ask(there, FRESH_TIMM), 200, "{'next': {'action': 'start'}}");

    expect_status(ask(there, "POST /v1/equivalences/%s/undo", id), 200);
    expect(ask(there, request, warm), 200, "{'next': {'action': 'start'}}");
    invalidate(id_in(expect(ask(here, request, warm), 200, "{'next': {'action': 'done'}}"), "run"));
    expect(ask(here, request, warm), 200, "{'next': {'action': 'start'}}");
}
