/* The types of google/protobuf that have a JSON form of their own. Results as in message.h. */
#pragma once

#include "config/formats/proto/message.h"

bool well_known_is(const struct proto_message *message);

/* Whether a JSON null is a value of the field's type, rather than no value. */
bool well_known_takes_null(const struct proto_field *field);

/* From the special form of a well-known type to an object with its fields. */
json_t *well_known_unfold(struct reading *reading, const struct proto_message *message,
                          const json_t *json, const struct place *place);

/* Turns the plain tree of any message into its finished tree. Modifies `plain`. */
json_t *well_known_fold(struct reading *reading, const struct proto_message *message, json_t *plain,
                        const struct place *place);

/* The type that an Any's URL names, or NULL; and the error for that case. */
const struct proto_message *well_known_any_type(const struct proto_message *any, struct bytes url);
json_t *well_known_refuse_type(const struct place *place, struct error *err);

/* The plain tree of an Any that holds `plain`. */
json_t *well_known_any(struct reading *reading, const struct proto_message *type, struct bytes url,
                       const json_t *plain);
