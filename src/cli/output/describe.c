#include "cli/output/describe.h"

#include "base/number.h"
#include "config/canonical.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/budget.h"

enum {
    LABEL_FIELDS = 3,
    LABEL_VALUE_SIZE = 40,
    LABEL_PEERS = 20, /* enough to find what varies, and keeps long lists linear */
};

static void separate(struct buffer *list, const char *separator)
{
    if (list->size)
        buffer_add(list, separator);
}

static const char *text_or_null(struct buffer *text)
{
    return text->size ? buffer_text(text) : NULL;
}

const char *describe_json(struct scope *scope, const json_t *value)
{
    return value ? canonical_bytes(scope, value).data : NULL;
}

const char *describe_value(struct scope *scope, const json_t *value)
{
    const struct bytes text = tree_bytes(value);
    if (text.size && strlen(text.data) == text.size)
        return text.data;
    return json_is_null(value) ? NULL : describe_json(scope, value);
}

const char *describe_gist(struct scope *scope, const json_t *value)
{
    const char *text = describe_value(scope, value), *last = text ? strrchr(text, '\n') : NULL;
    return last ? scope_format(scope, "%.*s: %s", (int)strcspn(text, "\n"), text, last + 1) : text;
}

const char *describe_id(struct scope *scope, const json_t *value)
{
    struct id id;
    if (json_is_string(value) && id_parse(tree_bytes(value), &id))
        return scope_format(scope, "%s", id_short(&id).text);
    return describe_value(scope, value);
}

const char *describe_time(struct scope *scope, const json_t *value)
{
    const char *time = json_string_value(value);
    return time ? scope_format(scope, "%.*sZ", (int)strcspn(time, ".Z"), time) : NULL;
}

const char *describe_size(struct scope *scope, const json_t *value)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    double size = json_number_value(value);
    size_t unit = 0;
    for (; size >= 999.95 && unit + 1 < ARRAY_LEN(units); unit++)
        size /= 1000;
    return json_is_number(value) ? scope_format(scope, "%.*f %s", unit > 0, size, units[unit])
                                 : NULL;
}

const char *describe_amounts(struct scope *scope, const json_t *value)
{
    struct buffer text = {.scope = scope};
    const char *plural;
    const json_t *member;
    json_object_foreach ((json_t *)value, plural, member) {
        const double amount = json_number_value(member);
        if (amount == 0)
            continue;
        separate(&text, ", ");
        buffer_format(&text, "%s %.*s", number_format(amount).text,
                      (int)strlen(plural) - (amount == 1), plural);
    }
    return text_or_null(&text);
}

const char *describe_words(struct scope *scope, const json_t *value)
{
    struct buffer text = {.scope = scope};
    for (size_t i = 0; i < json_array_size(value); i++) {
        separate(&text, ", ");
        buffer_add_bytes(&text, tree_bytes(json_array_get(value, i)));
    }
    return text_or_null(&text);
}

const char *describe_named(struct scope *scope, const char *id, const json_t *names)
{
    const char *words = describe_words(scope, names);
    return id && words ? scope_format(scope, "%s (%s)", id, words) : id;
}

const char *describe_pairs(struct scope *scope, const json_t *value)
{
    struct buffer text = {.scope = scope};
    const char *name;
    const json_t *member;
    json_object_foreach ((json_t *)value, name, member) {
        if (json_is_null(member))
            continue;
        separate(&text, " ");
        buffer_format(&text, "%s=%s", name, describe_id(scope, member));
    }
    return text_or_null(&text);
}

const char *describe_position(struct scope *scope, const json_t *value)
{
    struct buffer text = {.scope = scope};
    for (enum unit unit = 0; unit < UNIT_NONE; unit++) {
        const char *name = unit_position_name(unit);
        const char *amount = describe_value(scope, json_object_get(value, name));
        if (amount) {
            separate(&text, ", ");
            buffer_format(&text, "%s %s", name, amount);
        }
    }
    return text_or_null(&text);
}

const char *describe_uri(struct scope *scope, const json_t *value)
{
    return describe_value(scope, json_object_get(value, "uri"));
}

