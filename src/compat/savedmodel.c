#include "compat/savedmodel.h"

#include "compat/schemes.h"
#include "config/formats/proto/base64.h"
#include "config/formats/proto/scalar.h"
#include "config/members.h"
#include "config/tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Field numbers in TensorFlow's messages. */
enum {
    MODEL_META_GRAPH = 2,
    META_GRAPH_GRAPH = 2,
    META_GRAPH_SIGNATURE = 5,
    META_GRAPH_OBJECTS = 7,
    GRAPH_NODE = 1,
    GRAPH_LIBRARY = 2,
    GRAPH_VERSIONS = 4,
    NODE_OP = 2,
    NODE_ATTR = 5,
    ATTR_STRING = 2,
    ATTR_TYPE = 6,
    ATTR_FUNCTION = 10,
    FUNCTION_NAME = 1,
    OBJECTS_FUNCTION = 2,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

enum {
    DT_STRING = 7
};

const char *const savedmodel_names[SAVEDMODEL_NUMBERS] = {
    "saved_model_checksum", "graph_def_program_hash", "signature_def_hash",
    "saved_object_graph_hash", "checkpoint_hash"};

/* FarmHash has only a C++ header. This is util::Fingerprint64(const char *, size_t). */
#if __SIZEOF_SIZE_T__ == 8
uint64_t farmhash_fingerprint64(const char *, size_t) __asm__("_ZN4util13Fingerprint64EPKcm");
#else
uint64_t farmhash_fingerprint64(const char *, size_t) __asm__("_ZN4util13Fingerprint64EPKcj");
#endif

uint64_t savedmodel_hash(struct bytes bytes)
{
    return farmhash_fingerprint64(bytes.data, bytes.size);
}

static uint64_t shift_mix(uint64_t value)
{
    return value ^ value >> 47;
}

uint64_t savedmodel_join(uint64_t a, uint64_t b)
{
    const uint64_t factor = 0xc6a4a7935bd1e995;
    const uint64_t mixed = a ^ factor ^ (shift_mix(b * factor) * factor);
    return shift_mix(shift_mix(mixed * factor) * factor);
}

/* From here on, messages have been normalized, so they are well-formed and in order. */

static bool is_attr(const struct wire_field *field, const char *name)
{
    return field->number == NODE_ATTR && bytes_are(wire_find(field->bytes, ENTRY_KEY).bytes, name);
}

static bool find_attr(struct bytes node, const char *name, struct bytes *attr, struct error *err)
{
    const struct bytes op = wire_find(node, NODE_OP).bytes;
    for (struct wire_field field; wire_next(&node, &field);)
        if (is_attr(&field, name)) {
            *attr = wire_find(field.bytes, ENTRY_VALUE).bytes;
            return true;
        }
    return error_set(err, ERROR_INPUT, "a %.*s node lacks its attribute '%s'", BYTES_ARGS(op),
                     name);
}

/* Cuts off the number that tracing puts at the end of a function's name, if there is one. */
static bool cut_uid(struct bytes *name, int64_t *uid)
{
    const char *underscore = memrchr(name->data, '_', name->size);
    const size_t start = underscore ? (size_t)(underscore + 1 - name->data) : 0;
    struct bytes digits = {name->data + start, name->size - start};
    struct integer integer = {.is_negative = !bytes_skip(&digits, "+") && bytes_skip(&digits, "-")};
    if (!integer_parse(digits, 10, &integer.magnitude) || !integer_fits(integer, 64, true))
        return false;

    char printed[24];
    *uid = (int64_t)integer_bits(integer);
    const size_t size = (size_t)snprintf(printed, sizeof printed, "%" PRId64, *uid);
    if (memcmp(name->data + name->size - size, printed, size) == 0)
        name->size -= size;
    return true;
}

static void put_function_without_uid(struct buffer *out, struct bytes function)
{
    const size_t begun = wire_begin(out, ATTR_FUNCTION);
    for (struct wire_field field; wire_next(&function, &field);) {
        int64_t uid;
        if (field.number != FUNCTION_NAME || !cut_uid(&field.bytes, &uid) || field.bytes.size)
            wire_put(out, &field);
    }
    wire_end(out, begun);
}

/* Writes an attribute of a call or of a string constant, less what differs between saves. */
static void put_stripped_attr(struct buffer *out, const struct wire_field *entry)
{
    const size_t begun = wire_begin(out, NODE_ATTR);
    wire_put_bytes(out, ENTRY_KEY, wire_find(entry->bytes, ENTRY_KEY).bytes);
    const size_t value = wire_begin(out, ENTRY_VALUE);
    if (is_attr(entry, "config_proto"))
        wire_put_bytes(out, ATTR_STRING, bytes_of(""));
    struct bytes attr = wire_find(entry->bytes, ENTRY_VALUE).bytes;
    const bool is_function = is_attr(entry, "f");
    for (struct wire_field field; is_function && wire_next(&attr, &field);) {
        if (field.number == ATTR_FUNCTION)
            put_function_without_uid(out, field.bytes);
        else
            wire_put(out, &field);
    }
    wire_end(out, value);
    wire_end(out, begun);
}

static bool put_node(struct buffer *out, struct bytes node, struct error *err)
{
    const struct bytes op = wire_find(node, NODE_OP).bytes;
    const bool is_call =
        bytes_are(op, "PartitionedCall") || bytes_are(op, "StatefulPartitionedCall");
    struct bytes attr = bytes_of("");
    if ((is_call || bytes_are(op, "Const")) &&
        !find_attr(node, is_call ? "f" : "dtype", &attr, err))
        return false;
    const bool is_string = !is_call && wire_find(attr, ATTR_TYPE).value == DT_STRING;
    if (is_string && !find_attr(node, "value", &attr, err))
        return false;

    const size_t begun = wire_begin(out, GRAPH_NODE);
    for (struct wire_field field; wire_next(&node, &field);) {
        if (is_call ? is_attr(&field, "f") || is_attr(&field, "config_proto")
                    : is_string && is_attr(&field, "value"))
            put_stripped_attr(out, &field);
        else
            wire_put(out, &field);
    }
    wire_end(out, begun);
    return true;
}

static void put_fields(struct buffer *out, struct bytes message, uint32_t first, uint32_t last)
{
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number >= first && field.number <= last)
            wire_put(out, &field);
}

