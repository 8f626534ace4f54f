#include "compat/compat.h"

#include "base/digest.h"
#include "compat/fingerprint.h"
#include "config/formats/proto/proto.h"

const char *compat_path(const char *path)
{
    return test_source(scope_format(test_scope(), "tests/vectors/compat/%s", path));
}

json_t *compat_vectors(const char *name)
{
    return test_json_lines(compat_path(scope_format(test_scope(), "%s.jsonl", name)));
}

json_t *compat_try(const char *scheme, const char *request, struct error *err)
{
    json_t *reply;
    return fingerprint_compute(test_scope(), scheme, bytes_of(request), &reply, err) ? reply : NULL;
}

json_t *compat_reply(const char *scheme, const char *request)
{
    struct error err;
    json_t *reply = compat_try(scheme, test_quoted("%s", request), &err);
    assert_ok(reply, err);
    return reply;
}

const char *compat_refusal(const char *scheme, const char *request)
{
    struct error err;
    if (compat_try(scheme, test_quoted("%s", request), &err))
        fail_msg("%s takes %s", scheme, request);
    return scope_text(test_scope(), bytes_of(err.message));
}

const char *compat_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

struct bytes compat_unhex(const char *hex)
{
    struct buffer bytes = {.scope = test_scope()};
    for (; *hex; hex += 2)
        buffer_add_char(&bytes, (char)(hex_value(hex[0]) * 16 + hex_value(hex[1])));
    return buffer_bytes(&bytes);
}

json_t *compat_binary(struct bytes wire)
{
    return scope_json(test_scope(), proto_binary_string(wire));
}

const char *compat_compile(const char *directory, const char *name)
{
    const char *set = scope_format(test_scope(), "%s/set.pb", test_directory());
    const char *const *words =
        WORDS("protoc", "-I", directory, "--include_imports", "-o", set, name);
    assert_exit(test_wait(test_spawn(words, NULL)), 0);
    return set;
}

const struct experiment *compat_identify(const struct catalog *catalog, const json_t *request,
                                         struct error *err)
{
    struct experiment *experiment = SCOPE_NEW(test_scope(), struct experiment);
    json_t *copy = scope_json(test_scope(), json_deep_copy(request));
    return experiment_identify(test_scope(), catalog, copy, REPORT_NOTHING, experiment, err)
               ? experiment
               : NULL;
}

static const struct node *node_of(const struct catalog *catalog, const json_t *request,
                                  enum stage stage)
{
    struct error err;
    const struct experiment *experiment = compat_identify(catalog, request, &err);
    assert_ok(experiment, err);
    return experiment->nodes[stage];
}

const char *compat_id(const struct catalog *catalog, const json_t *request, enum stage stage)
{
    return scope_text(test_scope(), bytes_of(id_hex(&node_of(catalog, request, stage)->id).text));
}

const json_t *compat_config(const struct catalog *catalog, const json_t *request, enum stage stage)
{
    return node_of(catalog, request, stage)->config;
}

const char *compat_fault(const struct catalog *catalog, const json_t *request)
{
    struct error err;
    if (compat_identify(catalog, request, &err))
        fail_msg("accepted: %s", test_text(request));
    return scope_text(test_scope(), bytes_of(err.message));
}

int main(void)
{
    return proto_tests() + clgen_tests() + lingvo_tests() + scheme_tests() + command_tests() +
               schema_tests() + profile_tests() !=
           0;
}
