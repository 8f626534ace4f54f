#include "config/match/patterns.h"

#include "config/tree.h"

#include <stdio.h>

struct ending {
    struct ending *next;
    struct target target;
};

struct state {
    const struct segment *segment; /* the wildcard that leads here, if one does */
    struct state *sibling;         /* the next such state under the same parent */
    struct state *wildcards;
    struct state *deep;
    json_t *keys;        /* each key that leads on, and the number of its state */
    uint64_t key_filter; /* a bit for each key's first two bytes, to skip most failing look-ups */
    bool has_positions;
    struct ending *endings;
};

static uint64_t key_filter_bit(const char *key)
{
    const unsigned first = (unsigned char)key[0];
    return (uint64_t)1 << (first ? (first * 7 + (unsigned char)key[1]) % 64 : 0);
}

static struct state *new_state(struct scope *scope, struct patterns *patterns)
{
    const size_t count = patterns->state_count++;
    if (!patterns->states || (count & (count - 1)) == 0)
        patterns->states =
            scope_resize(scope, patterns->states, (2 * count + 1) * sizeof *patterns->states);
    return patterns->states[count] = SCOPE_NEW(scope, struct state);
}

static inline struct state *follow_key(const struct patterns *patterns, const struct state *state,
                                       const char *key)
{
    const json_t *number =
        state->key_filter & key_filter_bit(key) ? json_object_get(state->keys, key) : NULL;
    return number ? patterns->states[json_integer_value(number)] : NULL;
}

static struct state *key_state(struct scope *scope, struct patterns *patterns, struct state *from,
                               const char *key)
{
    struct state *state = follow_key(patterns, from, key);
    if (state)
        return state;
    if (!from->keys)
        from->keys = scope_json(scope, json_object());
    json_object_set_new_nocheck(from->keys, key, json_integer((json_int_t)patterns->state_count));
    from->key_filter |= key_filter_bit(key);
    from->has_positions |= path_key_is_position(key);
    return new_state(scope, patterns);
}

static struct state *wildcard_state(struct scope *scope, struct patterns *patterns,
                                    struct state *from, const struct segment *segment)
{
    struct state **link = segment->kind == SEGMENT_DEEP ? &from->deep : &from->wildcards;
    while (*link && !bytes_equal((*link)->segment->text, segment->text))
        link = &(*link)->sibling;
    if (!*link) {
        *link = new_state(scope, patterns);
        (*link)->segment = segment;
        patterns->wildcard_count++;
    }
    return *link;
}

static bool add_from(struct scope *scope, struct patterns *patterns, struct state *state,
                     const struct path *path, size_t at, const void *rule)
{
    if (at == path->count) {
        struct ending *ending = SCOPE_NEW(scope, struct ending);
        *ending = (struct ending){state->endings, {rule, patterns->next_rank++}};
        state->endings = ending;
        return true;
    }
    const struct segment *segment = &path->segments[at];
    const bool has_keys = segment->kind == SEGMENT_KEYS;
    for (size_t i = 0; i < (has_keys ? segment->count : 1); i++) {
        struct state *next = has_keys ? key_state(scope, patterns, state, segment->parts[i])
                                      : wildcard_state(scope, patterns, state, segment);
        if (++patterns->segment_count > PATTERNS_MAX_SEGMENTS ||
            patterns->wildcard_count > PATTERNS_MAX_WILDCARDS ||
            !add_from(scope, patterns, next, path, at + 1, rule))
            return false;
    }
    return true;
}

bool patterns_add_path(struct scope *scope, struct patterns *patterns, const struct path *path,
                       const void *rule)
{
    struct state *root = patterns->states ? patterns->states[0] : new_state(scope, patterns);
    return add_from(scope, patterns, root, path, 0, rule);
}

bool patterns_add_name(struct scope *scope, struct patterns *patterns, const char *name,
                       const void *rule)
{
    names_add(scope, &patterns->names, name, (struct target){rule, patterns->next_rank++});
    return patterns->names.count <= PATTERNS_MAX_NAMES;
}

/* The walk runs the trie as a nondeterministic automaton, and keeps the live states of every level
 * on one stack. A path has at most one `**`, so no state is reached in two ways, and a level never
 * holds more states than the trie. That bounds the work for each field. */
struct walker {
    const struct patterns *patterns;
    const struct walk *walk;
    struct scope *scope;
    const struct state **stack;
    size_t size;
    size_t capacity;
    bool has_stopped;
};

static void grow_stack(struct walker *walker)
{
    walker->capacity *= 2;
    walker->stack = memcpy(SCOPE_ARRAY(walker->scope, struct state *, walker->capacity),
                           walker->stack, walker->size * sizeof *walker->stack);
}

static inline void push(struct walker *walker, const struct state *state)
{
    for (; state; state = state->deep) {
        if (walker->size == walker->capacity)
            grow_stack(walker);
        walker->stack[walker->size++] = state;
    }
}

static void push_positions(struct walker *walker, const struct state *state, size_t index)
{
    if (!walker->walk->is_loose) {
        char position[24];
        snprintf(position, sizeof position, "%zu", index);
        push(walker, follow_key(walker->patterns, state, position));
        return;
    }
    const char *key;
    json_t *number;
    json_object_foreach (state->keys, key, number)
        if (path_key_is_position(key))
            push(walker, follow_key(walker->patterns, state, key));
}

