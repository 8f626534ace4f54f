/* The schema rule, with a team's own .proto. */
#include "compat/compat.h"

#include "identity/profile/revision.h"
#include "reuse/schedule.h"

#include <stdio.h>

#define MODEL_FIELDS                                                                               \
    "int32 num_epochs = 1; float rate = 2; Kind lr_scheduler = 3; optional int64 seed = 4;"        \
    "string api_key = 5; oneof output { string folder = 6; int32 bucket = 7; }"                    \
    "repeated Layer layers = 8; string data_url = 9; google.protobuf.Any extra = 20;"

#define KINDS                                                                                      \
    "'corpus': {'schema': 'Data'}, 'model': {'schema': 'Model', 'clear': ['/output', "             \
    "'/layers/*/note']}"

static const char *descriptors_with(const char *fields, const char *values)
{
    const char *source = scope_format(
        test_scope(),
        "syntax = 'proto3'; import 'google/protobuf/any.proto';"
        "enum Kind { %s } message Model { %s }"
        "message Layer { int32 width = 1; oneof note { string text = 2; bool flag = 3; } }"
        "message Data { string tokenizer = 1; int32 min_length = 2;"
        "  oneof split { int32 fold = 3; string name = 4; } }",
        values, fields);
    const char *path = test_write("team.proto", source);
    const char *directory =
        scope_text(test_scope(), (struct bytes){path, (size_t)(basename(path) - path)});
    return json_string_value(compat_binary(test_file(compat_compile(directory, "team.proto"))));
}

static const char *descriptors;
static const struct catalog *catalog;

/* NULL after an error. */
static const struct catalog *catalog_of(const char *set, const char *kinds, struct error *err)
{
    const struct catalog *opened;
    const json_t *documents =
        QUOTED("{'team': {'descriptors': '%s', 'kinds': {%s}}, 'heir': {'extends': 'team', "
               "'kinds': {'model': {'clear': ['/rate']}}}}",
               set, kinds);
    return catalog_open(test_scope(), documents, &opened, err) ? opened : NULL;
}

static int open_catalog(void **state)
{
    (void)state;
    struct error err;
    descriptors = descriptors_with(MODEL_FIELDS, "COSINE = 0; CONSTANT = 1;");
    assert_ok(catalog = catalog_of(descriptors, KINDS, &err), err);
    return 0;
}

static json_t *request_for(const char *model)
{
    return QUOTED("{'profile': 'team', 'corpus': {'content_id': 'a'}, 'model': %s}", model);
}

static void every_form_gives_one_id(void **state)
{
    (void)state;
    const json_t *plain =
        request_for("{'num_epochs': 2, 'rate': 0.1, 'lr_scheduler': 'CONSTANT', 'seed': 0}");
    assert_json(compat_config(catalog, plain, STAGE_MODEL),
                "{\"rate\": 0.1, \"lr_scheduler\": \"CONSTANT\", \"seed\": 0}");
    for (const char *const *form = WORDS(
             "{'numEpochs': '2', 'rate': 0.100000001, 'lrScheduler': 1, 'seed': '0', 'layers': []}",
             "'seed: 0 rate: 1e-1f num_epochs: 2 lr_scheduler: CONSTANT'",
             "'base64:CAIVzczMPRgBIAA='",
             "{'@message': 'seed: 0 rate: 5 num_epochs: 2', 'rate': 0.1, 'lr_scheduler': 1}");
         *form; form++)
        assert_string_equal(compat_id(catalog, request_for(*form), STAGE_RUN),
                            compat_id(catalog, plain, STAGE_RUN));
}

static void the_other_rules_follow(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"'api_key: \\'k\\' data_url: \\'https://u:p@host/\\''", "{'data_url':'https://host/'}"},
        {"{'folder': 'out'}", "{}"},
        {"{'bucket': 0}", "{}"},
        {"{'layers': [{'flag': true, 'width': 2}, {'text': 'a'}]}", "{'layers':[{'width':2},{}]}"},
        {"{'@message': 'rate: 1', 'command': ['train']}", "{'command':['train'],'rate':1}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_json(compat_config(catalog, request_for(rows[i][0]), STAGE_MODEL),
                    test_quoted("%s", rows[i][1]));

    json_t *inherited = request_for("'rate: 1 bucket: 2 seed: 3'");
    json_object_set_new(inherited, "profile", json_string("heir"));
    assert_json(compat_config(catalog, inherited, STAGE_MODEL), "{\"seed\": 3}");
}

