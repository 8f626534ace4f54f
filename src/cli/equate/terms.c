/* From the operands and options of `expid equate` to what is declared. */
#include "cli/equate/equate.h"

#include "cli/launch/check.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "config/tree.h"

#include <strings.h>

enum {
    MOST_EQUIVALENTS = 100
};

static bool get(struct equating *it, const char *pattern, const char *id, json_t **reply,
                struct error *err)
{
    return client_call(&it->remote.client, it->scope, "GET", client_path(it->scope, pattern, id),
                       NULL, reply, err);
}

/* A run or a checkpoint stands for its model. */
static bool find_model(struct equating *it, const char *name, json_t **model, struct error *err)
{
    if (!get(it, "/v1/nodes/{}", name, model, err))
        return false;
    const json_t *parents = member_get(*model, "parents");
    if (reply_says(*model, "kind", "checkpoint"))
        return find_model(it, member_text(parents, "run"), model, err);
    if (reply_says(*model, "kind", "run"))
        return find_model(it, member_text(parents, "model"), model, err);
    return reply_says(*model, "kind", "model") ||
           error_set(err, ERROR_INPUT, "%s is of the kind %s; give a model, a run or a checkpoint",
                     name, member_text(*model, "kind"));
}

static bool list(struct equating *it, const char *pattern, const json_t *node, size_t most,
                 json_t *items, struct error *err)
{
    json_t *page;
    return pages_gather(&it->remote.client, it->scope,
                        client_path(it->scope, pattern, member_text(node, "id")), most, &page,
                        err) &&
           json_array_extend(items, member_get(page, "items")) == 0;
}

/* After an earlier declaration, the old model's results may all be those of an equivalent. */
static bool find_checkpoints(struct equating *it, struct error *err)
{
    json_t *models = scope_json(it->scope, json_array()), *model;
    size_t index;
    it->checkpoints = scope_json(it->scope, json_array());
    if (!list(it, "/v1/nodes/{}/equivalents", it->old, MOST_EQUIVALENTS, models, err))
        return false;
    json_array_append(models, it->old);
    json_array_foreach (models, index, model)
        if (!list(it, "/v1/models/{}/checkpoints", model, SIZE_MAX, it->checkpoints, err))
            return false;
    return true;
}

/* --any-value */

static const char *with_underscores(struct scope *scope, struct bytes name)
{
    while (bytes_skip(&name, "-") || bytes_skip(&name, "+") || bytes_skip(&name, "$"))
        ;
    char *text = scope_text(scope, name);
    for (char *dash = text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return text;
}

static bool is_called(struct bytes key, const char *name)
{
    SCOPE(scope);
    /* --lr is the option alone, and not a field that is called lr. */
    if (strchr("-$", name[0]) && name[0] != key.data[0])
        return false;
    const char *found = with_underscores(&scope, key);
    const char *wanted = with_underscores(&scope, bytes_of(name));
    return (key.data[0] == '$' ? strcasecmp : strcmp)(found, wanted) == 0;
}

/* Adds the pointer of each field of that name to a set. An option of a command is a field too. */
static void find_fields(json_t *value, const struct place *place, const char *name, json_t *found)
{
    SCOPE(scope);
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner) {
        if (is_called(bytes_of(key), name))
            json_object_set(found, place_pointer(&scope, PLACE_KEY(place, key)), json_true());
        else
            find_fields(inner, PLACE_KEY(place, key), name, found);
    }
    json_array_foreach (strcmp(place->key, "command") == 0 ? value : NULL, index, inner) {
        const char *word = json_is_string(inner) ? json_string_value(inner) : "";
        key = scope_text(&scope, (struct bytes){word, strcspn(word, "=")});
        if ((word[0] == '-' || strchr(word, '=')) && is_called(bytes_of(key), name))
            json_object_set(found, place_pointer(&scope, PLACE_KEY(place, key)), json_true());
    }
}

static bool read_free_fields(struct equating *it, struct error *err)
{
    json_t *pointers = scope_json(it->scope, json_object());
    const char *name;
    for (size_t i = 0; (name = option_nth(it->remote.call, "any-value", i)); i++) {
        json_t *found = scope_json(it->scope, json_object());
        if (name[0] == '/')
            json_object_set(found, name, json_true());
        find_fields(member_get(it->old, "config"), PLACE_KEY(NULL, "model"), name, found);
        find_fields(member_get(it->new, "config"), PLACE_KEY(NULL, "model"), name, found);
        if (json_object_size(found) == 0)
            return error_set(err, ERROR_INPUT,
                             "--any-value: neither model has a field or an option called %s; give "
                             "its key, or a pointer such as /model/trainer/log_every",
                             name);
        json_object_update(pointers, found);
    }
    const json_t *unused;
    json_object_foreach (pointers, name, unused)
        json_array_append_new(tree_array_at(it->remote.body, "any_value"), json_string(name));
    return true;
}

