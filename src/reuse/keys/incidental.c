#include "reuse/keys/incidental.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/references.h"

struct search {
    const struct patterns *patterns;
    json_t *words;   /* that counted values refer to. True if one may mean a whole section */
    json_t *counted; /* the config less what is left out so far */
    bool has_any;
};

static enum walk_action note_any(void *context, struct match *match)
{
    (void)match;
    ((struct search *)context)->has_any = true;
    return WALK_STOP;
}

static bool note_word(void *context, struct bytes word)
{
    json_t *words = context;
    if (!json_is_true(json_object_getn(words, word.data, word.size)))
        json_object_setn_nocheck(words, word.data, word.size,
                                 json_boolean(word.data[word.size] != '.'));
    return false;
}

static enum walk_action note_words(void *context, struct match *match)
{
    references_any_operand(tree_bytes(match->value), note_word, context);
    return WALK_PAST;
}

static enum walk_action drop_unless_named(void *context, struct match *match)
{
    const struct search *search = context;
    if (!match->place->key || json_object_get(search->words, match->place->key))
        return WALK_PAST;
    for (const struct place *above = match->place->parent; above; above = above->parent)
        if (above->key && json_is_true(json_object_get(search->words, above->key)))
            return WALK_PAST;
    return WALK_REMOVE;
}

json_t *incidental_drop(struct scope *scope, const struct profile *profile, json_t *config)
{
    struct search search = {&profile->incidental, .has_any = false};
    patterns_walk(search.patterns, config, &(struct walk){&search, .visit = note_any});
    if (!search.has_any)
        return config;

    /* A field that has to stay counts, and may in turn refer to another. */
    search.words = scope_json(scope, json_object());
    for (json_t *before = NULL; !before || !tree_equal(before, search.counted);) {
        before = search.counted;
        search.counted = scope_json(scope, json_deep_copy(config));
        patterns_walk(search.patterns, search.counted,
                      &(struct walk){&search, .visit = drop_unless_named});
        walk_strings(search.counted, note_words, search.words);
    }
    return search.counted;
}
