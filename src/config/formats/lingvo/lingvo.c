#include "config/formats/lingvo/lingvo.h"

#include "config/formats/lingvo/params_text.h"
#include "config/formats/proto/built_in.h"
#include "config/formats/proto/proto.h"
#include "config/tree.h"

static json_t *convert(const json_t *value, const struct place *place, struct error *err);

static json_t *convert_elements(const json_t *list, const struct place *place, struct error *err)
{
    SCOPE(scratch);
    json_t *array = scope_json(&scratch, json_array());
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(list, "items"), index, item)
        if (json_array_append_new(array, convert(item, PLACE_INDEX(place, index), err)) != 0)
            return NULL;
    return json_incref(array);
}

static json_t *convert_members(const json_t *hyperparam, bool is_params, const struct place *place,
                               struct error *err)
{
    SCOPE(scratch);
    json_t *object = scope_json(&scratch, json_object());
    const char *name;
    json_t *item;
    json_object_foreach (json_object_get(hyperparam, "items"), name, item) {
        const struct place *at = PLACE_KEY(place, name);
        if (is_params && !params_is_name(bytes_of(name))) {
            error_at(err, at, "a parameter's name has only lower-case letters, digits and _");
            return NULL;
        }
        if (json_object_set_new(object, name, convert(item, at, err)) != 0)
            return NULL;
    }
    return json_incref(object);
}

/* From a HyperparamValue. Gives a new reference, or NULL after an error. */
static json_t *convert(const json_t *value, const struct place *place, struct error *err)
{
    void *member = json_object_iter((json_t *)value);
    if (!member)
        return json_null();
    const struct bytes kind = bytes_of(json_object_iter_key(member));
    const char *tag =
        proto_field_named(proto_built_in("tensorflow.lingvo.HyperparamValue"), kind)->json_name;
    json_t *content = json_object_iter_value(member);

    if (bytes_are(kind, "param_val"))
        return convert_members(content, true, place, err);
    if (bytes_are(kind, "list_val"))
        return convert_elements(content, place, err);
    if (bytes_are(kind, "string_val") || bytes_are(kind, "bool_val") ||
        bytes_are(kind, "int_val") || bytes_are(kind, "float_val"))
        return json_incref(content);
    if (bytes_are(kind, "dict_val"))
        return json_pack("{so}", tag, convert_members(content, false, place, err));
    if (bytes_are(kind, "tuple_val"))
        return json_pack("{so}", tag, convert_elements(content, place, err));
    if (bytes_are(kind, "named_tuple_val"))
        return json_pack("{s{sO*so}}", tag, "type", json_object_get(content, "type"), "items",
                         convert_elements(content, place, err));
    if (bytes_are(kind, "string_repr_val") && strstr(json_string_value(content), "array(") &&
        strstr(json_string_value(content), " ...,")) {
        error_at(err, place, LINGVO_ELIDED);
        return NULL;
    }
    return json_pack("{sO}", tag, content);
}

/* Tells params.txt from protobuf's text format. Only a first name of `items` is ambiguous: in
 * params.txt it is followed by a dot, a bracket, or a space and a colon. */
static bool is_params_text(const json_t *config)
{
    struct bytes text = tree_bytes(config);
    if (!text.data || bytes_skip(&text, PROTO_BINARY_PREFIX))
        return false;
    const struct bytes name = proto_first_name(config);
    if (!bytes_are(name, "items"))
        return true;
    const char *after = name.data + name.size;
    return *after == '.' || *after == '[' || strncmp(after, " :", 2) == 0;
}

/* `model` ends in @FILE:LINE, which changes with the machine and with unrelated edits. */
static void cut_source_line(json_t *tree)
{
    const char *model = json_string_value(json_object_get(tree, "model"));
    const char *at = model ? strchr(model, '@') : NULL;
    const char *colon = at ? strrchr(at, ':') : NULL;
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")])
        json_object_set_new(tree, "model", json_stringn(model, (size_t)(at - model)));
}

static bool read_hyperparam(struct scope *scope, const json_t *config, const struct place *place,
                            json_t **tree, struct error *err)
{
    SCOPE(scratch);
    json_t *hyperparam;
    if (!proto_read(&scratch, proto_built_in("tensorflow.lingvo.Hyperparam"), config, place,
                    &hyperparam, err))
        return false;
    *tree = scope_json(scope, convert_members(hyperparam, true, place, err));
    return *tree != NULL;
}

bool lingvo_read(struct scope *scope, const json_t *config, const struct place *place,
                 json_t **tree, struct error *err)
{
    if (json_is_object(config) && !json_object_get(config, "items")) {
        *tree = scope_json(scope, json_deep_copy(config));
        return true;
    }
    const bool is_text = is_params_text(config);
    if (is_text ? !params_text_read(scope, tree_bytes(config), place, tree, err)
                : !read_hyperparam(scope, config, place, tree, err))
        return false;
    if (json_object_size(*tree) == 0)
        return error_at(err, place, "there are no parameters");
    cut_source_line(*tree);
    json_object_set_new(*tree, "readFrom", json_string(is_text ? "params.txt" : "Hyperparam"));
    return true;
}
