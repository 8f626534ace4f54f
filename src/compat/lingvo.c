/* Lingvo's params.txt, from its Hyperparam message. */
#include "compat/order.h"
#include "compat/python.h"
#include "compat/schemes.h"
#include "config/canonical.h"
#include "config/formats/proto/built_in.h"
#include "config/formats/proto/proto.h"
#include "config/formats/proto/scalar.h"
#include "config/members.h"
#include "config/tree.h"

/* Each line repeats the keys above it, so a small message could expand to a huge text. */
#define MOST_TEXT (4 * TREE_MAX_TEXT)

enum container {
    IN_LINE,
    IN_SEQUENCE,
    IN_DICT,
};

struct flattening {
    struct buffer key;
    json_t *lines; /* each key, and its value as text */
    size_t size;
    bool is_exact;
};

static json_t *items_of(const json_t *value, const char *kind)
{
    return json_object_get(json_object_get(value, kind), "items");
}

static struct bytes text_of(const json_t *object, const char *name)
{
    const json_t *text = json_object_get(object, name);
    return text ? tree_bytes(text) : bytes_of("");
}

static const struct bytes *sorted_keys(struct scope *scope, json_t *object)
{
    struct bytes *keys = SCOPE_ARRAY(scope, struct bytes, json_object_size(object));
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        keys[count++] = (struct bytes){json_object_iter_key(at), json_object_iter_key_len(at)};
    order_sort(keys, count);
    return keys;
}

/* Lingvo's own quoting, which leaves a newline as it is. */
static void add_quoted(struct buffer *out, struct bytes text)
{
    long balance = 0;
    for (size_t i = 0; i < text.size; i++)
        balance += (text.data[i] == '\'') - (text.data[i] == '"');
    const char quote = balance > 0 ? '"' : '\'';

    buffer_add_char(out, quote);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == quote || text.data[i] == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, text.data[i]);
    }
    buffer_add_char(out, quote);
}

static void add_string(struct buffer *out, struct bytes text, enum container container)
{
    (container == IN_SEQUENCE ? python_repr_text : add_quoted)(out, text);
}

/* Lingvo prints a word such as NoneType bare on its own line, but quoted inside a container. */
static void add_word(struct buffer *out, const char *prefix, struct bytes word,
                     enum container container)
{
    SCOPE(scratch);
    struct buffer whole = {.scope = &scratch};
    buffer_add(&whole, prefix);
    buffer_add_bytes(&whole, word);
    if (container == IN_LINE)
        buffer_add_bytes(out, buffer_bytes(&whole));
    else
        add_string(out, buffer_bytes(&whole), container);
}

static void add_enum(struct buffer *out, const json_t *value, enum container container)
{
    const struct bytes type = text_of(value, "type");
    const char *slash = memrchr(type.data, '/', type.size);
    const size_t module = slash ? (size_t)(slash + 1 - type.data) : 0;
    buffer_add(out, container == IN_LINE ? "" : "<");
    buffer_append(out, type.data + module, type.size - module);
    buffer_add(out, ".");
    buffer_add_bytes(out, text_of(value, "name"));
    buffer_add(out, container == IN_LINE ? "" : ">");
}

static bool add_value(struct buffer *out, const json_t *value, enum container container);

static bool add_sequence(struct buffer *out, const json_t *items, bool is_tuple)
{
    bool is_exact = true;
    buffer_add(out, is_tuple ? "(" : "[");
    for (size_t i = 0; i < json_array_size(items); i++) {
        buffer_add(out, i ? ", " : "");
        is_exact &= add_value(out, json_array_get(items, i), IN_SEQUENCE);
    }
    buffer_add(out, !is_tuple ? "]" : json_array_size(items) == 1 ? ",)" : ")");
    return is_exact;
}

static bool add_dict(struct buffer *out, json_t *items)
{
    SCOPE(scratch);
    const struct bytes *keys = sorted_keys(&scratch, items);
    bool is_exact = true;
    buffer_add(out, "{");
    for (size_t i = 0; i < json_object_size(items); i++) {
        buffer_add(out, i ? ", " : "");
        python_repr_text(out, keys[i]);
        buffer_add(out, ": ");
        is_exact &= add_value(out, json_object_get(items, keys[i].data), IN_DICT);
    }
    buffer_add(out, "}");
    return is_exact;
}

/* Returns whether the text is certain to be exactly what Lingvo would print. */
static bool add_value(struct buffer *out, const json_t *value, enum container container)
{
    void *member = json_object_iter((json_t *)value);
    const struct bytes kind = bytes_of(member ? json_object_iter_key(member) : "");
    const json_t *content = json_object_iter_value(member);
    double real;

    if (!member) {
        add_word(out, "", bytes_of("NoneType"), container);
    } else if (bytes_are(kind, "type_val") || bytes_are(kind, "dtype_val")) {
        add_word(out, bytes_are(kind, "type_val") ? "type/" : "", tree_bytes(content), container);
    } else if (bytes_are(kind, "string_val")) {
        add_string(out, tree_bytes(content), container);
    } else if (bytes_are(kind, "bool_val")) {
        buffer_add(out, json_is_true(content) ? "True" : "False");
    } else if (bytes_are(kind, "int_val")) {
        if (json_is_string(content))
            buffer_add_bytes(out, tree_bytes(content));
        else
            canonical_append(out, content);
    } else if (bytes_are(kind, "float_val") && real_of_tree(content, &real)) {
        python_repr_float(out, real);
    } else if (bytes_are(kind, "list_val") || bytes_are(kind, "tuple_val")) {
        return add_sequence(out, items_of(value, kind.data), bytes_are(kind, "tuple_val"));
    } else if (bytes_are(kind, "dict_val") || bytes_are(kind, "param_val")) {
        return add_dict(out, items_of(value, kind.data));
    } else if (bytes_are(kind, "enum_val")) {
        add_enum(out, content, container);
        return container == IN_LINE;
    } else {
        /* The message lacks what Lingvo would print, so show all that it has. */
        buffer_format(out, "<%s ", kind.data);
        canonical_append(out, content);
        buffer_add(out, ">");
        return false;
    }
    return true;
}