/* --input */

/* What the old model's latest result that has this input was made from, unless that is `now`. */
static const char *recorded_digest(const struct equating *it, const char *name, const char *now)
{
    for (size_t i = json_array_size(it->checkpoints); i-- > 0;) {
        const char *digest =
            member_text(member_get(json_array_get(it->checkpoints, i), "inputs"), name);
        if (digest && (!now || strcmp(digest, now) != 0))
            return digest;
    }
    return NULL;
}

static bool digest_now(struct equating *it, const char *name, const char **digest,
                       struct error *err)
{
    const struct checker checker = {it->scope, &it->remote.client, &it->project};
    struct bytes stage = bytes_of(name);
    json_t *next;
    if (!bytes_skip(&stage, "output:"))
        *digest = inputs_digest(it->scope, &it->project, name);
    else if (!check_stage(&checker, stage.data, 0, &next, err))
        return false;
    else if (member_get(next, "output"))
        *digest = check_output_digest(it->scope, member_get(next, "output"), &(const char *){0});
    else
        *digest = INPUT_ABSENT;
    return *digest || error_set(err, ERROR_INPUT,
                                "--input: what %s is now cannot be told here; give NAME=DIGEST, as "
                                "the launch that missed printed it",
                                name);
}

/* The name of an input as it was recorded, or NULL. A path may be typed from the working directory,
 * and a module without `code:`. */
static const char *recorded_name(const struct equating *it, const char *typed)
{
    const char *path =
        project_name_of(it->scope, &it->project, path_absolute(it->scope, it->project.cwd, typed));
    const char *const names[] = {typed, path, scope_format(it->scope, "code:%s", path)};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (recorded_digest(it, names[i], NULL))
            return names[i];
    return NULL;
}

static bool read_edit(struct equating *it, const char *typed, struct error *err)
{
    const char *name = recorded_name(it, typed), *now = NULL, *equals = strrchr(typed, '=');
    if (!name && equals) {
        name = recorded_name(
            it, scope_text(it->scope, (struct bytes){typed, (size_t)(equals - typed)}));
        now = equals + 1;
    }
    if (!name)
        return error_set(err, ERROR_INPUT,
                         "--input: no result of model %.8s has the input %s; 'expid checkpoints "
                         "--json' lists them",
                         member_text(it->old, "id"), typed);
    if (!now && !digest_now(it, name, &now, err))
        return false;
    const char *before = recorded_digest(it, name, now);
    if (!before)
        return error_set(err, ERROR_INPUT, "--input: %s has not changed", name);
    json_t *edit = json_pack("{s:s, s:s, s:s}", "name", name, "from", before, "to", now);
    return json_array_append_new(tree_array_at(it->remote.body, "inputs"), edit) == 0 ||
           error_set(err, ERROR_INPUT, "--input must be UTF-8");
}

/* Data stages are never joined. So if the new model has other ones, and their outputs are later
 * made again with other bytes, the old results must stop serving it. */
bool equate_add_stages(struct equating *it, struct error *err)
{
    static const char *const roles[] = {"encoded", "preprocessed"};
    json_t *old = it->old, *new = it->new;
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        const char *before = member_text(member_get(old, "parents"), roles[i]);
        const char *stage = member_text(member_get(new, "parents"), roles[i]);
        if (!stage || (before && strcmp(before, stage) == 0))
            return true;
        const char *name = scope_format(it->scope, "output:%s", stage), *digest = NULL;
        if (!digest_now(it, name, &digest, err) || !get(it, "/v1/nodes/{}", stage, &new, err) ||
            (before && !get(it, "/v1/nodes/{}", before, &old, err)))
            return false;
        if (strcmp(digest, INPUT_ABSENT) != 0)
            json_object_set_new(member_get(it->remote.body, "files"), name, json_string(digest));
    }
    return true;
}

bool equate_read_terms(struct equating *it, struct error *err)
{
    const struct invocation *call = it->remote.call;
    if (!find_model(it, call->operands[0], &it->old, err) ||
        !find_model(it, call->operands[call->operand_count - 1], &it->new, err) ||
        !find_checkpoints(it, err))
        return false;
    json_object_set(it->remote.body, "from", member_get(it->old, "id"));
    json_object_set(it->remote.body, "to", member_get(it->new, "id"));

    const char *input;
    for (size_t i = 0; (input = option_nth(call, "input", i)); i++)
        if (!read_edit(it, input, err))
            return false;
    return read_free_fields(it, err);
}
