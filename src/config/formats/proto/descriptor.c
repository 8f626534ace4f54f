#include "config/formats/proto/descriptor.h"

#include <ctype.h>
#include <stdlib.h>

const struct proto_traits proto_traits[PROTO_TYPE_END] = {
    [PROTO_DOUBLE] = {"double", WIRE_FIXED64, 0, true},
    [PROTO_FLOAT] = {"float", WIRE_FIXED32, 0, true},
    [PROTO_INT32] = {"int32", WIRE_VARINT, 32, true},
    [PROTO_INT64] = {"int64", WIRE_VARINT, 64, true},
    [PROTO_UINT32] = {"uint32", WIRE_VARINT, 32, false},
    [PROTO_UINT64] = {"uint64", WIRE_VARINT, 64, false},
    [PROTO_SINT32] = {"sint32", WIRE_VARINT, 32, true},
    [PROTO_SINT64] = {"sint64", WIRE_VARINT, 64, true},
    [PROTO_FIXED32] = {"fixed32", WIRE_FIXED32, 32, false},
    [PROTO_FIXED64] = {"fixed64", WIRE_FIXED64, 64, false},
    [PROTO_SFIXED32] = {"sfixed32", WIRE_FIXED32, 32, true},
    [PROTO_SFIXED64] = {"sfixed64", WIRE_FIXED64, 64, true},
    [PROTO_BOOL] = {"bool", WIRE_VARINT, 1, false},
    [PROTO_ENUM] = {"enum", WIRE_VARINT, 32, true},
    [PROTO_STRING] = {"string", WIRE_BYTES, 0, false},
    [PROTO_BYTES] = {"bytes", WIRE_BYTES, 0, false},
    [PROTO_MESSAGE] = {"message", WIRE_BYTES, 0, false},
    [PROTO_GROUP] = {"group", WIRE_BYTES, 0, false},
};

/* The fields of descriptor.proto that are read. */
enum {
    SET_FILE = 1,
    NAME = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_SYNTAX = 12,
    MESSAGE_FIELD = 2,
    MESSAGE_NESTED = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_OPTIONS = 7,
    MESSAGE_ONEOF = 8,
    OPTION_MAP_ENTRY = 7,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_DEFAULT = 7,
    FIELD_OPTIONS = 8,
    FIELD_ONEOF = 9,
    FIELD_JSON_NAME = 10,
    FIELD_PROTO3_OPTIONAL = 17,
    OPTION_PACKED = 2,
    ENUM_VALUE = 2,
    VALUE_NUMBER = 2,
    LAST_READ = FIELD_PROTO3_OPTIONAL,
};

enum {
    LABEL_REPEATED = 3,
    LARGEST_FIELD_NUMBER = (1 << 29) - 1,
    LONGEST_NAME = 512,
    DEEPEST_DECLARATION = 32,
    MOST_NAMES = 200000,
};

struct proto_set {
    struct buffer messages;
    struct buffer enums;
    json_t *message_positions; /* by full name */
    json_t *enum_positions;
};

struct loader {
    struct scope *scope;
    struct proto_set *set;
    bool is_proto3;
    size_t names;
    struct error *err;
};

/* One descriptor, checked, with the last value of each field. An absent one has the number 0. */
struct record {
    struct bytes bytes;
    struct wire_field last[LAST_READ + 1];
    size_t counts[LAST_READ + 1];
};

static bool record_read(struct bytes bytes, struct record *record, struct error *err)
{
    *record = (struct record){.bytes = bytes};
    for (struct wire_field field; bytes.size;) {
        if (!wire_take(&bytes, &field, err))
            return false;
        if (field.number <= LAST_READ) {
            record->last[field.number] = field;
            record->counts[field.number]++;
        }
    }
    return true;
}

/* Takes the next value of a repeated field from what is left of a record. */
static bool next(struct bytes *rest, uint32_t number, struct bytes *value)
{
    for (struct wire_field field; wire_next(rest, &field);)
        if (field.number == number) {
            *value = field.bytes;
            return true;
        }
    return false;
}

