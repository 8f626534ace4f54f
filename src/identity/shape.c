#include "identity/shape.h"

#include "config/members.h"
#include "identity/budget.h"
#include "identity/label.h"

static const struct place config_place = {.key = "config"};
static const struct place parents_place = {.key = "parents"};

static const struct member run_config[] = {
    {"epochs", MEMBER_AMOUNT}, {"steps", MEMBER_AMOUNT}, {0}};
static const struct member checkpoint_config[] = {{"epoch", MEMBER_AMOUNT},
                                                  {"step", MEMBER_COUNT},
                                                  {"nonce", MEMBER_TEXT | MEMBER_REQUIRED},
                                                  {0}};
static const struct member corpus_config[] = {{"content_id", MEMBER_STRING | MEMBER_REQUIRED}, {0}};

static const struct shape {
    const char *kind;
    const char *roles[2];        /* it has a parent in one of these */
    const struct member *config; /* for the kinds that no rules apply to */
    bool has_other_parents;
} shapes[] = {
    {"corpus", .config = corpus_config},
    {"preprocessed", .roles = {"corpus"}},
    {"encoded", .roles = {"preprocessed", "corpus"}},
    {"model", {"encoded"}, .has_other_parents = true},
    {"run", {"model"}, .config = run_config},
    {"checkpoint", {"run"}, .config = checkpoint_config},
    {NULL, .has_other_parents = true},
};

static bool check_parents(const struct shape *shape, const json_t *parents, const char **own_role,
                          struct error *err)
{
    *own_role = NULL;
    for (size_t i = 0; i < ARRAY_LEN(shape->roles); i++)
        if (shape->roles[i] && json_object_get(parents, shape->roles[i]))
            *own_role = shape->roles[i];
    if (shape->roles[0] && !*own_role)
        return error_at(err, &parents_place, "lacks the role '%s'", shape->roles[0]);
    return shape->has_other_parents || json_object_size(parents) == (*own_role != NULL) ||
           error_at(err, &parents_place, "has a role that this kind of node does not take");
}

static bool check_config(const struct shape *shape, const struct node *node, struct error *err)
{
    if (!shape->config)
        return member_check(node->config, MEMBER_OBJECT, &config_place, err);
    if (strcmp(node->rules, DEFAULT_PROFILE) != 0)
        return error_at(err, PLACE_KEY(NULL, "rules"), "must be '" DEFAULT_PROFILE "' for a %s",
                        node->kind);
    if (!members_check(node->config, shape->config, &config_place, err))
        return false;
    return shape->config != run_config ||
           json_object_size(node->config) == (budget_of_config(node->config).amount > 0) ||
           error_at(err, &config_place, "must be one budget above 0, or none");
}

bool shape_check(const struct catalog *catalog, const struct node *node, const char **own_role,
                 struct error *err)
{
    const struct shape *shape = shapes;
    while (shape->kind && strcmp(shape->kind, node->kind) != 0)
        shape++;
    if (!label_check(node->kind, "a kind", PLACE_KEY(NULL, "kind"), err))
        return false;
    if (!shape->kind && label_is_own_kind(node->kind))
        return error_at(err, PLACE_KEY(NULL, "kind"), "must be in lower case");

    const struct profile *profile;
    if (!catalog_require(catalog, node->rules, &profile, err)) {
        err->code = ERROR_INPUT;
        return place_blame(err, PLACE_KEY(NULL, "rules"));
    }
    return member_check(node->parents, MEMBER_OBJECT, &parents_place, err) &&
           node_check_parents(node->parents, err) &&
           check_parents(shape, node->parents, own_role, err) && check_config(shape, node, err);
}
