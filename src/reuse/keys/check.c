#include "reuse/keys/check.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/profile/revision.h"
#include "identity/rules/rules.h"
#include "reuse/keys/fields.h"

static bool has_any(const json_t *fields, json_t *names)
{
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused)
        if (json_object_get(fields, name))
            return true;
    return false;
}

static bool check_any_value(const struct equivalence *equivalence, json_t *const fields[2],
                            struct error *err)
{
    SCOPE(scope);
    size_t index;
    json_t *pointer;
    json_array_foreach (equivalence->any_value, index, pointer) {
        const struct equivalence one = {.any_value = scope_json(&scope, json_pack("[O]", pointer))};
        json_t *names = equivalence_free_fields(&scope, &one);
        if (!has_any(fields[0], names) && !has_any(fields[1], names))
            return error_at(err, PLACE_INDEX(PLACE_KEY(NULL, "any_value"), index),
                            "%s is no field of either model; give a pointer such as "
                            "/model/log_every. The content ID, the budget, the code's files and "
                            "the elements of an array cannot hold any value",
                            json_string_value(pointer));
    }
    return true;
}

/* A config may bound its training twice, by epochs and by steps. Only one is taken out of the ID.
 */
static json_t *second_budget(struct scope *scope, const struct profile *profile,
                             const struct node *model)
{
    struct pass pass = {scope, profile_rules(profile, model->kind),
                        .config = scope_json(scope, json_deep_copy(model->config))};
    rules_take_budget(&pass);
    return pass.taken;
}

static bool frees_any_of(const struct equivalence *equivalence, json_t *taken)
{
    SCOPE(scope);
    const char *pointer;
    json_t *unused;
    json_object_foreach (taken, pointer, unused) {
        for (size_t i = 0; i < json_array_size(equivalence->any_value); i++) {
            struct bytes rest = bytes_of(scope_format(&scope, "/model%s", pointer));
            if (bytes_skip(&rest, json_string_value(json_array_get(equivalence->any_value, i))) &&
                (rest.size == 0 || rest.data[0] == '/'))
                return true;
        }
    }
    return false;
}

static bool check_budget(const struct catalog *catalog, const struct equivalence *equivalence,
                         struct error *err)
{
    SCOPE(scope);
    const struct node *models[2];
    const struct profile *profiles[2];
    json_t *budgets[2];
    for (size_t side = 0; side < 2; side++) {
        models[side] = equivalence->sides[side].stages[STAGE_MODEL];
        if (!catalog_require(catalog, models[side]->rules, &profiles[side], err))
            return false;
        budgets[side] = second_budget(&scope, profiles[side], models[side]);
    }
    if (!revision_keeps_budget(profiles[0], profiles[1], models[0]) ||
        !revision_keeps_budget(profiles[1], profiles[0], models[1]))
        return error_set(err, ERROR_INPUT,
                         "the profiles '%s' and '%s' find different budgets in these models, and a "
                         "change to the budget cannot be declared harmless",
                         models[0]->rules, models[1]->rules);
    if (!tree_equal(budgets[0], budgets[1]) || frees_any_of(equivalence, budgets[0]))
        return error_set(err, ERROR_INPUT, "a change to the budget cannot be declared harmless");
    return true;
}

bool equivalence_check(const struct catalog *catalog, const struct equivalence *equivalence,
                       struct error *err)
{
    SCOPE(scope);
    const struct chain *sides = equivalence->sides;
    json_t *const fields[] = {fields_of(&scope, &sides[0], NULL),
                              fields_of(&scope, &sides[1], NULL)};
    if (!id_equal(&sides[0].stages[STAGE_CORPUS]->id, &sides[1].stages[STAGE_CORPUS]->id))
        return error_set(err, ERROR_INPUT,
                         "the two models differ in /corpus/content_id, and a change to the data's "
                         "content cannot be declared harmless");
    if (!tree_equal(json_object_get(fields[0], FIELD_PARENTS),
                    json_object_get(fields[1], FIELD_PARENTS)))
        return error_set(err, ERROR_INPUT,
                         "the two models have different parents, which cannot be declared "
                         "harmless; equate the parents, or two models that have the same");
    if (tree_equal(fields[0], fields[1]) && json_array_size(equivalence->any_value) == 0 &&
        json_array_size(equivalence->inputs) == 0)
        return error_set(err, ERROR_INPUT,
                         "'from' and 'to' are one model, so there is nothing to declare; a budget "
                         "is no part of a model, and a change to it cannot be declared harmless");
    if (equivalence->adopts &&
        json_array_size(equivalence->any_value) + json_array_size(equivalence->inputs) > 0)
        return error_set(
            err, ERROR_INPUT,
            "this gives the withheld results of 'from' to the model that they were made "
            "for; declare 'any_value' and 'inputs' separately");
    return check_any_value(equivalence, fields, err) && check_budget(catalog, equivalence, err);
}

static const struct equivalence *migration_of(const struct equivalences *all, const char *profile)
{
    for (const struct equivalence *it = all->items; it < all->items + all->count; it++)
        if (it->profiles[0] && strcmp(it->profiles[0], profile) == 0)
            return it;
    return NULL;
}

bool equivalence_check_migration(const struct equivalences *all,
                                 const struct equivalence *migration, struct error *err)
{
    const char *const *names = migration->profiles;
    const struct profile *profile;
    if (!catalog_require(all->catalog, names[0], &profile, err))
        return false;
    if (!catalog_require(all->catalog, names[1], &profile, err))
        return error_at(err, PLACE_KEY(NULL, "to"), "there is no profile '%s'", names[1]);
    if (strcmp(names[0], names[1]) == 0)
        return error_at(err, PLACE_KEY(NULL, "to"), "must be another profile");

    /* If the new profile has moved on itself, it might lead back to the old one. */
    for (size_t side = 0; side < 2; side++) {
        const struct equivalence *earlier = migration_of(all, names[side]);
        if (earlier)
            return error_set(err, ERROR_CONFLICT,
                             "'%s' has been migrated to '%s' already, by the equivalence %s",
                             names[side], earlier->profiles[1], id_short(&earlier->id).text);
    }
    return true;
}

bool equivalence_restores_fields(const struct catalog *catalog,
                                 const struct equivalence *equivalence)
{
    SCOPE(scope);
    struct chain today = equivalence->sides[0];
    const struct node **model = &today.stages[STAGE_MODEL];
    const struct profile *profile = catalog_find(catalog, (*model)->rules);
    if (!profile || !(*model = revision_redo(&scope, profile, *model)))
        return false;

    const json_t *stored = fields_of(&scope, &equivalence->sides[0], NULL);
    const json_t *wanted = fields_of(&scope, &equivalence->sides[1], NULL);
    json_t *counted = fields_of(&scope, &today, NULL);
    bool restores = false;
    const char *name;
    json_t *value;
    json_object_foreach (counted, name, value) {
        if (tree_equal(value, json_object_get(stored, name)))
            continue;
        if (!tree_equal(value, json_object_get(wanted, name)))
            return false;
        restores = true;
    }
    return restores;
}
