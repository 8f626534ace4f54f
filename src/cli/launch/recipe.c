/* A stage's code and command are in no ID. They count as one input of its output: the recipe. */
#include "cli/launch/launch.h"

#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "identity/experiment.h"
#include "identity/rules/ignore.h"

#include <stdlib.h>

void launch_print_warnings(const json_t *warnings, bool about_ignore)
{
    SCOPE(scope);
    json_t *chosen = scope_json(&scope, json_array()), *warning;
    size_t index;
    json_array_foreach (warnings, index, warning)
        if ((strcmp(member_text(warning, "code"), IGNORE_WARNING) == 0) == about_ignore)
            json_array_append(chosen, warning);
    print_warnings(chosen);
}

/* The service never sees a recipe, so its ignore rule is run here, as if on a model's config. */
static bool apply_ignore_rule(const struct launch *launch, json_t **counted, struct error *err)
{
    struct scope *scope = launch->scope;
    json_t *model = scope_json(scope, json_object());
    json_object_update(model, member_get(launch->request, "model"));
    json_object_update(model, *counted);
    json_object_del(model, "corpus");
    json_t *probe = scope_json(scope, json_pack("{s:{s:s}, s:o, s:O}", "corpus", "content_id",
                                                "any", "model", json_deep_copy(model), "ignore",
                                                member_get(launch->request, "ignore")));
    struct experiment experiment;
    if (!experiment_identify(scope, launch->catalog, probe, REPORT_NOTHING, &experiment, err))
        return false;
    launch_print_warnings(experiment.warnings, true);
    *counted = experiment.nodes[STAGE_MODEL]->config;
    return true;
}

bool launch_find_recipe(struct launch *launch, json_t *command, struct error *err)
{
    struct scope *scope = launch->scope;
    json_t *counted =
        scope_json(scope, json_pack("{s:O, s:O}", "code", launch->code.field, "command", command));
    if (member_get(launch->request, "ignore") && !apply_ignore_rule(launch, &counted, err))
        return false;

    const json_t *recipe = launch->recipe_parts = scope_json(
        scope, json_pack("[OOoO*]", member_get(counted, "code"), member_get(counted, "command"),
                         json_string_nocheck(inputs_digest(scope, &launch->project, "cwd:")),
                         member_get(counted, IGNORED_KEY)));
    const char *text = scope_dump(scope, recipe, JSON_SORT_KEYS);
    if (!text)
        return error_set(err, ERROR_INPUT, "the working directory's name is not UTF-8");
    launch->recipe = inputs_text_digest(scope, bytes_of(text));
    return true;
}

/* The option that the word at `index` is or follows, or else NULL. */
static const char *option_at(struct scope *scope, const json_t *command, size_t index)
{
    for (size_t back = 0; back <= 1 && back <= index; back++) {
        const char *word = json_string_value(json_array_get(command, index - back));
        if (word && name_matches(word, back ? "-?(-)[a-zA-Z]*([!=])" : "-?(-)[a-zA-Z]*"))
            return scope_text(scope, (struct bytes){word, strcspn(word, "=")});
    }
    return NULL;
}

static const char *tell_change(struct scope *scope, const json_t *before, const json_t *now)
{
    const json_t *old = json_array_get(before, 1), *command = json_array_get(now, 1);
    if (!json_equal(old, command)) {
        size_t at = 0;
        while (json_equal(json_array_get(old, at), json_array_get(command, at)))
            at++;
        const bool is_shorter = json_array_size(command) < json_array_size(old);
        const char *option = option_at(scope, is_shorter ? old : command, at);
        return option ? scope_format(scope, "the option %s", option)
                      : scope_format(scope, "word %zu of the command", at + 1);
    }
    if (!json_equal(json_array_get(before, 2), json_array_get(now, 2)))
        return "the working directory";
    return json_equal(json_array_get(before, 0), json_array_get(now, 0))
               ? NULL
               : "the code, or a variable that it reads,";
}

const char *launch_remember_recipe(const struct launch *launch)
{
    struct scope *scope = launch->scope;
    const char *key = scope_format(scope, "parts of %s", launch->attempt.node);
    const char *text = check_recall_recipe(scope, &launch->project, key);
    const json_t *before = text ? scope_json(scope, json_loads(text, 0, NULL)) : NULL;
    check_remember_recipe(&launch->project, launch->attempt.node, launch->recipe);
    if (!json_equal(before, launch->recipe_parts))
        check_remember_recipe(&launch->project, key, scope_dump(scope, launch->recipe_parts, 0));
    return before ? tell_change(scope, before, launch->recipe_parts) : NULL;
}
