#include "reuse/keys/fields.h"

#include "config/canonical.h"
#include "config/place.h"
#include "config/tree.h"

struct flattening {
    struct scope *scope;
    const json_t *wholes;
    json_t *fields;
    json_t *section; /* the value of an object's own field, which is an empty object */
    struct buffer name;
};

static void set(struct flattening *flat, json_t *value)
{
    json_object_setn_nocheck(flat->fields, flat->name.data, flat->name.size, value);
}

static void add_value(struct flattening *flat, json_t *value);

static void add_member(struct flattening *flat, const char *key, json_t *value)
{
    const size_t size = flat->name.size;
    place_append(&flat->name, PLACE_KEY(NULL, key));
    add_value(flat, value);
    flat->name.size = size;
}

static void add_value(struct flattening *flat, json_t *value)
{
    if (!json_is_object(value) ||
        json_object_getn(flat->wholes, flat->name.data, flat->name.size)) {
        set(flat, value);
        return;
    }
    set(flat, flat->section);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        add_member(flat, key, member);
}

/* Variables and options vary within a sweep, so they are ordinary fields. */
static void add_code(struct flattening *flat, json_t *code)
{
    json_t *files = json_is_object(code) ? scope_json(flat->scope, json_copy(code)) : code;
    const char *key;
    json_t *value;
    flat->name.size = 0;
    buffer_add(&flat->name, "/model/code");
    json_object_foreach (code, key, value) {
        if (key[0] == '$' || key[0] == '-') {
            add_member(flat, key, value);
            json_object_del(files, key);
        }
    }
    const struct id digest = id_of(files ? canonical_bytes(flat->scope, files) : bytes_of(""));
    json_object_set_new_nocheck(flat->fields, FIELD_CODE, json_string(id_hex(&digest).text));
}

/* The option's name, if the word is one, such as --lr, --lr=0.1 or lr=0.1. Otherwise no data. */
static struct bytes option_in(struct bytes word)
{
    const size_t size = strcspn(word.data, "=");
    const bool is_flag = word.data[0] == '-' && !strchr("0123456789.", word.data[1]);
    return is_flag || word.data[size] == '=' ? (struct bytes){word.data, size} : (struct bytes){0};
}

/*
 * Each option is a field, with the words up to the next option. The words before the first have the
 * empty name. One more field has the options' order. False if an option occurs twice.
 */
static bool split_command(const json_t *command, json_t *options, json_t *order)
{
    json_t *words = tree_array_at(options, "");
    size_t index;
    json_t *word;
    json_array_foreach (command, index, word) {
        const struct bytes name = json_is_string(word) ? option_in(tree_bytes(word)) : bytes_of("");
        if (name.data && json_object_getn(options, name.data, name.size))
            return false;
        if (name.data) {
            words = json_array();
            json_object_setn_new_nocheck(options, name.data, name.size, words);
            json_array_append_new(order, json_stringn_nocheck(name.data, name.size));
        }
        json_array_append(words, word);
    }
    return true;
}

/* No pointer has "~c", so these names are no other field's. */
static bool add_command(struct flattening *flat, const json_t *command)
{
    json_t *options = scope_json(flat->scope, json_object());
    json_t *order = scope_json(flat->scope, json_array());
    if (!json_is_array(command) || json_object_get(flat->wholes, "/model/command") ||
        !split_command(command, options, order))
        return false;
    flat->name.size = 0;
    buffer_add(&flat->name, "/model/~command");
    set(flat, order);
    const char *key;
    json_t *words;
    json_object_foreach (options, key, words)
        add_member(flat, key, words);
    return true;
}

static void add_stage(struct flattening *flat, const char *kind, json_t *config)
{
    flat->name.size = 0;
    add_member(flat, kind, config);
}

json_t *fields_of(struct scope *scope, const struct chain *chain, const json_t *wholes)
{
    struct flattening flat = {scope, wholes, scope_json(scope, json_object()),
                              scope_json(scope, json_object()), .name.scope = scope};
    const struct node *model = chain->stages[STAGE_MODEL];
    json_object_set_new_nocheck(
        flat.fields, FIELD_PROFILE,
        json_pack("[s, s]", model->rules, chain->stages[STAGE_ENCODED]->rules));

    json_t *config = scope_json(scope, json_copy(model->config));
    add_code(&flat, json_object_get(config, "code"));
    json_object_del(config, "code");
    if (add_command(&flat, json_object_get(config, "command")))
        json_object_del(config, "command");
    add_stage(&flat, model->kind, config);
    for (enum stage stage = STAGE_PREPROCESSED; stage < STAGE_MODEL; stage++)
        if (chain->stages[stage])
            add_stage(&flat, stage_name(stage), chain->stages[stage]->config);

    json_t *parents = json_copy(model->parents);
    json_object_set_new(parents, stage_name(STAGE_ENCODED),
                        json_string(id_hex(&chain->stages[STAGE_CORPUS]->id).text));
    json_object_set_new_nocheck(flat.fields, FIELD_PARENTS, parents);
    return flat.fields;
}

struct id fields_code(const json_t *fields)
{
    struct id code = {0};
    id_parse(tree_bytes(json_object_get(fields, FIELD_CODE)), &code);
    return code;
}
