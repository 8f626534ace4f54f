#include "identity/warnings.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/lookalikes.h"

#include <ctype.h>
#include <float.h>

static void warn(const struct pass *pass, const struct place *place, const char *code,
                 const char *detail, json_t *warnings)
{
    if (json_array_size(warnings) >= WARNINGS_MAX)
        return;
    const char *pointer = place_pointer(pass->scope, pass_place(pass, place));
    json_array_append_new(
        warnings, json_pack("{s:s, s:s, s:s}", "code", code, "pointer", pointer, "detail", detail));
}

/* The first of the profile's marks that the config has, or NULL. */
static const struct path *find_mark(const struct profile *profile, const json_t *config)
{
    for (size_t i = 0; i < profile->mark_count; i++)
        if (path_get(&profile->marks[i], config))
            return &profile->marks[i];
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
    warn(pass, &places[mark->count - 1], "framework_config",
         scope_format(pass->scope,
                      "this looks like a config for the profile '%s', which knows its budget, "
                      "its schedule and the fields that do not count",
                      profile->name),
         warnings);
}

void warn_of_no_budget(const struct pass *pass, json_t *warnings)
{
    if (pass->budget.unit != UNIT_NONE)
        return;
    const struct rule_list *list = &pass->ruleset->lists[LIST_BUDGET];
    struct buffer detail = {.scope = pass->scope};
    buffer_add(&detail, "no budget was found, so a longer run will not reuse this one");
    for (size_t i = 0; i < list->count; i++) {
        const struct fields *fields = &list->rules[i]->fields;
        buffer_add(&detail,
                   i ? ", " : "; the profile looks for a positive number at fields such as ");
        buffer_add(&detail, fields->items[fields->count - 1].text);
    }
    warn(pass, NULL, "no_budget", buffer_text(&detail), warnings);
}

/* The rules themselves make strings of "1.0" and of long integers. */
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
        warn(pass, place, "no_files", NO_FILES_WARNING, warnings);
    else if (is_absolute_path(id) || bytes_are(id, ".") || bytes_skip(&id, "/") ||
             bytes_skip(&id, "./") || bytes_skip(&id, "../") || bytes_skip(&id, "~/"))
        warn(pass, place, "path_as_content_id",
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
    /* Each warning below a huge key would repeat it. */
    if (match->target || (match->place->key && strlen(match->place->key) > PATH_MAX_TEXT))
        return WALK_PAST;
    if (is_quoted_number(text))
        warn(survey->pass, match->place, "number_as_string",
             "this number is written as a string, which has another ID than the number",
             survey->warnings);
    else if (is_absolute_path(text))
        warn(survey->pass, match->place, "absolute_path",
             "this path counts, so the same files in another place get another ID; name their "
             "content instead, or clear the field in a profile",
             survey->warnings);
    else if (lookalikes_is_placeholder(match->place->key, text))
        warn(survey->pass, match->place, "placeholder",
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