static bool loosely_matches(const struct segment *segment, const struct match *match)
{
    return segment->kind == SEGMENT_ELEMENT && !match->place->key && json_is_object(match->value) &&
           !json_object_get(match->value, segment->member);
}

static void push_successors(struct walker *walker, const struct state *state,
                            const struct match *match)
{
    if (state->segment && state->segment->kind == SEGMENT_DEEP)
        push(walker, state);
    if (match->place->key)
        push(walker, follow_key(walker->patterns, state, match->place->key));
    else if (state->has_positions)
        push_positions(walker, state, match->place->index);
    for (const struct state *next = state->wildcards; next; next = next->sibling)
        if (segment_matches(next->segment, match->place, match->value) ||
            (walker->walk->is_loose && loosely_matches(next->segment, match)))
            push(walker, next);
}

static enum walk_action visit(struct walker *walker, size_t first, struct match *match)
{
    const struct walk *walk = walker->walk;
    if (walker->has_stopped || (walk->wants && !walk->wants(match->value)))
        return WALK_INTO;

    struct choice choice = {walk->accepts, walk->context, match->value, NULL};
    for (size_t i = first; i < walker->size; i++)
        for (const struct ending *ending = walker->stack[i]->endings; ending; ending = ending->next)
            choice_offer(&choice, &ending->target);
    if (walker->patterns->names.count && match->place->key)
        names_match(&walker->patterns->names, bytes_of(match->place->key), &choice);

    match->target = choice.best;
    return match->target || walk->visits_all ? walk->visit(walk->context, match) : WALK_INTO;
}

/* Checked before any matching, because most values are scalars that the walk does not want. */
static inline bool is_skipped(const struct walker *walker, const json_t *value)
{
    return walker->has_stopped ||
           (walker->walk->wants && !tree_is_container(value) && !walker->walk->wants(value));
}

static void walk_inside(struct walker *walker, size_t first, struct match *parent);

/* The parent's states run from `above` to the top of the stack. False to remove the value. */
static bool walk_value(struct walker *walker, size_t above, struct match *match)
{
    const size_t first = walker->size;
    for (size_t i = above; i < first; i++)
        push_successors(walker, walker->stack[i], match);
    if (walker->size == first && !walker->patterns->names.count && !walker->walk->visits_all)
        return true;

    const bool has_inside = tree_is_container(match->value);
    if (has_inside && walker->walk->is_deepest_first)
        walk_inside(walker, first, match);
    const enum walk_action action = visit(walker, first, match);
    if (has_inside && !walker->walk->is_deepest_first && action == WALK_INTO)
        walk_inside(walker, first, match);
    walker->size = first;
    walker->has_stopped |= action == WALK_STOP;
    return action != WALK_REMOVE;
}

static void walk_members(struct walker *walker, size_t first, struct match *parent)
{
    json_t *object = parent->value;
    for (void *at = json_object_iter(object), *next; at; at = next) {
        next = json_object_iter_next(object, at);
        json_t *value = json_object_iter_value(at);
        if (is_skipped(walker, value))
            continue;
        const char *key = json_object_iter_key(at);
        struct match match = {parent, PLACE_KEY(parent->place, key), .value = value};
        if (!walk_value(walker, first, &match))
            json_object_del(object, key);
        else if (match.replacement)
            json_object_iter_set_new(object, at, match.replacement);
    }
}

/* Compacts the array in one pass, since removing elements one by one would take quadratic time. */
static void walk_elements(struct walker *walker, size_t first, struct match *parent)
{
    json_t *array = parent->value;
    size_t size = json_array_size(array);
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        struct match match = {parent, PLACE_INDEX(parent->place, i),
                              .value = json_array_get(array, i)};
        if (!is_skipped(walker, match.value) && !walk_value(walker, first, &match))
            continue;
        if (match.replacement)
            json_array_set_new(array, kept, match.replacement);
        else if (kept < i)
            json_array_set(array, kept, match.value);
        kept++;
    }
    while (size > kept)
        json_array_remove(array, --size);
}

static void walk_inside(struct walker *walker, size_t first, struct match *parent)
{
    if (json_is_object(parent->value))
        walk_members(walker, first, parent);
    else if (json_is_array(parent->value))
        walk_elements(walker, first, parent);
}

void patterns_walk(const struct patterns *patterns, json_t *root, const struct walk *walk)
{
    if (!patterns->states && !patterns->names.count && !walk->visits_all)
        return;
    SCOPE(scope);
    const struct state *stack[32];
    struct walker walker = {patterns, walk, &scope, stack, .capacity = ARRAY_LEN(stack)};
    push(&walker, patterns->states ? patterns->states[0] : NULL);
    walk_inside(&walker, 0, &(struct match){.value = root});
}

static bool is_string(const json_t *value)
{
    return json_is_string(value);
}

void walk_strings(const json_t *root, walk_visitor *visit_string, void *context)
{
    static const struct patterns none;
    patterns_walk(&none, (json_t *)root,
                  &(struct walk){context, visit_string, is_string, .visits_all = true});
}
