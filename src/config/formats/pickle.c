#include "config/formats/pickle.h"

#include "config/canonical.h"
#include "config/tree.h"

#include <inttypes.h>

/* A limit on the total size of the values that are copied or nested. Without it, a few bytes of
 * pickle could copy a large value over and over, and exhaust memory. */
#define MAX_CHARGED (16 * MIB)
enum {
    MAX_DEPTH = 64
};

/* Named as in Python's pickletools. */
enum opcode {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_REDUCE = 'R',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_BUILD = 'b',
    OP_GLOBAL = 'c',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_NEWOBJ = 0x81,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
};

/* The state of the pickle virtual machine. Each function on it returns false if the pickle is
 * unreadable. */
struct machine {
    struct bytes rest;
    json_t *stack;
    json_t *marks; /* heights of the stack */
    json_t *memo;
    size_t charged;
};

static bool take_unsigned(struct machine *m, uint64_t size, uint64_t *number)
{
    struct bytes bytes;
    if (size > sizeof *number || !bytes_try_take(&m->rest, size, &bytes))
        return false;
    *number = bytes_little_endian(bytes);
    return true;
}

static bool take_line(struct machine *m, struct bytes *line)
{
    const char *end = memchr(m->rest.data, '\n', m->rest.size);
    return end && bytes_try_take(&m->rest, (size_t)(end - m->rest.data), line) &&
           bytes_skip(&m->rest, "\n");
}

/* Takes the reference to `value`, which may be NULL. */
static bool push(struct machine *m, json_t *value)
{
    return json_array_append_new(m->stack, value) == 0;
}

static json_t *peek(const struct machine *m, size_t depth)
{
    const size_t height = json_array_size(m->stack);
    return depth < height ? json_array_get(m->stack, height - 1 - depth) : NULL;
}

static void drop(struct machine *m, size_t count)
{
    while (count--)
        json_array_remove(m->stack, json_array_size(m->stack) - 1);
}

/* Takes the reference to `value`, which replaces the top `count` values. */
static bool replace(struct machine *m, size_t count, json_t *value)
{
    drop(m, count);
    return push(m, value);
}

/* Charges the size of `value`, placed at `depth`, against the limits. Returns false if it is too
 * large or too deep. */
static bool charge(struct machine *m, json_t *value, int depth)
{
    const char *key;
    size_t index;
    json_t *inner;
    m->charged += TREE_COST_VALUE + json_string_length(value);
    if (depth > MAX_DEPTH || m->charged > MAX_CHARGED)
        return false;
    json_array_foreach (value, index, inner)
        if (!charge(m, inner, depth + 1))
            return false;
    json_object_foreach (value, key, inner) {
        m->charged += strlen(key);
        if (!charge(m, inner, depth + 1))
            return false;
    }
    return true;
}

/* Whether there are `count` values, none too deep to be put inside another. */
static bool can_nest(struct machine *m, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!peek(m, i) || !charge(m, peek(m, i), 1))
            return false;
    return true;
}

static bool pop_mark(struct machine *m, size_t *count)
{
    const size_t last = json_array_size(m->marks) - 1;
    const json_t *mark = json_array_get(m->marks, last);
    if (!mark)
        return false;
    *count = json_array_size(m->stack) - (size_t)json_integer_value(mark);
    return json_array_remove(m->marks, last) == 0;
}

static bool push_integer(struct machine *m, uint64_t size, bool is_signed)
{
    SCOPE(scope);
    uint64_t bits;
    /* Python adds a ninth, zero byte to a positive number that fills all 64 bits, as a seed may. */
    const bool is_wide = size == sizeof bits + 1;
    uint64_t sign = 0;
    if (!take_unsigned(m, size - is_wide, &bits) || !take_unsigned(m, is_wide, &sign) || sign)
        return false;
    const bool is_negative = is_signed && !is_wide && size && bits >> (8 * size - 1);
    if (is_negative)
        bits = -bits & UINT64_MAX >> (64 - 8 * size);
    return push(m, tree_integer(
                       bytes_of(scope_format(&scope, "%s%" PRIu64, is_negative ? "-" : "", bits))));
}

static bool push_float(struct machine *m)
{
    uint64_t bits;
    double value;
    if (!take_unsigned(m, sizeof bits, &bits))
        return false;
    bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return push(m, tree_double(value));
}

static bool remember(struct machine *m, size_t size)
{
    uint64_t index;
    return take_unsigned(m, size, &index) && index == json_array_size(m->memo) &&
           json_array_append(m->memo, peek(m, 0)) == 0;
}

/* Pushes a copy of a value from the memo. Copying keeps the tree free of cycles. */
static bool recall(struct machine *m, size_t size)
{
    uint64_t index;
    json_t *value = take_unsigned(m, size, &index) ? json_array_get(m->memo, index) : NULL;
    return value && charge(m, value, 0) && push(m, json_deep_copy(value));
}

/* Moves the top `count` values into `array`. */
static bool append(struct machine *m, json_t *array, size_t count)
{
    if (!json_is_array(array) || !can_nest(m, count))
        return false;
    for (size_t i = count; i > 0; i--)
        json_array_append(array, peek(m, i - 1));
    drop(m, count);
    return true;
}

