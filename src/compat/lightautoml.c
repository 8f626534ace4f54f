/* The names that LightAutoML gives to its cached embeddings. */
#include "compat/python.h"
#include "compat/schemes.h"
#include "config/canonical.h"
#include "config/members.h"
#include "config/tree.h"

#include <inttypes.h>
#include <murmurhash.h>

enum {
    SEED = 13,
    TEXTS_HASHED = 3,
};

static void add_hash(struct buffer *out, struct bytes text)
{
    uint32_t bits;
    lmmh_x86_32(text.data, (unsigned)text.size, SEED, &bits);
    const int64_t number = (int32_t)bits;
    buffer_format(out, "%s%jd", number > 0 ? "" : "m", imaxabs(number));
}

static struct bytes print_list(struct scope *scope, const json_t *texts)
{
    struct buffer printed = {.scope = scope};
    buffer_add(&printed, "[");
    for (size_t i = 0; i < json_array_size(texts); i++) {
        buffer_add(&printed, i ? ", " : "");
        python_repr_text(&printed, tree_bytes(json_array_get(texts, i)));
    }
    buffer_add(&printed, "]");
    return buffer_bytes(&printed);
}

static bool add_hashes(struct buffer *out, const json_t *texts, const json_t *printed,
                       struct error *err)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (!member_check(json_array_get(texts, i), MEMBER_STRING | MEMBER_REQUIRED,
                          PLACE_INDEX(PLACE_KEY(NULL, "texts"), i), err))
            return false;

    add_hash(out, printed ? tree_bytes(printed) : print_list(out->scope, texts));
    for (size_t i = 0, hashed = 0; i < json_array_size(texts) && hashed < TEXTS_HASHED; i++) {
        const struct bytes text = tree_bytes(json_array_get(texts, i));
        if (text.size) {
            buffer_add_char(out, '_');
            add_hash(out, text);
            hashed++;
        }
    }
    return true;
}

bool lightautoml_answer(struct scope *scope, const json_t *request, json_t *reply,
                        struct error *err)
{
    static const struct member members[] = {
        {"text", MEMBER_STRING}, {"texts", MEMBER_ARRAY}, {"printed", MEMBER_STRING}, {0}};
    if (!members_check(request, members, NULL, err))
        return false;
    const json_t *text = member_get(request, "text");
    const json_t *texts = member_get(request, "texts");
    const json_t *printed = member_get(request, "printed");
    if (!text == !texts || (text && printed))
        return error_set(err, ERROR_INPUT, "give either text, or texts and perhaps printed");

    struct buffer hash = {.scope = scope};
    if (text)
        add_hash(&hash, tree_bytes(text));
    else if (!add_hashes(&hash, texts, printed, err))
        return false;

    const struct id digest = id_of(text ? tree_bytes(text) : canonical_bytes(scope, texts));
    json_object_set_new(reply, "hash", json_string(buffer_text(&hash)));
    json_object_set_new(reply, "content_id",
                        json_sprintf("%ssha256:%s", text ? "" : "texts-", id_hex(&digest).text));
    return true;
}