/* Gives `name` after `prefix` and a dot, or alone if `prefix` is empty. */
static bool load_name(struct loader *loader, const char *prefix, struct bytes name,
                      const char **full)
{
    if (++loader->names > MOST_NAMES)
        return error_set(loader->err, ERROR_TOO_LARGE, "more than %d names", MOST_NAMES);
    bool is_valid = name.size > 0 && strlen(prefix) + name.size <= LONGEST_NAME;
    for (size_t i = 0; is_valid && i < name.size; i++)
        is_valid = name.data[i] >= ' ' && name.data[i] <= '~';
    if (!is_valid)
        return error_set(loader->err, ERROR_INPUT, "a name is missing, too long or not ASCII");
    *full = *prefix ? scope_format(loader->scope, "%s.%.*s", prefix, BYTES_ARGS(name))
                    : scope_text(loader->scope, name);
    return true;
}

static bool declare(struct loader *loader, json_t *positions, const char *name, size_t position)
{
    const json_t *known = json_object_get(positions, name);
    if (known && json_integer_value(known) != (json_int_t)position)
        return error_set(loader->err, ERROR_INPUT, "%s is declared twice", name);
    json_object_set_new_nocheck(positions, name, json_integer((json_int_t)position));
    return true;
}

static bool load_enum(struct loader *loader, const char *prefix, struct bytes bytes)
{
    SCOPE(scratch);
    struct proto_set *set = loader->set;
    struct proto_enum enumeration = {.numbers = scope_json(loader->scope, json_object()),
                                     .names = scope_json(loader->scope, json_object())};
    struct record record;
    if (!record_read(bytes, &record, loader->err) ||
        !load_name(loader, prefix, record.last[NAME].bytes, &enumeration.name))
        return false;
    if (record.counts[ENUM_VALUE] == 0)
        return error_set(loader->err, ERROR_INPUT, "%s has no values", enumeration.name);

    for (struct bytes value; next(&bytes, ENUM_VALUE, &value);) {
        const char *name;
        if (!record_read(value, &record, loader->err) ||
            !load_name(loader, "", record.last[NAME].bytes, &name))
            return false;
        const int32_t number = (int32_t)record.last[VALUE_NUMBER].value;
        const char *digits = scope_format(&scratch, "%d", number);
        if (!declare(loader, enumeration.numbers, name, (size_t)number))
            return false;
        if (!json_object_get(enumeration.names, digits))
            json_object_set_new(enumeration.names, digits, json_string(name));
    }
    buffer_append(&set->enums, &enumeration, sizeof enumeration);
    return declare(loader, set->enum_positions, enumeration.name,
                   set->enums.size / sizeof enumeration - 1);
}

static const char *camel_case(struct scope *scope, const char *name)
{
    char *camel = scope_alloc(scope, strlen(name) + 1);
    for (size_t i = 0, size = 0; name[i]; i++)
        if (name[i] != '_')
            camel[size++] = (char)(i > 0 && name[i - 1] == '_' ? toupper(name[i]) : name[i]);
    return camel;
}

