/* Message types, from the descriptor set that `protoc -o` writes. Threads may share them. */
#pragma once

#include "config/formats/proto/wire.h"

/* Numbered as in descriptor.proto. */
enum proto_type {
    PROTO_DOUBLE = 1,
    PROTO_FLOAT,
    PROTO_INT64,
    PROTO_UINT64,
    PROTO_INT32,
    PROTO_FIXED64,
    PROTO_FIXED32,
    PROTO_BOOL,
    PROTO_STRING,
    PROTO_GROUP,
    PROTO_MESSAGE,
    PROTO_BYTES,
    PROTO_UINT32,
    PROTO_ENUM,
    PROTO_SFIXED32,
    PROTO_SFIXED64,
    PROTO_SINT32,
    PROTO_SINT64,
    PROTO_TYPE_END,
};

struct proto_traits {
    const char *name;
    enum wire_type wire;
    unsigned bits; /* 0 unless it is written as an integer */
    bool is_signed;
};

extern const struct proto_traits proto_traits[PROTO_TYPE_END];

struct proto_enum {
    const char *name;
    json_t *numbers; /* by name */
    json_t *names;   /* by number in decimal, in the order declared; of aliases, the first */
};

struct proto_field {
    const char *name;
    const char *json_name;
    const char *oneof;             /* or NULL */
    const char *type_name;         /* of a message or an enum, in full; or NULL */
    struct bytes declared_default; /* proto2's, as written */
    uint32_t number;
    enum proto_type type;
    bool is_repeated;
    bool is_packed;
    bool has_presence; /* being set to the default differs from being absent */
    const struct proto_message *message;
    const struct proto_enum *enumeration;
};

struct proto_message {
    const char *name; /* in full: "clgen.Model" */
    const struct proto_set *set;
    struct proto_field *fields; /* in order of number */
    size_t field_count;
    json_t *positions; /* each field's index, by its name and by its JSON name */
    bool is_map_entry; /* then the fields are the key and the value */
};

/* The scope owns the set. */
bool proto_set_open(struct scope *scope, struct bytes descriptors, const struct proto_set **set,
                    struct error *err);

/* Each gives NULL if there is none. */
const struct proto_message *proto_message_named(const struct proto_set *set, const char *name);
const struct proto_field *proto_field_named(const struct proto_message *message, struct bytes name);
const struct proto_field *proto_field_numbered(const struct proto_message *message,
                                               uint32_t number);

/* For iteration: the message at `index`, or NULL past the last. */
const struct proto_message *proto_message_nth(const struct proto_set *set, size_t index);

static inline bool proto_is_map(const struct proto_field *field)
{
    return field->is_repeated && field->message && field->message->is_map_entry;
}

/* The message type of a field's values; for a map, of the map's values. NULL for scalars. */
static inline const struct proto_message *proto_value_type(const struct proto_field *field)
{
    return proto_is_map(field) ? field->message->fields[1].message : field->message;
}

static inline bool proto_is_any(const struct proto_message *message)
{
    return strcmp(message->name, "google.protobuf.Any") == 0;
}

static inline bool proto_is_googles(const struct proto_message *message)
{
    struct bytes name = bytes_of(message->name);
    return bytes_skip(&name, "google.protobuf.");
}
