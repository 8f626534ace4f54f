/*
 * Protobuf messages in any of their three forms, to one tree: the message's JSON, spelt one way.
 *
 * - Keys are the fields' own names. A field without presence is left out at its default value, and
 *   so is an empty list or map.
 * - Integers are as in config/tree.h, enums are names, and bytes are base64 with padding.
 * - A float is the shortest decimal that reads back as the same float.
 * - Google's well-known types have their special JSON forms.
 *
 * An unknown field or enum value, and two members of one oneof, are refused. `place` is where the
 * message stands, for errors, which never quote a value. The scope owns the tree.
 */
#pragma once

#include "config/formats/proto/descriptor.h"
#include "config/place.h"

enum {
    PROTO_MAX_DEPTH = 60, /* in messages, each of which may be two levels of a tree */
    PROTO_MAX_VALUES = 500000,
    PROTO_MAX_PACKED_MIB = 32, /* the total inside Any messages; nested ones count at each level */
};

/* What stands before a binary message that is sent as a string. */
#define PROTO_BINARY_PREFIX "base64:"

bool proto_read_json(struct scope *scope, const struct proto_message *message, const json_t *json,
                     const struct place *place, json_t **tree, struct error *err);
bool proto_read_text(struct scope *scope, const struct proto_message *message, struct bytes text,
                     const struct place *place, json_t **tree, struct error *err);
bool proto_read_binary(struct scope *scope, const struct proto_message *message, struct bytes bytes,
                       const struct place *place, json_t **tree, struct error *err);

/* As proto_read_json, but a float keeps the digits of a double. */
bool proto_read_json_unrounded(struct scope *scope, const struct proto_message *message,
                               const json_t *json, const struct place *place, json_t **tree,
                               struct error *err);

/* An object is JSON. A string is text format, or PROTO_BINARY_PREFIX and then binary. */
bool proto_read(struct scope *scope, const struct proto_message *message, const json_t *config,
                const struct place *place, json_t **tree, struct error *err);

/* A new reference to such a string, for a binary message. */
json_t *proto_binary_string(struct bytes wire);

/* The name of the first field in such a config. It is empty if there is none, and for binary. */
struct bytes proto_first_name(const json_t *config);

/*
 * Gives each message in `tree` the values that its absent fields stand for: proto3's zeros,
 * proto2's declared defaults, and an enum's first value. False if there would be too many.
 */
bool proto_put_back(const struct proto_message *message, json_t *tree);

/* Appends the fields of a tree that was read as `message` and holds no well-known type. */
void proto_write_binary(struct buffer *out, const struct proto_message *message,
                        const json_t *tree);
