#include "unit/identity.h"

#include "config/formats/document.h"

#include <stdio.h>

json_t *quoted(const char *format, ...)
{
    char text[8192];
    va_list args;
    va_start(args, format);
    const int size = vsnprintf(text, sizeof text, format, args);
    va_end(args);
    assert_in_range(size, 1, sizeof text - 1);
    for (char *c = text; (c = strchr(c, '\''));)
        *c = '"';
    return test_json("%s", text);
}

const struct catalog *catalog_with(const json_t *documents)
{
    static const struct catalog *built_in;
    const struct catalog *catalog = documents ? NULL : built_in;
    struct error err;
    if (!catalog)
        assert_ok(catalog_open(test_scope(), documents, &catalog, &err), err);
    if (!documents)
        built_in = catalog;
    return catalog;
}

const struct catalog *catalog_with_team(const char *model_rules)
{
    return catalog_with(quoted("{'team': {'kinds': {'model': %s}}}", model_rules));
}

struct experiment identify(const struct catalog *catalog, const json_t *request)
{
    struct experiment experiment;
    struct error err;
    json_t *copy = scope_json(test_scope(), json_deep_copy(request));
    assert_ok(experiment_identify(test_scope(), catalog, copy, REPORT_STEPS, &experiment, &err),
              err);
    return experiment;
}

struct error refusal(const struct catalog *catalog, const json_t *request)
{
    struct experiment experiment;
    struct error err = {0};
    json_t *copy = scope_json(test_scope(), json_deep_copy(request));
    if (experiment_identify(test_scope(), catalog, copy, REPORT_NOTHING, &experiment, &err))
        fail_msg("accepted %s", test_text(request));
    return err;
}

json_t *request_for(const char *profile, const json_t *model)
{
    return scope_json(test_scope(), json_pack("{s:s, s:{s:s}, s:O}", "profile", profile, "corpus",
                                              "content_id", "c", "model", model));
}

const struct node *model_of(const struct catalog *catalog, const char *profile, const json_t *model)
{
    return identify(catalog, request_for(profile, model)).nodes[STAGE_MODEL];
}

json_t *load(const char *path)
{
    json_t *value;
    struct error err;
    assert_ok(document_load(test_scope(), path, &value, &err), err);
    return value;
}

const char *example_profile(const char *path)
{
    const char *file = basename(path);
    return scope_text(test_scope(), (struct bytes){file, strcspn(file, ".")});
}

int main(void)
{
    const int failed = run_id_tests() + run_profile_tests() + run_schedule_tests() +
                       run_basis_tests() + run_distinct_tests() + run_framework_tests() +
                       run_revision_tests() + run_command_tests() + run_ignore_tests() +
                       run_secret_tests();
    return failed > 0;
}