static bool is_params(const json_t *value)
{
    return json_object_get(value, "param_val") != NULL;
}

static bool is_named_params(const json_t *value)
{
    const json_t *pair = items_of(value, "tuple_val");
    return json_array_size(pair) == 2 && json_object_get(json_array_get(pair, 0), "string_val") &&
           is_params(json_array_get(pair, 1));
}

/* Whether it holds for each element or member. */
static bool holds_for_all(json_t *items, bool (*test)(const json_t *))
{
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach (items, index, item)
        if (!test(item))
            return false;
    json_object_foreach (items, key, item)
        if (!test(item))
            return false;
    return true;
}

static void flatten(struct flattening *flat, const json_t *value);

static void flatten_below(struct flattening *flat, const char *open, struct bytes name,
                          const char *close, const json_t *value)
{
    const size_t size = flat->key.size;
    buffer_add(&flat->key, open);
    buffer_add_bytes(&flat->key, name);
    buffer_add(&flat->key, close);
    if (flat->size <= MOST_TEXT)
        flatten(flat, value);
    flat->key.size = size;
}

static void flatten_members(struct flattening *flat, json_t *items, const char *open,
                            const char *close)
{
    const char *name;
    json_t *value;
    json_object_foreach (items, name, value)
        flatten_below(flat, open, bytes_of(name), close, value);
}

static void flatten(struct flattening *flat, const json_t *value)
{
    SCOPE(scratch);
    const json_t *list = json_object_get(value, "list_val");
    const json_t *sequence = list ? list : json_object_get(value, "tuple_val");
    json_t *elements = json_object_get(sequence, "items");
    json_t *dict = items_of(value, "dict_val");
    size_t index;
    json_t *element;

    if (is_params(value)) {
        flatten_members(flat, items_of(value, "param_val"), ".", "");
    } else if (sequence && holds_for_all(elements, is_params)) {
        json_array_foreach (elements, index, element)
            flatten_below(flat, "[", bytes_of(scope_format(&scratch, "%zu", index)), "]", element);
    } else if (sequence && holds_for_all(elements, is_named_params)) {
        json_array_foreach (elements, index, element) {
            const json_t *pair = items_of(element, "tuple_val");
            flatten_below(flat, "[", text_of(json_array_get(pair, 0), "string_val"), "]",
                          json_array_get(pair, 1));
        }
    } else if (dict && holds_for_all(dict, is_params)) {
        flatten_members(flat, dict, "['", "']");
    } else {
        struct buffer text = {.scope = &scratch};
        flat->is_exact &= add_value(&text, value, IN_LINE);
        flat->size += flat->key.size + text.size;
        json_object_setn_new_nocheck(flat->lines, buffer_bytes(&flat->key).data, flat->key.size,
                                     json_stringn_nocheck(buffer_bytes(&text).data, text.size));
    }
}

bool lingvo_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err)
{
    static const struct member members[] = {
        {"hyperparam", MEMBER_OBJECT | MEMBER_STRING | MEMBER_REQUIRED}, {0}};
    const struct place *place = PLACE_KEY(NULL, "hyperparam");
    const json_t *given = member_get(request, "hyperparam");
    json_t *root;
    if (!members_check(request, members, NULL, err) ||
        !(json_is_object(given) ? proto_read_json_unrounded : proto_read)(
            scope, proto_built_in("tensorflow.lingvo.Hyperparam"), given, place, &root, err))
        return false;

    struct flattening flat = {{.scope = scope}, scope_json(scope, json_object()), 0, true};
    flatten_members(&flat, json_object_get(root, "items"), "", "");
    if (flat.size > MOST_TEXT)
        return error_set(err, ERROR_TOO_LARGE, "the text would exceed %zu MiB", MOST_TEXT / MIB);

    const struct bytes *keys = sorted_keys(scope, flat.lines);
    struct buffer text = {.scope = scope};
    for (size_t i = 0; i < json_object_size(flat.lines); i++) {
        buffer_add_bytes(&text, keys[i]);
        buffer_add(&text, " : ");
        buffer_add_bytes(&text,
                         tree_bytes(json_object_getn(flat.lines, keys[i].data, keys[i].size)));
        buffer_add(&text, "\n");
    }
    json_object_set_new(reply, "text", json_stringn(buffer_bytes(&text).data, text.size));
    json_object_set_new(reply, "exact", json_boolean(flat.is_exact));
    return true;
}
