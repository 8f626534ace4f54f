/* Splits a corpus config between the stages `preprocessed` and `encoded`. */
#include "identity/rules/rules.h"

static enum walk_action move_field(void *context, struct match *match)
{
    const struct pass *encoder = context;
    json_object_set_nocheck(encoder->config, match->place->key, match->value);
    return WALK_REMOVE;
}

/* Whether the top-level key that a pointer begins with is the encoder's. */
static bool is_for_encoder(const struct pass *pass, const char *pointer)
{
    SCOPE(scope);
    const struct place *place = PLACE_KEY(NULL, pointer_next_key(&scope, &pointer));
    const struct rule_list *list = &pass->ruleset->lists[LIST_ENCODER];
    for (size_t i = 0; i < list->count; i++)
        if (segment_matches(list->rules[i]->fields.items->segments, place, NULL))
            return true;
    return false;
}

struct pass rules_split_encoder(struct pass *pass)
{
    struct pass encoder = *pass;
    encoder.config = scope_json(pass->scope, json_object());
    encoder.taken = NULL;
    encoder.pointer = (struct buffer){0};
    pass_walk(pass, LIST_ENCODER, (struct walk){&encoder, .visit = move_field});

    const char *pointer;
    json_t *value;
    void *next;
    json_object_foreach_safe (pass->taken, next, pointer, value) {
        if (is_for_encoder(pass, pointer)) {
            pass_keep_taken(&encoder, pointer, value);
            json_object_del(pass->taken, pointer);
        }
    }
    return encoder;
}