static bool hash_graph(struct bytes graph, uint64_t *hash, struct error *err)
{
    SCOPE(scratch);
    struct buffer out = {.scope = &scratch};
    struct bytes rest = graph;
    for (struct wire_field field; wire_next(&rest, &field);)
        if (field.number == GRAPH_NODE && !put_node(&out, field.bytes, err))
            return false;
    wire_put_bytes(&out, GRAPH_LIBRARY, bytes_of(""));
    put_fields(&out, graph, GRAPH_LIBRARY + 1, GRAPH_VERSIONS - 1);
    wire_put_bytes(&out, GRAPH_VERSIONS, bytes_of(""));
    put_fields(&out, graph, GRAPH_VERSIONS + 1, UINT32_MAX);
    *hash = savedmodel_hash(buffer_bytes(&out));
    return true;
}

static uint64_t join_entry(uint64_t hash, struct bytes key, struct bytes entry)
{
    return savedmodel_join(savedmodel_join(hash, savedmodel_hash(key)),
                           savedmodel_hash(wire_find(entry, ENTRY_VALUE).bytes));
}

static uint64_t hash_signatures(struct bytes meta_graph)
{
    uint64_t hash = 0;
    for (struct wire_field field; wire_next(&meta_graph, &field);)
        if (field.number == META_GRAPH_SIGNATURE)
            hash = join_entry(hash, wire_find(field.bytes, ENTRY_KEY).bytes, field.bytes);
    return hash;
}

struct function {
    int64_t uid;
    struct bytes stem;
    struct bytes entry;
};

static int compare_uids(const void *left, const void *right)
{
    const struct function *a = left;
    const struct function *b = right;
    return (a->uid > b->uid) - (a->uid < b->uid);
}

