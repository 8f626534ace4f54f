#include "identity/warnings.h"

#include "base/number.h"
#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/ignore.h"
#include "identity/rules/lookalikes.h"
#include "identity/rules/named_budget.h"

#include <ctype.h>
#include <float.h>
#include <fnmatch.h>

void warn_at(const struct pass *pass, const struct place *place, const char *code,
             const char *detail, json_t *warnings)
{
    if (json_array_size(warnings) >= WARNINGS_MAX)
        return;
    const char *pointer = place_pointer(pass->scope, pass_place(pass, place));
    json_array_append_new(
        warnings, json_pack("{s:s, s:s, s:s}", "code", code, "pointer", pointer, "detail", detail));
}

static bool has_all(const json_t *config, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        if (!path_get(&fields->items[i], config))
            return false;
    return true;
}

/* The first field of the first mark that the config has, or NULL. */
static const struct path *find_mark(const struct profile *profile, const json_t *config)
{
    for (size_t i = 0; i < profile->mark_count; i++)
        if (has_all(config, &profile->marks[i]))
            return profile->marks[i].items;
    return NULL;
}

void warn_of_framework(const struct pass *pass, const struct catalog *catalog, json_t *warnings)
{
    if (strcmp(pass->ruleset->name, DEFAULT_PROFILE) != 0)
        return;
    const struct profile *profile;
    const struct path *mark = NULL;
    for (size_t i = 0; !mark && (profile = catalog_nth(catalog, i)); i++)
        mark = find_mark(profile, pass->config);
    if (!mark)
        return;

    struct place places[PATH_MAX_SEGMENTS];
    for (size_t i = 0; i < mark->count; i++)
        places[i] = (struct place){i ? &places[i - 1] : NULL, .key = mark->segments[i].parts[0]};
    warn_at(pass, &places[mark->count - 1], "framework_config",
            scope_format(pass->scope,
                         "this looks like a config for the profile '%s', which knows its budget, "
                         "its schedule and the fields that do not count",
                         profile->name),
            warnings);
}

/* If a budget rule's `unless` holds, says which of the config's fields made it so. */
static bool explain_waiver(const struct rule *rule, const json_t *config, struct buffer *detail)
{
    for (size_t i = 0; i < rule->unless.count; i++) {
        const struct conditions *all = &rule->unless.items[i];
        if (!conditions_hold(all, config))
            continue;
        buffer_format(detail, "; the run does not end at %s", rule->fields.items->text);
        const char *joint = ", because of ";
        for (size_t at = 0; at < all->count; at++) {
            if (path_get(&all->items[at].path, config)) {
                buffer_format(detail, "%s%s", joint, all->items[at].path.text);
                joint = " and ";
            }
        }
        return true;
    }
    return false;
}

static void warn_of_no_budget(const struct pass *pass, json_t *warnings)
{
    const struct rule_list *list = &pass->ruleset->lists[LIST_BUDGET];
    struct buffer detail = {.scope = pass->scope};
    buffer_add(&detail, "no budget was found, so a longer run will not reuse this one");
    bool is_explained = false;
    for (size_t i = 0; i < list->count && !is_explained; i++)
        is_explained = explain_waiver(list->rules[i], pass->config, &detail);
    const char *likely = is_explained ? NULL : named_budget_suggest(pass->scope, pass->config);
    if (likely)
        buffer_format(
            &detail,
            "; if it is %s, say so with --budget-field, or budget_field in Python and the API",
            likely);
    for (size_t i = 0; i < list->count && !is_explained && !likely; i++) {
        const struct fields *fields = &list->rules[i]->fields;
        buffer_add(&detail,
                   i ? ", " : "; the profile looks for a positive number at fields such as ");
        buffer_add(&detail, fields->items[fields->count - 1].text);
    }
    warn_at(pass, NULL, "no_budget", buffer_text(&detail), warnings);
}

/* The furthest point at which a schedule that the config states comes to its end. */
struct horizon {
    const struct pass *pass;
    double amount;     /* 0 if there is none */
    const char *field; /* the pointer that gave it */
};