static bool make_tuple(struct machine *m, size_t count)
{
    SCOPE(scope);
    json_t *tuple = scope_json(&scope, json_array());
    return append(m, tuple, count) && push(m, json_incref(tuple));
}

static bool set_items(struct machine *m, size_t count)
{
    SCOPE(scope);
    json_t *object = peek(m, count);
    if (!json_is_object(object) || count % 2 || !can_nest(m, count))
        return false;
    for (size_t i = count; i > 0; i -= 2) {
        const json_t *key = peek(m, i - 1);
        const struct bytes name =
            json_is_string(key) ? tree_bytes(key) : canonical_bytes(&scope, key);
        if (strlen(name.data) != name.size || json_object_get(object, name.data))
            return false;
        json_object_set(object, name.data, peek(m, i - 2));
    }
    drop(m, count);
    return true;
}

/* Replaces a call of a class, which is never made, with its arguments. A call without any gives an
 * empty object. */
static bool construct(struct machine *m)
{
    json_t *arguments = peek(m, 0);
    if (!peek(m, 1) || !json_is_array(arguments))
        return false;
    const size_t count = json_array_size(arguments);
    json_t *value = count == 1 ? json_array_get(arguments, 0) : arguments;
    return replace(m, 2, count ? json_incref(value) : json_object());
}

/* BUILD: merges the state into the instance. If either is not an object, the two become a pair. */
static bool set_state(struct machine *m)
{
    if (!peek(m, 1))
        return false;
    if (!json_is_object(peek(m, 0)) || !json_is_object(peek(m, 1)))
        return make_tuple(m, 2);
    if (!charge(m, peek(m, 0), 0))
        return false;
    json_object_update(peek(m, 1), peek(m, 0));
    drop(m, 1);
    return true;
}

static bool step(struct machine *m, enum opcode opcode)
{
    uint64_t size;
    size_t count;
    struct bytes text, name;
    switch (opcode) {
    case OP_PROTO:
        return bytes_try_take(&m->rest, 1, &text);
    case OP_MARK:
        return json_array_append_new(m->marks,
                                     json_integer((json_int_t)json_array_size(m->stack))) == 0;
    case OP_NONE:
        return push(m, json_null());
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        return push(m, json_boolean(opcode == OP_NEWTRUE));
    case OP_BININT1:
    case OP_BININT2:
        return push_integer(m, opcode == OP_BININT1 ? 1 : 2, false);
    case OP_BININT:
        return push_integer(m, 4, true);
    case OP_LONG1:
        return take_unsigned(m, 1, &size) && push_integer(m, size, true);
    case OP_BINFLOAT:
        return push_float(m);
    case OP_BINUNICODE:
        return take_unsigned(m, 4, &size) && bytes_try_take(&m->rest, size, &text) &&
               push(m, json_stringn(text.data, text.size));
    case OP_GLOBAL:
        return take_line(m, &text) && take_line(m, &name) &&
               push(m, json_sprintf("%.*s.%.*s", BYTES_ARGS(text), BYTES_ARGS(name)));
    case OP_EMPTY_DICT:
        return push(m, json_object());
    case OP_EMPTY_LIST:
    case OP_EMPTY_TUPLE:
        return push(m, json_array());
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3:
        return make_tuple(m, opcode - OP_TUPLE1 + 1);
    case OP_TUPLE:
        return pop_mark(m, &count) && make_tuple(m, count);
    case OP_APPEND:
        return append(m, peek(m, 1), 1);
    case OP_APPENDS:
        return pop_mark(m, &count) && append(m, peek(m, count), count);
    case OP_SETITEM:
        return set_items(m, 2);
    case OP_SETITEMS:
        return pop_mark(m, &count) && set_items(m, count);
    case OP_NEWOBJ:
    case OP_REDUCE:
        return construct(m);
    case OP_BUILD:
        return set_state(m);
    case OP_BINPUT:
    case OP_LONG_BINPUT:
        return remember(m, opcode == OP_BINPUT ? 1 : 4);
    case OP_BINGET:
    case OP_LONG_BINGET:
        return recall(m, opcode == OP_BINGET ? 1 : 4);
    default:
        return false;
    }
}

bool pickle_read(struct scope *scope, struct bytes pickle, json_t **value, struct error *err)
{
    SCOPE(scratch);
    struct machine m = {.rest = pickle,
                        .stack = scope_json(&scratch, json_array()),
                        .marks = scope_json(&scratch, json_array()),
                        .memo = scope_json(&scratch, json_array())};
    uint64_t opcode;
    while (take_unsigned(&m, 1, &opcode)) {
        const size_t at = pickle.size - m.rest.size - 1;
        if (opcode == OP_STOP && json_array_size(m.stack) == 1) {
            *value = scope_json(scope, json_incref(peek(&m, 0)));
            return true;
        }
        if (!step(&m, (enum opcode)opcode))
            return error_set(err, ERROR_INPUT,
                             "byte %zu of the pickle: damaged, too large, or not plain data", at);
    }
    return error_set(err, ERROR_INPUT, "the pickle is cut short");
}
