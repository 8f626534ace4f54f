/* Python writes the entries of a map in a different order from C++, which is what TensorFlow
 * hashes. This rewrites a SavedModel with every map sorted. */
#include "compat/savedmodel.h"

#include "compat/order.h"
#include "config/formats/proto/wire.h"

#include <stdlib.h>

enum {
    DEEPEST = 100,
    MOST_FIELDS = 2000000, /* of the messages that are open at one time */
};

enum type {
    OPAQUE, /* copied as it is */
    SAVED_MODEL,
    META_GRAPH,
    META_INFO,
    OP_LIST,
    OP_DEF,
    ATTR_DEF,
    ATTR,
    ATTR_LIST,
    FUNC_REF,
    GRAPH,
    NODE,
    LIBRARY,
    FUNCTION,
    ARG_ATTRS,
    DEBUG_INFO,
    SIGNATURE,
    TENSOR_INFO,
    COMPOSITE,
    TYPE_SPEC,
    VALUE,
    SEQUENCE,
    DICT,
    NAMED_TUPLE,
    PAIR,
    ASSET,
    OBJECT_GRAPH,
    OBJECT,
    SAVED_FUNCTION,
    BARE_FUNCTION,
    FUNCTION_SPEC,
    CONCRETE,
    TYPE_COUNT,
};

/* A field that leads to a map: it holds a message of `type`, or is a map with values of that
 * type. */
struct route {
    uint8_t number;
    uint8_t type;
    bool is_map;
};

/* clang-format off */
#define TO(number, type) {number, type, false}
#define MAP(number, type) {number, type, true}

/* Every path that leads to a map in the schema of TensorFlow 2.19. */
static const struct route routes[TYPE_COUNT][8] = {
    [SAVED_MODEL] = {TO(2, META_GRAPH)},
    [META_GRAPH] = {TO(1, META_INFO), TO(2, GRAPH), MAP(4, OPAQUE), MAP(5, SIGNATURE), TO(6, ASSET),
                    TO(7, OBJECT_GRAPH)},
    [META_INFO] = {TO(2, OP_LIST), MAP(8, OPAQUE)},
    [OP_LIST] = {TO(1, OP_DEF)},
    [OP_DEF] = {TO(4, ATTR_DEF)},
    [ATTR_DEF] = {TO(3, ATTR), TO(7, ATTR)},
    [ATTR] = {TO(1, ATTR_LIST), TO(10, FUNC_REF)},
    [ATTR_LIST] = {TO(9, FUNC_REF)},
    [FUNC_REF] = {MAP(2, ATTR)},
    [GRAPH] = {TO(1, NODE), TO(2, LIBRARY), TO(5, DEBUG_INFO)},
    [NODE] = {MAP(5, ATTR)},
    [LIBRARY] = {TO(1, FUNCTION)},
    [FUNCTION] = {TO(1, OP_DEF), TO(3, NODE), MAP(4, OPAQUE), MAP(5, ATTR), MAP(6, OPAQUE),
                  MAP(7, ARG_ATTRS), MAP(8, OPAQUE)},
    [ARG_ATTRS] = {MAP(1, ATTR)},
    [DEBUG_INFO] = {MAP(2, OPAQUE), MAP(4, OPAQUE), MAP(5, OPAQUE), MAP(6, OPAQUE)},
    [SIGNATURE] = {MAP(1, TENSOR_INFO), MAP(2, TENSOR_INFO), MAP(4, OPAQUE)},
    [TENSOR_INFO] = {TO(5, COMPOSITE)},
    [COMPOSITE] = {TO(1, TYPE_SPEC), TO(2, TENSOR_INFO)},
    [TYPE_SPEC] = {TO(2, VALUE)},
    [VALUE] = {TO(34, TYPE_SPEC), TO(51, SEQUENCE), TO(52, SEQUENCE), TO(53, DICT),
               TO(54, NAMED_TUPLE)},
    [SEQUENCE] = {TO(1, VALUE)},
    [DICT] = {MAP(1, VALUE)},
    [NAMED_TUPLE] = {TO(2, PAIR)},
    [PAIR] = {TO(2, VALUE)},
    [ASSET] = {TO(1, TENSOR_INFO)},
    [OBJECT_GRAPH] = {TO(1, OBJECT), MAP(2, CONCRETE)},
    [OBJECT] = {TO(6, SAVED_FUNCTION), TO(8, BARE_FUNCTION), MAP(11, OPAQUE)},
    [SAVED_FUNCTION] = {TO(2, FUNCTION_SPEC)},
    [BARE_FUNCTION] = {TO(4, FUNCTION_SPEC)},
    [FUNCTION_SPEC] = {TO(1, VALUE), TO(5, VALUE)},
    [CONCRETE] = {TO(3, VALUE), TO(4, VALUE)},
};
/* clang-format on */

