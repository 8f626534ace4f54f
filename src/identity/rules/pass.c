#include "identity/rules/pass.h"

#include "base/writer.h"
#include "identity/rules/code.h"
#include "identity/rules/lookalikes.h"

/* Pointers repeat the keys above them, so without a bound they could far outgrow the config. */
#define MOST_NOTED (4 * MIB)
#define NOTE_COST ((size_t)256)

const struct place *pass_place(const struct pass *pass, const struct place *place)
{
    if (!place)
        return pass->origin;
    struct place *copy = SCOPE_NEW(pass->scope, struct place);
    *copy = *place;
    const bool has_moved = !place->parent && json_object_get(pass->moved, place->key);
    copy->parent = has_moved ? pass->moved_from : pass_place(pass, place->parent);
    return copy;
}

void pass_note_step(struct pass *pass, const char *rule, const struct place *place,
                    const json_t *from, const json_t *to)
{
    if (!pass->steps || pass->noted > MOST_NOTED)
        return;
    const char *pointer = place_pointer(pass->scope, pass_place(pass, place));
    pass->noted += NOTE_COST + strlen(pointer);
    json_array_append_new(pass->steps, json_pack("{s:s, s:s, s:O*, s:O*}", "rule", rule, "pointer",
                                                 pointer, "from", from, "to", to));
}

void pass_note_taking(struct pass *pass, const char *rule, const struct place *place,
                      const json_t *from, const json_t *to)
{
    pass_note_step(pass, rule, place, from, to);
    if (!pass->takings || pass->takings->size > MOST_NOTED)
        return;
    pass->pointer.scope = pass->scope;
    pass->pointer.size = 0;
    place_append(&pass->pointer, pass_place(pass, place));
    write_object(pass->takings, NULL);
    write_text(pass->takings, "rule", rule);
    write_bytes(pass->takings, "pointer", buffer_bytes(&pass->pointer));
    write_object_end(pass->takings);
}

void pass_keep_taken(struct pass *pass, const char *pointer, json_t *value)
{
    if (!pass->taken)
        pass->taken = scope_json(pass->scope, json_object());
    json_object_set_nocheck(pass->taken, pointer, value);
}

static void keep(struct pass *pass, const struct place *place, json_t *value)
{
    if (pass->noted <= MOST_NOTED) {
        pass->pointer.scope = pass->scope;
        pass->pointer.size = 0;
        place_append(&pass->pointer, place);
        pass->noted += NOTE_COST + pass->pointer.size;
        pass_keep_taken(pass, buffer_text(&pass->pointer), value);
    }
}

/* What is cleared is in no ID, so masking it on a mere suspicion cannot merge two configs. */
void pass_take_masked(struct pass *pass, const char *rule, const struct place *place,
                      const char *key, json_t *value)
{
    value = lookalikes_mask_secrets(pass->scope, key, value);
    pass_note_taking(pass, rule, place, value, NULL);
    keep(pass, place, value);
}

enum walk_action pass_take(struct pass *pass, enum list list, const struct match *match)
{
    if (code_is_entry(match->place, match->value))
        return WALK_PAST;
    if (list == LIST_CLEAR) {
        pass_take_masked(pass, list_name(list), match->place, match->place->key, match->value);
        return WALK_REMOVE;
    }
    /* A field at its default is left out, but still counts: another value gives another ID. */
    if (list == LIST_DEFAULTS)
        pass_note_step(pass, list_name(list), match->place, match->value, NULL);
    else
        pass_note_taking(pass, list_name(list), match->place, match->value, NULL);
    keep(pass, match->place, match->value);
    return WALK_REMOVE;
}

void pass_walk(struct pass *pass, enum list list, struct walk walk)
{
    walk.context = walk.context ? walk.context : pass;
    patterns_walk(&pass->ruleset->lists[list].patterns, pass->config, &walk);
}