static bool load_field(struct loader *loader, struct bytes bytes, const char **oneofs,
                       size_t oneof_count, struct proto_field *field)
{
    struct record record;
    struct record options;
    const struct wire_field *last = record.last;
    if (!record_read(bytes, &record, loader->err) ||
        !record_read(last[FIELD_OPTIONS].bytes, &options, loader->err) ||
        !load_name(loader, "", last[NAME].bytes, &field->name))
        return false;
    if (last[FIELD_TYPE].value == 0 || last[FIELD_TYPE].value >= PROTO_TYPE_END ||
        last[FIELD_NUMBER].value == 0 || last[FIELD_NUMBER].value > LARGEST_FIELD_NUMBER ||
        (last[FIELD_ONEOF].number && last[FIELD_ONEOF].value >= oneof_count))
        return error_set(loader->err, ERROR_INPUT, "the field %s is malformed", field->name);

    field->number = (uint32_t)last[FIELD_NUMBER].value;
    field->type = (enum proto_type)last[FIELD_TYPE].value;
    field->is_repeated = last[FIELD_LABEL].value == LABEL_REPEATED;
    /* protoc makes up a oneof for each `optional` field of proto3. */
    const bool is_in_oneof = last[FIELD_ONEOF].number;
    if (is_in_oneof && !last[FIELD_PROTO3_OPTIONAL].value)
        field->oneof = oneofs[last[FIELD_ONEOF].value];
    field->has_presence = !loader->is_proto3 || is_in_oneof || field->type == PROTO_MESSAGE;
    const struct wire_field *packed = &options.last[OPTION_PACKED];
    field->is_packed = field->is_repeated && proto_traits[field->type].wire != WIRE_BYTES &&
                       (packed->number ? packed->value != 0 : loader->is_proto3);

    const struct bytes declared = last[FIELD_DEFAULT].bytes;
    if (declared.size)
        field->declared_default =
            (struct bytes){scope_text(loader->scope, declared), declared.size};

    struct bytes type_name = last[FIELD_TYPE_NAME].bytes;
    bytes_skip(&type_name, ".");
    if ((field->type == PROTO_MESSAGE || field->type == PROTO_ENUM) &&
        !load_name(loader, "", type_name, &field->type_name))
        return false;
    if (last[FIELD_JSON_NAME].number)
        return load_name(loader, "", last[FIELD_JSON_NAME].bytes, &field->json_name);
    field->json_name = camel_case(loader->scope, field->name);
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    const struct proto_field *left = a;
    const struct proto_field *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

static bool index_fields(struct loader *loader, struct proto_message *message)
{
    struct proto_field *fields = message->fields;
    qsort(fields, message->field_count, sizeof *fields, compare_numbers);
    message->positions = scope_json(loader->scope, json_object());
    for (size_t i = 0; i < message->field_count; i++) {
        if (i > 0 && fields[i].number == fields[i - 1].number)
            return error_set(loader->err, ERROR_INPUT, "two fields have the number %u",
                             fields[i].number);
        if (!declare(loader, message->positions, fields[i].name, i) ||
            !declare(loader, message->positions, fields[i].json_name, i))
            return false;
    }
    if (message->is_map_entry &&
        (message->field_count != 2 || fields[0].is_repeated || fields[1].is_repeated ||
         fields[0].type == PROTO_ENUM || fields[1].type == PROTO_GROUP ||
         (fields[0].type != PROTO_STRING && !proto_traits[fields[0].type].bits)))
        return error_set(loader->err, ERROR_INPUT, "a map is malformed");
    return true;
}

static bool load_fields(struct loader *loader, const struct record *record,
                        struct proto_message *message)
{
    SCOPE(scratch);
    if (record->counts[MESSAGE_FIELD] + record->counts[MESSAGE_ONEOF] > MOST_NAMES)
        return error_set(loader->err, ERROR_TOO_LARGE, "more than %d names", MOST_NAMES);
    const char **oneofs = SCOPE_ARRAY(&scratch, const char *, record->counts[MESSAGE_ONEOF]);
    size_t oneof_count = 0;
    for (struct bytes rest = record->bytes, bytes; next(&rest, MESSAGE_ONEOF, &bytes);) {
        struct record oneof;
        if (!record_read(bytes, &oneof, loader->err) ||
            !load_name(loader, "", oneof.last[NAME].bytes, &oneofs[oneof_count++]))
            return false;
    }

    message->fields = SCOPE_ARRAY(loader->scope, struct proto_field, record->counts[MESSAGE_FIELD]);
    for (struct bytes rest = record->bytes, bytes; next(&rest, MESSAGE_FIELD, &bytes);)
        if (!load_field(loader, bytes, oneofs, oneof_count,
                        &message->fields[message->field_count++]))
            return false;
    return index_fields(loader, message);
}

static bool load_message(struct loader *loader, const char *prefix, struct bytes bytes, int depth);

/* Loads the types declared in a file (at depth 0) or inside a message. */
static bool load_types(struct loader *loader, const char *prefix, struct bytes bytes, int depth)
{
    if (depth > DEEPEST_DECLARATION)
        return error_set(loader->err, ERROR_INPUT, "types are nested more than %d levels deep",
                         DEEPEST_DECLARATION);
    for (struct bytes rest = bytes, type; next(&rest, depth ? MESSAGE_ENUM : FILE_ENUM, &type);)
        if (!load_enum(loader, prefix, type))
            return false;
    for (struct bytes type; next(&bytes, depth ? MESSAGE_NESTED : FILE_MESSAGE, &type);)
        if (!load_message(loader, prefix, type, depth))
            return false;
    return true;
}

static bool load_message(struct loader *loader, const char *prefix, struct bytes bytes, int depth)
{
    struct proto_set *set = loader->set;
    struct proto_message message = {.set = set};
    struct record record;
    struct record options;
    if (!record_read(bytes, &record, loader->err) ||
        !record_read(record.last[MESSAGE_OPTIONS].bytes, &options, loader->err) ||
        !load_name(loader, prefix, record.last[NAME].bytes, &message.name))
        return false;
    message.is_map_entry = options.last[OPTION_MAP_ENTRY].value != 0;
    if (!load_fields(loader, &record, &message))
        return error_wrap(loader->err, "%s", message.name);

    buffer_append(&set->messages, &message, sizeof message);
    return declare(loader, set->message_positions, message.name,
                   set->messages.size / sizeof message - 1) &&
           load_types(loader, message.name, bytes, depth + 1);
}

static bool load_file(struct loader *loader, struct bytes bytes)
{
    struct record record;
    if (!record_read(bytes, &record, loader->err))
        return false;
    const struct bytes syntax = record.last[FILE_SYNTAX].bytes;
    loader->is_proto3 = bytes_are(syntax, "proto3");
    if (syntax.size && !loader->is_proto3 && !bytes_are(syntax, "proto2"))
        return error_set(loader->err, ERROR_INPUT, "only proto2 and proto3 are read, not editions");

    const char *package = "";
    const struct bytes named = record.last[FILE_PACKAGE].bytes;
    return (named.size == 0 || load_name(loader, "", named, &package)) &&
           load_types(loader, package, bytes, 0);
}

static bool link_field(const struct proto_set *set, struct proto_field *field, struct error *err)
{
    const json_t *position = json_object_get(set->enum_positions, field->type_name);
    if (field->type == PROTO_MESSAGE)
        field->message = proto_message_named(set, field->type_name);
    else if (position)
        field->enumeration = (struct proto_enum *)set->enums.data + json_integer_value(position);
    return field->message || field->enumeration ||
           error_set(err, ERROR_INPUT, "the type %s is missing; give protoc --include_imports",
                     field->type_name);
}

bool proto_set_open(struct scope *scope, struct bytes descriptors, const struct proto_set **set,
                    struct error *err)
{
    struct loader loader = {scope, SCOPE_NEW(scope, struct proto_set), .err = err};
    *loader.set = (struct proto_set){.messages.scope = scope,
                                     .enums.scope = scope,
                                     .message_positions = scope_json(scope, json_object()),
                                     .enum_positions = scope_json(scope, json_object())};
    *set = loader.set;

    struct record record;
    if (!record_read(descriptors, &record, err))
        return error_wrap(err, "not a descriptor set, as 'protoc -o' writes it");
    for (struct bytes file; next(&descriptors, SET_FILE, &file);)
        if (!load_file(&loader, file))
            return false;

    const struct proto_message *message;
    for (size_t i = 0; (message = proto_message_nth(*set, i)); i++)
        for (size_t j = 0; j < message->field_count; j++)
            if (message->fields[j].type_name && !link_field(*set, &message->fields[j], err))
                return false;
    return true;
}

const struct proto_message *proto_message_nth(const struct proto_set *set, size_t index)
{
    const struct proto_message *messages = (const struct proto_message *)set->messages.data;
    return index < set->messages.size / sizeof *messages ? &messages[index] : NULL;
}

const struct proto_message *proto_message_named(const struct proto_set *set, const char *name)
{
    const json_t *position = json_object_get(set->message_positions, name);
    return position ? proto_message_nth(set, (size_t)json_integer_value(position)) : NULL;
}

const struct proto_field *proto_field_named(const struct proto_message *message, struct bytes name)
{
    const json_t *position = json_object_getn(message->positions, name.data, name.size);
    return position ? &message->fields[json_integer_value(position)] : NULL;
}

const struct proto_field *proto_field_numbered(const struct proto_message *message, uint32_t number)
{
    return bsearch(&(struct proto_field){.number = number}, message->fields, message->field_count,
                   sizeof *message->fields, compare_numbers);
}