static void a_corpus_keeps_its_content_id_beside_the_message(void **state)
{
    (void)state;
    const json_t *request = QUOTED("{'profile': 'team', 'corpus': {'content_id': 'a', '@message': "
                                   "'min_length: 3 tokenizer: \\'b\\''}}");
    assert_json(compat_config(catalog, request, STAGE_CORPUS), "{\"content_id\": \"a\"}");
    assert_json(compat_config(catalog, request, STAGE_PREPROCESSED), "{\"min_length\": 3}");
    assert_json(compat_config(catalog, request, STAGE_ENCODED), "{\"tokenizer\": \"b\"}");
}

static void faults_are_named(void **state)
{
    (void)state;
    assert_contains(compat_fault(catalog, request_for("'rate: 1\\n  depth: 2'")),
                    "line 2, column 3: /model/depth: Model has no such field");
    assert_contains(compat_fault(catalog, request_for("{'folder': 'a', 'bucket': 1}")),
                    "oneof output");
    assert_contains(compat_fault(catalog, request_for("{'@message': 'rate: 1', 'depth': 1}")),
                    "/model/depth");
    assert_contains(
        compat_fault(catalog, QUOTED("{'corpus': {'content_id': 'a'}, 'model': 'a: 1'}")),
        "'default' has none for a model");
}

/* The share of a run that serves other budgets. */
static double keep_of(const struct catalog *profiles, const char *model)
{
    struct schedule schedules[UNIT_NONE];
    schedule_judge(test_scope(), catalog_find(profiles, "team"),
                   compat_config(profiles, request_for(model), STAGE_MODEL), schedules);
    return schedules[UNIT_EPOCHS].by_rules.keep;
}

/* The config shows no schedule, since the cosine one is the enum's zero. */
static void a_schedule_that_is_left_out_is_still_judged(void **state)
{
    (void)state;
    assert_true(keep_of(catalog, "'num_epochs: 2'") == 0);
    assert_true(keep_of(catalog, "'num_epochs: 2 lr_scheduler: CONSTANT'") == 1);

    struct error err;
    const char *set = descriptors_with("int32 num_epochs = 1; optional Kind lr_scheduler = 2;",
                                       "COSINE = 0; CONSTANT = 1;");
    const struct catalog *optional = catalog_of(set, "'model': {'schema': 'Model'}", &err);
    assert_ok(optional, err);
    assert_true(keep_of(optional, "'num_epochs: 2'") == 0);
    assert_true(keep_of(optional, "'num_epochs: 2 lr_scheduler: CONSTANT'") == 1);

#define AROUND(inner) "'num_epochs: 2 lr_scheduler: CONSTANT extra { [x/Model] {" inner "} }'"
    assert_true(keep_of(catalog, AROUND("")) == 0);
    assert_true(keep_of(catalog, AROUND("lr_scheduler: CONSTANT")) == 1);
}

static void unsound_profiles_are_refused(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"'model': {'schema': 'Modle'}",
         "/kinds/model/schema: must be one of the descriptors' messages: Model, Layer"},
        {"'model': {'schema': {'format': 'gin'}}", "the only format"},
        {"'*': {'schema': 'Model'}", "/kinds/*/schema"},
        {"'model': {'schema': 'Model', 'clear': ['/**/note']}", "note is a oneof"},
        {"'model': {'schema': 'Model', 'defaults': {'/rate': 0.1}}", "would then share an ID"},
        {"'model': {'schema': 'Model', 'defaults': {'/layers/*/width': 8}}", "leaves width out"},
        {"'model': {'schema': 'Model', 'defaults': {'/**/width': 8}}", "leaves width out"},
        {"'model': {'schema': 'Model', 'defaults': {'/extra/width': 8}}", "leaves width out"},
        {"'model': {'schema': 'Model', 'defaults': {'/layers': [{}]}}", "leaves layers out"},
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_null(catalog_of(descriptors, rows[i][0], &err));
        assert_contains(err.message, rows[i][1]);
    }
    assert_null(catalog_of("team.pb", KINDS, &err));
    assert_contains(err.message, "/descriptors: must be 'base64:'");
    assert_ok(
        catalog_of(descriptors, "'model': {'schema': 'Model', 'defaults': {'/seed': 1}}", &err),
        err);
}

