#include "compat/compat.h"

#include "base/digest.h"
#include "compat/fingerprint.h"
#include "config/proto/base64.h"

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
    return fingerprint_compute(test_scope(), NULL, scheme, bytes_of(request), &reply, err) ? reply
                                                                                           : NULL;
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
    return test_json("\"base64:%s\"", base64_encode(test_scope(), wire).data);
}

const char *compat_compile(const char *directory, const char *name)
{
    const char *set = scope_format(test_scope(), "%s/set.pb", test_directory());
    const char *const *words =
        WORDS("protoc", "-I", directory, "--include_imports", "-o", set, name);
    assert_exit(test_wait(test_spawn(words, NULL)), 0);
    return set;
}

int main(void)
{
    return proto_tests() + clgen_tests() + lingvo_tests() + scheme_tests() + command_tests() != 0;
}
