#include "reuse/keys/equivalence.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/profile/revision.h"
#include "reuse/keys/fields.h"
#include "reuse/keys/incidental.h"

const struct model_family *equivalences_family(const struct equivalences *all,
                                               const struct id *corpus)
{
    for (size_t i = 0; i < all->family_count; i++)
        if (id_equal(&all->families[i].corpus, corpus))
            return &all->families[i];
    return NULL;
}

static bool is_made_under(const struct profile *profile, const struct node *node)
{
    return strcmp(profile_rules_of_node(profile, node->kind)->name, node->rules) == 0;
}

const struct equivalence *equivalences_migration(const struct equivalences *all,
                                                 const struct chain *chain)
{
    for (const struct equivalence *it = all->items; it < all->items + all->count; it++) {
        const struct profile *old =
            it->profiles[0] ? catalog_find(all->catalog, it->profiles[0]) : NULL;
        if (old && is_made_under(old, chain->stages[STAGE_MODEL]) &&
            is_made_under(old, chain->stages[STAGE_ENCODED]))
            return it;
    }
    return NULL;
}

/* Leaves the chain alone if the new profile would refuse it, or find another budget in it. */
static bool migrate(struct scope *scope, const struct catalog *catalog,
                    const struct equivalence *migration, struct chain *chain)
{
    const struct profile *old = catalog_find(catalog, migration->profiles[0]);
    const struct profile *new = catalog_find(catalog, migration->profiles[1]);
    struct chain moved = *chain;
    if (!new || !revision_keeps_budget(old, new, chain->stages[STAGE_MODEL]))
        return false;
    for (enum stage stage = STAGE_PREPROCESSED; stage <= STAGE_MODEL; stage++)
        if (chain->stages[stage] &&
            !(moved.stages[stage] = revision_redo(scope, new, chain->stages[stage])))
            return false;
    *chain = moved;
    return true;
}

struct chain equivalences_prepare(struct scope *scope, const struct equivalences *all,
                                  const struct chain *chain, struct buffer *trail)
{
    struct chain prepared = *chain;
    /* The count ends a circle of migrations, which imports could put together. */
    for (size_t i = 0; i < all->count; i++) {
        const struct equivalence *migration = equivalences_migration(all, &prepared);
        if (!migration || !migrate(scope, all->catalog, migration, &prepared))
            break;
        const struct step step = step_of(STEP_CHANGE, &migration->id);
        buffer_append(trail, &step, sizeof step);
    }

    const struct node *model = prepared.stages[STAGE_MODEL];
    const struct profile *profile = catalog_find(all->catalog, model->rules);
    json_t *config = profile ? incidental_drop(scope, profile, model->config) : model->config;
    if (config != model->config) {
        struct node *plain = SCOPE_NEW(scope, struct node);
        *plain = *model;
        plain->config = config;
        prepared.stages[STAGE_MODEL] = plain;
    }
    return prepared;
}

const char *equivalence_inputs_field(struct scope *scope, const struct equivalence *equivalence)
{
    return scope_format(scope, "inputs %s", id_hex(&equivalence->id).text);
}

json_t *equivalence_free_fields(struct scope *scope, const struct equivalence *equivalence)
{
    /* A request has one corpus config, whose fields are shared out between two stages. */
    static const char *const prefixes[][2] = {{"/corpus/", "/preprocessed/"},
                                              {"/corpus/", "/encoded/"},
                                              {"/model/command/", "/model/~command/"},
                                              {"/model/", "/model/"}};
    json_t *names = scope_json(scope, json_object());
    for (size_t i = 0; i < json_array_size(equivalence->any_value); i++) {
        for (size_t at = 0; at < ARRAY_LEN(prefixes); at++) {
            struct bytes rest = tree_bytes(json_array_get(equivalence->any_value, i));
            if (bytes_skip(&rest, prefixes[at][0]))
                json_object_set(names, scope_format(scope, "%s%s", prefixes[at][1], rest.data),
                                json_true());
        }
    }
    return names;
}

