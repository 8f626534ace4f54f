#include "reuse/keys/conditions.h"

#include "config/members.h"
#include "config/tree.h"

/* The equivalence by which each code was reached, in a search that began at the asker's. */
struct waypoint {
    const struct id *code;
    const struct equivalence *by;
    const struct waypoint *before;
};

static bool is_reached(const struct waypoint *points, size_t count, const struct id *code)
{
    while (count--)
        if (id_equal(points[count].code, code))
            return true;
    return false;
}

/*
 * Marks the fewest equivalences that lead from the asker's code to the peer's. Of two between the
 * same codes it takes the newer, so that declaring again brings the files up to date.
 */
static void mark_path(const struct equivalences *all, const struct peer *peer, bool *is_used)
{
    SCOPE(scope);
    struct waypoint *points = SCOPE_ARRAY(&scope, struct waypoint, all->count + 1);
    size_t count = 1;
    points[0].code = &peer->asker->key.code;
    const struct model_family *family = NULL;
    for (size_t i = 0; i < all->count; i++)
        if (is_used[i] && all->items[i].family)
            family = all->items[i].family;

    for (const struct waypoint *at = points; at < points + count; at++) {
        if (id_equal(at->code, &peer->key.code)) {
            for (size_t i = 0; at->by && i < all->count; i++)
                is_used[i] &= id_equal(&all->items[i].codes[0], &all->items[i].codes[1]);
            for (; at->by; at = at->before)
                is_used[at->by - all->items] = true;
            return;
        }
        for (const struct equivalence *it = all->items + all->count; it-- > all->items;)
            for (size_t side = 0; family && it->family == family && side < 2; side++)
                if (id_equal(&it->codes[side], at->code) &&
                    !is_reached(points, count, &it->codes[!side]))
                    points[count++] = (struct waypoint){&it->codes[!side], it, at};
    }
}

static void mark_trails(const struct equivalences *all, const struct peer *peer, bool *is_used)
{
    SCOPE(scope);
    struct buffer both = {.scope = &scope};
    buffer_add_bytes(&both, peer->key.trail);
    buffer_add_bytes(&both, peer->asker->key.trail);
    const struct bytes between = trail_finish(&both);
    for (size_t i = 0; i < all->count; i++)
        is_used[i] = trail_has(between, STEP_CHANGE, &all->items[i].id);
}

static bool has_files(const struct equivalences *all)
{
    for (size_t i = 0; i < all->count; i++)
        if (json_object_size(all->items[i].files) > 0)
            return true;
    return false;
}

void conditions_mark_used(const struct equivalences *all, const struct peer *peer, bool *is_used)
{
    mark_trails(all, peer, is_used);
    if (has_files(all))
        mark_path(all, peer, is_used);
}

/* One set of inputs, as it is put together for an asker. */
struct draft {
    const struct conditions *conditions;
    const struct peer *asker;
    const json_t *recorded;
    json_t *digests;
    json_t *edited;
    json_t *rests_on;
    json_t *declared;
};

/* Follows the declared edits of an input from `digest` to `wanted`, and notes those on the way. */
static bool follow_edits(struct draft *draft, const char *name, const json_t *digest,
                         const json_t *wanted, json_t *seen)
{
    static const char *const ends[] = {"from", "to"};
    if (json_equal(digest, wanted))
        return true;
    if (json_object_get(seen, json_string_value(digest)))
        return false;
    json_object_set(seen, json_string_value(digest), json_true());

    const struct equivalences *all = draft->conditions->all;
    for (const struct equivalence *it = all->items; it < all->items + all->count; it++) {
        if (!trail_has(draft->asker->key.trail, STEP_INPUTS, &it->id))
            continue;
        size_t index;
        json_t *edit;
        json_array_foreach (it->inputs, index, edit) {
            for (size_t end = 0; end < 2 && strcmp(member_text(edit, "name"), name) == 0; end++) {
                if (json_equal(member_get(edit, ends[end]), digest) &&
                    follow_edits(draft, name, member_get(edit, ends[!end]), wanted, seen)) {
                    json_object_set(draft->rests_on, id_hex(&it->id).text, json_true());
                    return true;
                }
            }
        }
    }
    return false;
}

/* An input may be required twice. Then the digest that is kept is one that fails, if either does.
 */
static bool require(struct draft *draft, const char *name, json_t *digest)
{
    SCOPE(scope);
    json_t *given = json_object_get(draft->conditions->given, name);
    const json_t *earlier = json_object_get(draft->digests, name);
    if (earlier && !json_equal(earlier, given))
        return false;
    if (json_is_string(given) && !json_equal(given, digest) &&
        follow_edits(draft, name, digest, given, scope_json(&scope, json_object()))) {
        digest = given;
        if (json_object_get(draft->recorded, name))
            json_object_set_nocheck(draft->edited, name, given);
    }
    json_object_set_new_nocheck(draft->digests, name, json_copy(digest));
    return true;
}

/* A file is named by its path, or by `code:` and its path if only its syntax counts. */
static const char *path_of(const char *name)
{
    struct bytes path = bytes_of(name);
    bytes_skip(&path, "code:");
    return path.data;
}

static bool has_file(const json_t *names, const char *name)
{
    SCOPE(scope);
    return json_object_get(names, path_of(name)) ||
           json_object_get(names, scope_format(&scope, "code:%s", path_of(name)));
}

/* The project's files, unlike variables, stages' outputs and files elsewhere. */
static bool is_in_project(const char *name)
{
    const char *path = path_of(name);
    return *path && *path != '/' && !strchr(path, ':');
}