static bool is_horizon_of_run(void *context, const void *candidate, const json_t *value)
{
    const struct pass *pass = ((const struct horizon *)context)->pass;
    const struct rule *rule = candidate;
    return rule->unit == pass->budget.unit && rule_holds(rule, value, pass->config);
}

static void extend_horizon(struct horizon *horizon, const struct rule *rule, double amount,
                           const char *field)
{
    const struct fields *plus = &rule->horizon.plus;
    double more;
    for (size_t i = 0; i < plus->count; i++)
        if (value_as_number(path_get(&plus->items[i], horizon->pass->config), &more))
            amount += more;
    if (amount > horizon->amount)
        *horizon = (struct horizon){horizon->pass, amount, field};
}

static enum walk_action note_horizon(void *context, struct match *match)
{
    struct horizon *horizon = context;
    double amount;
    if (value_as_number(match->value, &amount) && amount > 0)
        extend_horizon(horizon, match_rule(match), amount,
                       place_pointer(horizon->pass->scope, match->place));
    return WALK_PAST;
}

static void warn_of_horizon(const struct pass *pass, json_t *warnings)
{
    const struct rule_list *list = &pass->ruleset->lists[LIST_HORIZON];
    struct horizon horizon = {.pass = pass};
    patterns_walk(&list->patterns, pass->config,
                  &(struct walk){&horizon, note_horizon, .accepts = is_horizon_of_run});
    for (size_t i = 0; i < list->count && !horizon.field; i++) {
        const struct rule *rule = list->rules[i];
        if (rule->horizon.fallback > 0 && is_horizon_of_run(&horizon, rule, NULL))
            extend_horizon(&horizon, rule, rule->horizon.fallback, rule->fields.items->text);
    }
    if (horizon.field && pass->budget.amount > horizon.amount)
        warn_at(pass, NULL, "past_horizon",
                scope_format(pass->scope,
                             "the budget is %s %s, but %.200s ends the schedule at %s; the rest of "
                             "the run goes on past the end of the decay",
                             number_format(pass->budget.amount).text, unit_name(pass->budget.unit),
                             horizon.field, number_format(horizon.amount).text),
                warnings);
}

void warn_of_budget(const struct pass *pass, json_t *warnings)
{
    if (pass->budget.unit == UNIT_NONE)
        warn_of_no_budget(pass, warnings);
    else
        warn_of_horizon(pass, warnings);
}

/* `owner/name`, or one of the old names without an owner. A path to a file or a folder is neither.
 */
static bool is_hub_name(const json_t *value)
{
    static const char *const families[] = {"gpt2", "bert-", "distil", "roberta-", "t5-", "xlm-"};
    const char *name = json_string_value(value);
    if (!name || !isalnum((unsigned char)name[0]) || strpbrk(name, "@:$ ") ||
        fnmatch("*.@(json|model|txt|bin|pt|pth|ckpt|safetensors)", name, FNM_EXTMATCH) == 0)
        return false;
    const char *slash = strchr(name, '/');
    for (size_t i = 0; !slash && i < ARRAY_LEN(families); i++)
        if (strncmp(name, families[i], strlen(families[i])) == 0)
            return true;
    return slash && slash[1] && !strchr(slash + 1, '/');
}

/* A branch such as `main` moves, and so pins nothing. */
static bool has_revision(const json_t *object)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (strstr(key, "revision") && value_is_on(value) &&
            !bytes_are(tree_bytes(value), "main") && !bytes_are(tree_bytes(value), "master"))
            return true;
    return false;
}

static void warn_of_names(const struct pass *pass, const json_t *object, const struct place *place,
                          const char *const *keys, json_t *warnings)
{
    for (; object && *keys; keys++)
        if (is_hub_name(json_object_get(object, *keys)) && !has_revision(object))
            warn_at(pass, PLACE_KEY(place, *keys), "no_revision",
                    "if this is a name on a hub, what it holds can change while the ID stays the "
                    "same; pin it with a revision field, or write it as owner/name@commit",
                    warnings);
}