static void add_field(struct buffer *equation, const char *name, const json_t *left,
                      const json_t *right)
{
    const struct equated field = {name, left, right, .left_is_any = false};
    buffer_append(equation, &field, sizeof field);
}

/* Says that a field does not matter to the models that have the code and profile of `fields`. */
static void free_field(struct rewriting *rewriting, const json_t *fields, const char *name,
                       struct bytes trail)
{
    const json_t *code = json_object_get(fields, FIELD_CODE);
    const json_t *profile = json_object_get(fields, FIELD_PROFILE);
    const struct equated equation[] = {{FIELD_CODE, code, code, false},
                                       {FIELD_PROFILE, profile, profile, false},
                                       {name, NULL, NULL, true}};
    rewriting_add(rewriting, equation, ARRAY_LEN(equation), trail);
}

static void add_equations(struct scope *scope, const struct equivalences *all,
                          struct equivalence *it)
{
    SCOPE(scratch);
    const struct step step = step_of(STEP_CHANGE, &it->id);
    const struct bytes trail = {(const char *)&step, sizeof step};
    json_t *free_fields = equivalence_free_fields(&scratch, it);
    json_t *names = scope_json(&scratch, json_object());
    json_t *sides[2];
    for (size_t side = 0; side < 2; side++) {
        struct buffer ignored = {.scope = &scratch};
        const struct chain chain = equivalences_prepare(scope, all, &it->sides[side], &ignored);
        sides[side] = fields_of(scope, &chain, it->family->wholes);
        it->codes[side] = fields_code(sides[side]);
        json_object_update(names, sides[side]);
    }

    /* The code and the profile are in the equation even where they are equal, as its conditions. */
    struct buffer equation = {.scope = &scratch};
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        const json_t *left = json_object_get(sides[0], name);
        const json_t *right = json_object_get(sides[1], name);
        if (strcmp(name, FIELD_CODE) == 0 || strcmp(name, FIELD_PROFILE) == 0 ||
            (!tree_equal(left, right) && !json_object_get(free_fields, name)))
            add_field(&equation, name, left, right);
    }
    struct rewriting *rewriting = it->family->rewriting;
    rewriting_add(rewriting, (const struct equated *)equation.data,
                  equation.size / sizeof(struct equated), trail);

    for (size_t side = 0; side < 2; side++) {
        json_object_foreach (free_fields, name, unused)
            free_field(rewriting, sides[side], name, trail);
        if (json_array_size(it->inputs) > 0)
            free_field(rewriting, sides[side], equivalence_inputs_field(&scratch, it),
                       bytes_of(""));
    }
}

static const struct model_family *open_family(struct scope *scope, struct equivalences *all,
                                              const struct id *corpus)
{
    if (!equivalences_family(all, corpus))
        all->families[all->family_count++] =
            (struct model_family){*corpus, scope_json(scope, json_object()), rewriting_new(scope)};
    return equivalences_family(all, corpus);
}

void equivalences_compile(struct scope *scope, struct equivalences *all)
{
    all->families = SCOPE_ARRAY(scope, struct model_family, all->count);
    all->family_count = 0;
    all->is_incomplete = false;
    for (struct equivalence *it = all->items; it < all->items + all->count; it++) {
        if (it->profiles[0] || it->adopts)
            continue;
        it->family = open_family(scope, all, &it->sides[0].stages[STAGE_CORPUS]->id);
        json_object_update(it->family->wholes, equivalence_free_fields(scope, it));
    }
    for (struct equivalence *it = all->items; it < all->items + all->count; it++)
        if (it->family)
            add_equations(scope, all, it);
    for (size_t i = 0; i < all->family_count; i++)
        all->is_incomplete |= !rewriting_complete(all->families[i].rewriting);
}