static bool hash_objects(struct bytes objects, uint64_t *hash, struct error *err)
{
    SCOPE(scratch);
    struct buffer list = {.scope = &scratch};
    buffer_reserve(&list, 0); /* qsort takes no NULL. */
    for (struct wire_field field; wire_next(&objects, &field);) {
        if (field.number != OBJECTS_FUNCTION)
            continue;
        struct function function = {0, wire_find(field.bytes, ENTRY_KEY).bytes, field.bytes};
        if (!cut_uid(&function.stem, &function.uid))
            return error_set(err, ERROR_INPUT, "a concrete function's name ends in no number");
        buffer_append(&list, &function, sizeof function);
    }

    struct function *functions = (struct function *)list.data;
    const size_t count = list.size / sizeof *functions;
    qsort(functions, count, sizeof *functions, compare_uids);
    *hash = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && functions[i].uid == functions[i - 1].uid)
            return error_set(err, ERROR_INPUT, "two concrete functions have the number %" PRId64,
                             functions[i].uid);
        *hash = join_entry(*hash, functions[i].stem, functions[i].entry);
    }
    return true;
}

bool savedmodel_compute(struct bytes model, struct bytes index,
                        struct savedmodel_fingerprint *fingerprint, struct error *err)
{
    SCOPE(scratch);
    struct buffer normal = {.scope = &scratch};
    if (!savedmodel_normalize(model, &normal, err))
        return false;
    const struct wire_field first = wire_find(buffer_bytes(&normal), MODEL_META_GRAPH);
    if (first.number == 0 || first.type != WIRE_BYTES)
        return error_set(err, ERROR_INPUT, "not a SavedModel: it has no MetaGraph");

    uint64_t *numbers = fingerprint->numbers;
    numbers[SAVEDMODEL_CHECKSUM] = savedmodel_hash(buffer_bytes(&normal));
    numbers[SAVEDMODEL_SIGNATURES] = hash_signatures(first.bytes);
    numbers[SAVEDMODEL_CHECKPOINT] = index.data ? savedmodel_hash(index) : 0;
    return hash_graph(wire_find(first.bytes, META_GRAPH_GRAPH).bytes, &numbers[SAVEDMODEL_GRAPH],
                      err) &&
           hash_objects(wire_find(first.bytes, META_GRAPH_OBJECTS).bytes,
                        &numbers[SAVEDMODEL_OBJECTS], err);
}

bool savedmodel_read_stored(struct bytes stored, struct savedmodel_fingerprint *fingerprint,
                            struct error *err)
{
    *fingerprint = (struct savedmodel_fingerprint){0};
    for (struct wire_field field; stored.size;) {
        if (!wire_take(&stored, &field, err))
            return false;
        if (field.number > SAVEDMODEL_NUMBERS)
            continue;
        if (field.type != WIRE_VARINT)
            return error_set(err, ERROR_INPUT, "not a fingerprint: %s is no number",
                             savedmodel_names[field.number - 1]);
        fingerprint->numbers[field.number - 1] = field.value;
    }
    return true;
}

void savedmodel_describe(const struct savedmodel_fingerprint *fingerprint, json_t *reply)
{
    SCOPE(scratch);
    struct buffer singleprint = {.scope = &scratch};
    for (size_t i = 0; i < SAVEDMODEL_NUMBERS; i++) {
        const char *digits = scope_format(&scratch, "%" PRIu64, fingerprint->numbers[i]);
        json_object_set_new(reply, savedmodel_names[i], json_string(digits));
        if (i != SAVEDMODEL_CHECKSUM)
            buffer_format(&singleprint, "%s%s", singleprint.size ? "/" : "", digits);
    }
    json_object_set_new(reply, "singleprint", json_string(buffer_text(&singleprint)));
}

static bool decode_member(struct scope *scope, const json_t *request, const char *name,
                          struct bytes *bytes, struct error *err)
{
    *bytes = tree_bytes(member_get(request, name));
    return !bytes->data || base64_decode(scope, *bytes, bytes) ||
           error_at(err, PLACE_KEY(NULL, name), "must be base64");
}

bool savedmodel_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err)
{
    static const struct member members[] = {
        {"saved_model", MEMBER_STRING | MEMBER_REQUIRED}, {"variables_index", MEMBER_STRING}, {0}};
    struct bytes model;
    struct bytes index;
    struct savedmodel_fingerprint fingerprint;
    if (!members_check(request, members, NULL, err) ||
        !decode_member(scope, request, "saved_model", &model, err) ||
        !decode_member(scope, request, "variables_index", &index, err))
        return false;
    if (!savedmodel_compute(model, index, &fingerprint, err))
        return place_blame(err, PLACE_KEY(NULL, "saved_model"));
    savedmodel_describe(&fingerprint, reply);
    return true;
}