struct item {
    struct wire_field field;
    struct wire_field key; /* of a map's entry */
    struct route route;
    uint32_t position;
};

struct normalizer {
    struct buffer *out;
    struct buffer items; /* a stack, with those of the innermost message on top */
    struct error *err;
};

static struct route route_of(const struct route *choices, const struct wire_field *field)
{
    while (choices->number && (choices->number != field->number || field->type != WIRE_BYTES))
        choices++;
    return *choices;
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left;
    const struct item *b = right;
    if (a->field.number != b->field.number)
        return a->field.number < b->field.number ? -1 : 1;
    if (a->route.is_map && b->route.is_map) {
        /* A key is a string or a number, and the other is empty. */
        if (a->key.value != b->key.value)
            return a->key.value < b->key.value ? -1 : 1;
        const int order = order_bytes(a->key.bytes, b->key.bytes);
        if (order)
            return order;
    }
    return a->position < b->position ? -1 : 1;
}

static bool push_sorted(struct normalizer *normalizer, const struct route *choices,
                        struct bytes message)
{
    struct buffer *stack = &normalizer->items;
    const size_t bottom = stack->size;
    struct item previous = {0};
    bool is_sorted = true;
    for (struct item item = {0}; message.size; item.position++) {
        if (!wire_take(&message, &item.field, normalizer->err))
            return false;
        if (stack->size / sizeof item >= MOST_FIELDS)
            return error_set(normalizer->err, ERROR_TOO_LARGE, "a message has more than %d fields",
                             MOST_FIELDS);
        item.route = route_of(choices, &item.field);
        if (item.route.is_map)
            item.key = wire_find(item.field.bytes, 1);
        is_sorted = is_sorted && compare_items(&previous, &item) < 0;
        buffer_append(stack, &item, sizeof item);
        previous = item;
    }
    if (!is_sorted)
        qsort(stack->data + bottom, (stack->size - bottom) / sizeof previous, sizeof previous,
              compare_items);
    return true;
}

static bool normalize(struct normalizer *normalizer, const struct route *choices,
                      struct bytes message, int depth)
{
    if (depth > DEEPEST)
        return error_set(normalizer->err, ERROR_INPUT, "messages are nested more than %d deep",
                         DEEPEST);
    struct buffer *stack = &normalizer->items;
    const size_t bottom = stack->size;
    if (!push_sorted(normalizer, choices, message))
        return false;

    for (size_t at = bottom; at < stack->size; at += sizeof(struct item)) {
        const struct item item = *(const struct item *)(stack->data + at);
        if (!item.route.is_map && item.route.type == OPAQUE) {
            wire_put(normalizer->out, &item.field);
            continue;
        }
        const struct route entry[] = {TO(2, item.route.type), {0}};
        const size_t begun = wire_begin(normalizer->out, item.field.number);
        if (!normalize(normalizer, item.route.is_map ? entry : routes[item.route.type],
                       item.field.bytes, depth + 1))
            return false;
        wire_end(normalizer->out, begun);
    }
    stack->size = bottom;
    return true;
}

bool savedmodel_normalize(struct bytes model, struct buffer *out, struct error *err)
{
    SCOPE(scratch);
    struct normalizer normalizer = {out, {.scope = &scratch}, err};
    buffer_reserve(out, model.size + 1);
    return normalize(&normalizer, routes[SAVED_MODEL], model, 0);
}