/*
 * Whether `files` and the result's own inputs cover each file of the project that the code reads.
 * If not, as when it reads a whole directory, any of the files may matter.
 */
static bool covers(const struct draft *draft, const json_t *files, const json_t *reads)
{
    const char *name;
    json_t *unused;
    json_object_foreach ((json_t *)reads, name, unused)
        if (is_in_project(name) && !has_file(draft->recorded, name) && !has_file(files, name))
            return false;
    return true;
}

/* A tree, such as data/ with two stars, is read if anything in it is. */
static bool is_read(const json_t *reads, const char *name)
{
    const size_t size = strlen(name);
    if (size < 3 || strcmp(name + size - 3, "/**") != 0)
        return has_file(reads, name);
    const char *read;
    json_t *unused;
    json_object_foreach ((json_t *)reads, read, unused)
        if (strncmp(path_of(read), name, size - 2) == 0 ||
            (strcmp(name, "./**") == 0 && is_in_project(read)))
            return true;
    return false;
}

/* `code` has the files that are code on the way, which the models' IDs have pinned already. */
static void require_files(struct draft *draft, const struct equivalence *equivalence,
                          const json_t *code, const json_t *reads)
{
    const bool is_narrowed = reads && !id_equal(&equivalence->codes[0], &equivalence->codes[1]) &&
                             covers(draft, equivalence->files, reads);
    const char *name;
    json_t *digest;
    json_object_foreach ((json_t *)equivalence->files, name, digest)
        if (!json_object_get(code, path_of(name)) &&
            (!is_narrowed || !is_in_project(name) || is_read(reads, name)) &&
            require(draft, name, digest))
            json_object_set_nocheck(draft->declared, name, json_true());
}

static struct input_set *make_set(const struct conditions *conditions, const struct peer *asker,
                                  const json_t *reads, const struct input_set *recorded,
                                  const bool *is_used)
{
    struct scope *scope = conditions->scope;
    const struct equivalences *all = conditions->all;
    struct draft draft = {conditions,
                          asker,
                          recorded ? recorded->digests : NULL,
                          scope_json(scope, json_object()),
                          scope_json(scope, json_object()),
                          scope_json(scope, json_object()),
                          scope_json(scope, json_object())};
    const char *name;
    json_t *digest;
    json_object_foreach ((json_t *)draft.recorded, name, digest)
        require(&draft, name, digest);

    json_t *code = scope_json(scope, json_object());
    for (size_t i = 0; i < all->count; i++)
        for (size_t side = 0; is_used[i] && all->items[i].family && side < 2; side++)
            json_object_foreach (
                member_get(all->items[i].sides[side].stages[STAGE_MODEL]->config, "code"), name,
                digest)
                json_object_set_nocheck(code, name, json_true());
    for (size_t i = 0; i < all->count; i++)
        if (is_used[i])
            require_files(&draft, &all->items[i], code, reads);

    struct input_set *set = SCOPE_NEW(scope, struct input_set);
    *set = (struct input_set){.digests = draft.digests,
                              .edited = draft.edited,
                              .rests_on = draft.rests_on,
                              .declared = draft.declared};
    inputs_compare(scope, set, conditions->given);
    if (recorded) {
        set->id = recorded->id;
        set->text = recorded->text;
    }
    return set;
}

/* Appends what decides a set, apart from the inputs that were recorded. False if nothing does. */
static bool describe(const struct equivalences *all, const struct peer *asker, const bool *is_used,
                     struct buffer *out)
{
    const size_t start = out->size;
    for (size_t i = 0; i < all->count; i++) {
        if (is_used[i] && json_object_size(all->items[i].files) > 0)
            buffer_format(out, "f%zu", i);
        if (trail_has(asker->key.trail, STEP_INPUTS, &all->items[i].id))
            buffer_format(out, "i%zu", i);
    }
    const bool matters = out->size > start;
    buffer_add_bytes(out, id_bytes(&asker->key.code));
    return matters;
}

void conditions_apply(struct conditions *conditions, const struct peer *asker, const json_t *reads,
                      struct checkpoint *checkpoints, size_t count)
{
    SCOPE(scope);
    const struct equivalences *all = conditions->all;
    bool *is_used = SCOPE_ARRAY(&scope, bool, all->count);
    const bool may_need_files = has_files(all);
    struct buffer recipe = {.scope = &scope};
    bool matters = false;
    if (!conditions->made)
        conditions->made = scope_json(conditions->scope, json_object());

    for (struct checkpoint *it = checkpoints; it < checkpoints + count; it++) {
        if (it == checkpoints || it->peer != it[-1].peer) {
            if (may_need_files)
                conditions_mark_used(all, it->peer, is_used);
            recipe.size = 0;
            buffer_add_bytes(&recipe, id_bytes(&(struct id){0}));
            matters = describe(all, asker, is_used, &recipe);
        }
        /* A set that was not fetched serves nobody, and must stay so. */
        if (!matters || (it->inputs && !it->inputs->digests))
            continue;
        memcpy(recipe.data, it->inputs ? &it->inputs->id : &(struct id){0}, ID_SIZE);
        const json_t *known = json_object_getn(conditions->made, recipe.data, recipe.size);
        if (known) {
            memcpy((void *)&it->inputs, json_string_value(known), sizeof(struct input_set *));
            continue;
        }
        it->inputs = make_set(conditions, asker, reads, it->inputs, is_used);
        json_object_setn_new_nocheck(
            conditions->made, recipe.data, recipe.size,
            json_stringn_nocheck((const char *)&it->inputs, sizeof(struct input_set *)));
    }
}