const char *describe_marks(struct scope *scope, const json_t *value)
{
    static const char *const marks[] = {"final",   "intermediate", "best",    "pinned",
                                        "pending", "missing",      "invalid", "withheld"};
    struct buffer text = {.scope = scope};
    if (!member_bool(value, "resumable", true))
        buffer_add(&text, "weights-only");
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (member_bool(value, marks[i], false)) {
            separate(&text, ", ");
            buffer_add(&text, marks[i]);
        }
    return text_or_null(&text);
}

static const char *describe_side(struct scope *scope, const json_t *change, const char *side)
{
    const char *value = describe_json(scope, json_object_get(change, side));
    const char *usual =
        describe_json(scope, json_object_get(change, scope_format(scope, "%s_default", side)));
    return !value && usual ? scope_format(scope, "%s (default)", usual) : value;
}

const char *describe_change(struct scope *scope, const json_t *value)
{
    const char *from = describe_side(scope, value, "from");
    const char *to = describe_side(scope, value, "to");
    if (!from && !to)
        return NULL;
    return scope_format(scope, "%s -> %s", from ? from : "(absent)", to ? to : "(absent)");
}

static void add_leaves(json_t *leaves, const json_t *object, const struct place *place)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        SCOPE(scope);
        if (json_object_size(value))
            add_leaves(leaves, value, PLACE_KEY(place, key));
        else
            json_object_set(leaves, place_pointer(&scope, PLACE_KEY(place, key)), value);
    }
}

json_t *describe_leaves(struct scope *scope, const json_t *config)
{
    json_t *leaves = scope_json(scope, json_object());
    add_leaves(leaves, config, NULL);
    return leaves;
}

static void add_shortened(struct buffer *text, const char *value)
{
    size_t size = strnlen(value, LABEL_VALUE_SIZE);
    while ((value[size] & 0xC0) == 0x80)
        size--;
    buffer_format(text, "%.*s%s", (int)size, value, value[size] ? "..." : "");
}

static void add_path(struct buffer *text, const struct place *place)
{
    if (place->parent)
        add_path(text, place->parent);
    buffer_format(text, "%s%s", place->parent ? "." : "", place->key);
}

struct label {
    struct buffer text;
    size_t fields;
};

/* Adds the fields of `value` that one of the `count` others lacks or differs in; all, if none. */
static void add_fields(struct label *label, const json_t *value, const json_t *const *others,
                       size_t count, const struct place *place)
{
    bool varies = count == 0;
    for (size_t i = 0; i < count && !varies; i++)
        varies = !tree_equal(value, others[i]);
    if (!varies || label->fields > LABEL_FIELDS)
        return;

    const char *key;
    const json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        const json_t *members[LABEL_PEERS];
        for (size_t i = 0; i < count; i++)
            members[i] = json_object_get(others[i], key);
        add_fields(label, member, members, count, PLACE_KEY(place, key));
    }
    if (json_object_size(value) || !place)
        return;

    separate(&label->text, " ");
    if (++label->fields > LABEL_FIELDS) {
        buffer_add(&label->text, "...");
        return;
    }
    add_path(&label->text, place);
    buffer_add_char(&label->text, '=');
    add_shortened(&label->text, describe_json(label->text.scope, value));
}

const char *describe_node(struct scope *scope, const json_t *node, const json_t *peers)
{
    const json_t *config = json_object_get(node, "config");
    const json_t *kind = json_object_get(node, "kind");
    if (bytes_are(tree_bytes(kind), "corpus"))
        return describe_value(scope, json_object_get(config, "content_id"));
    if (bytes_are(tree_bytes(kind), "checkpoint"))
        return describe_position(scope, config);
    if (bytes_are(tree_bytes(kind), "run"))
        return json_object_size(config) ? describe_amounts(scope, config) : "no budget";

    const json_t *others[LABEL_PEERS];
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(peers) && i < LABEL_PEERS; i++)
        if (json_equal(kind, json_object_get(json_array_get(peers, i), "kind")))
            others[count++] = json_object_get(json_array_get(peers, i), "config");

    struct label label = {.text.scope = scope};
    add_fields(&label, config, others, count, NULL);
    if (!label.fields)
        add_fields(&label, config, others, 0, NULL);
    return text_or_null(&label.text);
}

const char *describe_some(struct scope *scope, const json_t *value)
{
    return json_number_value(value) > 0 ? describe_value(scope, value) : NULL;
}
