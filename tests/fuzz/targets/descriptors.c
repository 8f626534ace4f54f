#include "fuzz/fuzz.h"

void fuzz(struct scope *scope, struct bytes input)
{
    const struct proto_set *set;
    struct error err;
    if (!proto_set_open(scope, input, &set, &err))
        return;
    /* Whatever is accepted must be safe to read with, so give each field an empty value. */
    const struct proto_message *type;
    for (size_t i = 0; (type = proto_message_nth(set, i)); i++) {
        for (size_t j = 0; j < type->field_count; j++) {
            const struct proto_field *field = &type->fields[j];
            struct buffer wire = {.scope = scope};
            wire_put(&wire, &(struct wire_field){field->number, proto_traits[field->type].wire,
                                                 .value = 0});
            json_t *tree;
            if (proto_read_binary(scope, type, buffer_bytes(&wire), NULL, &tree, &err))
                proto_read_json(scope, type, tree, NULL, &tree, &err);
        }
    }
}
