/* What the JSON, text and binary readers share. Each first makes a "plain" tree, in which a
 * well-known type such as Duration is an ordinary message. message_finish then "folds" those into
 * their special JSON forms, such as "1.5s". A `json_t *` result is a new reference, or NULL after
 * an error. */
#pragma once

#include "config/formats/proto/proto.h"

struct reading {
    struct error *err;
    int depth;
    size_t values;
    size_t packed; /* bytes put into, or taken out of, an Any */
    bool has_well_known;
    bool keeps_digits; /* JSON's floats are not rounded to 32 bits */
};

/* Call these around the fields of each message. */
bool message_enter(struct reading *reading, const struct proto_message *message,
                   const struct place *place);
void message_leave(struct reading *reading);

/* The field of that name, or NULL after an error. */
const struct proto_field *message_field(struct reading *reading,
                                        const struct proto_message *message, struct bytes name,
                                        const struct place *place);

/*
 * Sets a field of the message at `place`, or adds an element or a map's entry to it. Takes over
 * `value`.
 */
bool message_put(struct reading *reading, const struct proto_message *message, json_t *object,
                 const struct proto_field *field, json_t *value, const struct place *place);

/* Where the next value of `field` will stand in `object`, the message at `place`. */
const struct place *message_next_place(const json_t *object, const struct proto_field *field,
                                       const struct place *place, struct place storage[2]);

/* What a field that is absent stands for. */
json_t *message_default(const struct proto_field *field);

/* Takes over `plain`, which is NULL if reading failed, and gives the scope the finished tree. */
bool message_finish(struct scope *scope, struct reading *reading,
                    const struct proto_message *message, json_t *plain, const struct place *place,
                    json_t **tree);

json_t *message_from_json(struct reading *reading, const struct proto_message *message,
                          const json_t *json, const struct place *place);
json_t *message_from_binary(struct reading *reading, const struct proto_message *message,
                            struct bytes bytes, const struct place *place);