/* Why the revision is refused, or "". */
static const char *conflict_of(const char *set, const char *kinds)
{
    struct error err;
    const struct catalog *revised = catalog_of(set, kinds, &err);
    assert_ok(revised, err);
    if (!revision_check(catalog_find(catalog, "team"), catalog_find(revised, "team"), &err))
        return scope_text(test_scope(), bytes_of(err.message));
    const json_t *request = request_for("{'rate': 0.5, 'layers': [{'width': 1}]}");
    assert_string_equal(compat_id(revised, request, STAGE_MODEL),
                        compat_id(catalog, request, STAGE_MODEL));
    return "";
}

static void a_revision_may_only_add(void **state)
{
    (void)state;
    const char *values = "COSINE = 0; CONSTANT = 1;";
    assert_string_equal(conflict_of(descriptors_with(MODEL_FIELDS "bool fused = 10;",
                                                     "COSINE = 0; CONSTANT = 1; STEP = 2;"),
                                    KINDS),
                        "");
    assert_contains(
        conflict_of(descriptors_with("int32 num_epochs = 1; double rate = 2;", values), KINDS),
        "the field Model.rate was changed or dropped");
    assert_contains(conflict_of(descriptors_with("optional int32 num_epochs = 1;", values), KINDS),
                    "Model.num_epochs");
    assert_contains(conflict_of(descriptors_with(MODEL_FIELDS, "CONSTANT = 0; COSINE = 1;"), KINDS),
                    "Model.lr_scheduler");
    assert_contains(
        conflict_of(descriptors, "'corpus': {'schema': 'Layer'}, 'model': {'schema': 'Model'}"),
        "/kinds/corpus/schema: this names other messages");
    assert_contains(
        conflict_of(descriptors, "'corpus': {'clear': ['/a']}, 'model': {'schema': 'Model'}"),
        "added, dropped or replaced");
}

static void a_profile_file_may_name_its_descriptors(void **state)
{
    (void)state;
    const char *set = compat_compile(test_source("tests/compat"), "two.proto");
    const char *profile =
        test_write("two.yaml", "descriptors: two.pb\nkinds: {model: {schema: test.Two}}");
    assert_int_equal(
        rename(set, test_quoted("%.*stwo.pb", (int)(basename(profile) - profile), profile)), 0);
    const char *first = NULL;
    for (const char *const *path =
             WORDS(test_write("a.json", "{\"count\": \"1\"}"), test_write("a.pbtxt", "count: 1"),
                   test_write("a.pb", "\x08\x01"));
         *path; path++) {
        const struct test_process *process =
            test_cli(NULL, WORDS("id", "--profile", profile, "--content-id", "a", *path));
        assert_exit(process, 0);
        first = first ? first : process->out;
        assert_string_equal(process->out, first);
    }
    const struct test_process *refused =
        test_cli(NULL, WORDS("id", "--profile", profile, "--content-id", "a",
                             test_write("b.pbtxt", "\ncount: x")));
    assert_exit(refused, 2);
    assert_contains(refused->err,
                    "b.pbtxt: line 2, column 8: /model/count: must be a whole number");
}

int schema_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_one_id),
        cmocka_unit_test(the_other_rules_follow),
        cmocka_unit_test(a_corpus_keeps_its_content_id_beside_the_message),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(a_schedule_that_is_left_out_is_still_judged),
        cmocka_unit_test(unsound_profiles_are_refused),
        cmocka_unit_test(a_revision_may_only_add),
        cmocka_unit_test(a_profile_file_may_name_its_descriptors),
    };
    return cmocka_run_group_tests(tests, open_catalog, NULL);
}
