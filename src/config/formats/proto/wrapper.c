#include "config/formats/proto/wrapper.h"

bool proto_read_one_of(struct scope *scope, const struct proto_message *const *types,
                       const json_t *config, const struct place *place,
                       const struct proto_message **type, json_t **tree, struct error *err)
{
    const struct bytes name = proto_first_name(config);
    for (size_t i = 0; (*type = types[i]); i++) {
        if (name.size && proto_field_named(*type, name))
            return proto_read(scope, *type, config, place, tree, err);
        if (name.size == 0 && proto_read(scope, *type, config, place, tree, err))
            return true;
    }
    *type = types[0];
    return proto_read(scope, *type, config, place, tree, err);
}

size_t proto_find(const struct proto_message *type, json_t *tree,
                  const struct proto_message *wanted, json_t **found)
{
    if (type == wanted) {
        *found = tree;
        return 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const struct proto_field *field = &type->fields[i];
        if (!field->message || field->is_repeated)
            continue;
        json_t *value = json_object_get(tree, field->name);
        if (json_is_object(value))
            count += proto_find(field->message, value, wanted, found);
    }
    return count;
}