void warn_of_revisions(const struct pass *pass, json_t *warnings)
{
    static const char *const at_top[] = {
        "base_model", "model_name_or_path", "pretrained_model_name_or_path",
        "tokenizer",  "tokenizer_name",     "tokenizer_name_or_path",
        NULL};
    static const char *const in_section[] = {"name", "name_or_path", "model_name_or_path",
                                             "pretrained_model_name_or_path", NULL};
    static const char *const sections[] = {"tokenizer", "model"};
    warn_of_names(pass, pass->config, NULL, at_top, warnings);
    for (size_t i = 0; i < ARRAY_LEN(sections); i++)
        warn_of_names(pass, json_object_get(pass->config, sections[i]),
                      PLACE_KEY(NULL, sections[i]), in_section, warnings);
}

/* "1.0" and long integers get no warning, since the rules themselves turn those into strings. */
static bool is_quoted_number(struct bytes text)
{
    double number;
    if (!text_as_number(text, &number) || bytes_are(text, "1.0"))
        return false;
    bytes_skip(&text, "-");
    const bool is_integer = path_key_is_position(text.data);
    return !is_integer || (text.size <= DBL_DIG && (text.size == 1 || text.data[0] != '0'));
}

static bool is_absolute_path(struct bytes text)
{
    if (text.size < 3)
        return false;
    if (isalpha((unsigned char)text.data[0]) && text.data[1] == ':')
        return text.data[2] == '\\' || text.data[2] == '/';
    return (text.data[0] == '/' && text.data[1] > ' ') || bytes_skip(&text, "~/") ||
           bytes_skip(&text, "file:/");
}

void warn_of_content_id(const struct pass *pass, json_t *warnings)
{
    const struct place *place = PLACE_KEY(NULL, "content_id");
    struct bytes id = tree_bytes(json_object_get(pass->config, place->key));
    if (bytes_are(id, NO_FILES_CONTENT_ID))
        warn_at(pass, place, "no_files", NO_FILES_WARNING, warnings);
    else if (is_absolute_path(id) || bytes_are(id, ".") || bytes_skip(&id, "/") ||
             bytes_skip(&id, "./") || bytes_skip(&id, "../") || bytes_skip(&id, "~/"))
        warn_at(pass, place, "path_as_content_id",
                "this is a path, which stays the same when the data changes; use what 'expid hash "
                "DIR' prints, or a version such as owner/name@commit",
                warnings);
}

struct survey {
    const struct pass *pass;
    json_t *warnings;
};

static enum walk_action look_at(void *context, struct match *match)
{
    const struct survey *survey = context;
    const struct bytes text = tree_bytes(match->value);
    /* The field is quiet, or its key is so long that each warning's pointer would be huge. */
    const char *key = match->place->key ? match->place->key : "";
    if (match->target || strlen(key) > PATH_MAX_TEXT || strcmp(key, IGNORED_KEY) == 0)
        return WALK_PAST;
    if (is_quoted_number(text))
        warn_at(survey->pass, match->place, "number_as_string",
                "this number is written as a string, which has another ID than the number",
                survey->warnings);
    else if (is_absolute_path(text))
        warn_at(survey->pass, match->place, "absolute_path",
                "this path counts, so the same files in another place get another ID; name their "
                "content instead, or clear the field in a profile",
                survey->warnings);
    else if (lookalikes_is_placeholder(match->place->key, text))
        warn_at(survey->pass, match->place, "placeholder",
                "TrainingArguments.to_dict() writes this in place of any value, so that different "
                "values get one ID; send the real one",
                survey->warnings);
    return json_array_size(survey->warnings) < WARNINGS_MAX ? WALK_INTO : WALK_STOP;
}

static bool is_doubtful(const json_t *value)
{
    if (!json_is_string(value))
        return false;
    const struct bytes text = tree_bytes(value);
    return is_quoted_number(text) || is_absolute_path(text) || text.data[0] == '<';
}

void warn_of_values(const struct pass *pass, json_t *warnings)
{
    if (tree_holds(pass->config, is_doubtful))
        patterns_walk(
            &pass->ruleset->lists[LIST_QUIET].patterns, pass->config,
            &(struct walk){&(struct survey){pass, warnings}, look_at, .visits_all = true});
}
