#include "cli/input/request.h"

#include "cli/input/config_file.h"
#include "config/formats/document.h"
#include "config/members.h"
#include "config/tree.h"
#include "content/content.h"
#include "identity/schema/request.h"

#include <unistd.h>

const struct command_option request_options[] = {
    {"profile", "NAME_OR_FILE", "the rules to read the config by (default: default)",
     .variable = "EXPID_PROFILE"},
    {"content-id", "ID", "pins the data: what 'expid hash' prints, or owner/name@commit"},
    {"data", "PATH", "the data's file or directory, to hash in place of --content-id"},
    {"corpus", "FILE", "the corpus config: preprocessing, the tokenizer"},
    {"parent", "ROLE=ID", "a node that the model is made from, such as init=ID; may repeat"},
    {"ignore", "FIELD", "a field, option or variable that cannot affect the result; may repeat"},
    {"budget-field", "PATH", "the field that says how long to train, such as optim.epochs"},
    {"request", NULL, "FILE is a whole request, not only a model config"},
    {0},
};

static bool is_file(const char *profile)
{
    const char *extension = strrchr(profile, '.');
    return strchr(profile, '/') || document_format_of_path(profile) != DOCUMENT_JSON ||
           (extension && strcasecmp(extension, ".json") == 0);
}

static const char *name_of(struct scope *scope, const char *profile)
{
    if (!is_file(profile))
        return profile;
    const char *file = basename(profile);
    const char *extension = strrchr(file, '.');
    return extension ? scope_text(scope, (struct bytes){file, (size_t)(extension - file)}) : file;
}

static bool load_mapping(struct scope *scope, const char *path, json_t **mapping, struct error *err)
{
    if (!config_file_load(scope, path, mapping, err))
        return false;
    if (config_file_needs_schema(path))
        *mapping = scope_json(scope, json_pack("{s:O}", SCHEMA_MESSAGE, *mapping));
    return json_is_object(*mapping) ||
           error_set(err, ERROR_INPUT,
                     "%s: this is %s, but a config is a mapping of names to values; give the file "
                     "with the whole config, or put this under a key",
                     path, tree_type_name(*mapping));
}

/* Takes over the reference to `value`, which is NULL if an option's text was not UTF-8. */
static bool put(json_t *request, const char *section, const char *key, json_t *value,
                struct error *err)
{
    SCOPE(scope);
    scope_json(&scope, value);
    if (section && !member_get(request, section))
        json_object_set_new(request, section, json_object());
    json_t *object = section ? json_object_get(request, section) : request;
    const struct place *above = section ? PLACE_KEY(NULL, section) : NULL;
    if (!member_check(object, MEMBER_OBJECT, above, err))
        return false;

    const json_t *other = member_get(object, key);
    if (other && value && !tree_equal(other, value))
        return error_at(err, PLACE_KEY(above, key), "is given two values; give it once");
    return (other && value) || json_object_set(object, key, value) == 0 ||
           error_at(err, PLACE_KEY(above, key), "must be UTF-8");
}

/* Sets `id` to NULL if no option names the data. */
static bool read_content_id(const struct invocation *call, const char **id, struct error *err)
{
    const char *data = option_text(call, "data");
    *id = option_text(call, "content-id");
    if (data && *id)
        return error_set(err, ERROR_INPUT, "give --data or --content-id, not both");
    if (*id && access(*id, F_OK) == 0)
        return error_set(err, ERROR_INPUT,
                         "--content-id %s is a path, which stays the same when the data changes; "
                         "give --data %s, or what 'expid hash' prints for it",
                         *id, *id);
    if (!data)
        return true;

    struct content content;
    if (!content_identify(call->scope, data, &(struct content_options){.show_progress = true},
                          &content, err))
        return error_wrap(err, "--data");
    *id = content.id;
    json_object_set_new(call->data, "gaps", json_pack("s?", content.gaps));
    return true;
}

static bool add_corpus(const struct invocation *call, json_t *request, struct error *err)
{
    /* Were the last to win, an edit to the data that the first stands for would go unseen. */
    if (option_nth(call, "corpus", 1) || option_nth(call, "content-id", 1) ||
        option_nth(call, "data", 1))
        return error_set(
            err, ERROR_INPUT,
            "give --data, --content-id and --corpus once each; for several datasets, hash a "
            "directory of links to them");

    const char *path = option_text(call, "corpus");
    json_t *corpus = NULL;
    if (path && !load_mapping(call->scope, path, &corpus, err))
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (corpus, key, value)
        if (!put(request, "corpus", key, json_incref(value), err))
            return false;

    const char *id;
    return read_content_id(call, &id, err) &&
           (!id || put(request, "corpus", "content_id", json_string(id), err));
}

bool request_add_profile_and_parents(const struct invocation *call, json_t *request,
                                     struct error *err)
{
    /* A request's own profile outranks the variable, though not the option. */
    const char *profile = option_text(call, "profile");
    if (profile && (option_is_typed(call, "profile") || !member_get(request, "profile")) &&
        !put(request, NULL, "profile", json_string(name_of(call->scope, profile)), err))
        return false;

    const char *parent;
    for (size_t i = 0; (parent = option_nth(call, "parent", i)); i++) {
        const struct bytes role = {parent, strcspn(parent, "=")};
        if (!parent[role.size])
            return error_set(err, ERROR_INPUT, "--parent takes ROLE=ID, such as init=%s", parent);
        if (!put(request, "parents", scope_text(call->scope, role),
                 json_string(parent + role.size + 1), err))
            return false;
    }
    return true;
}

/* Sets `profile` to NULL if only the service can know it. */
static bool find_profile(const struct invocation *call, const json_t *request,
                         const struct profile **profile, struct error *err)
{
    const char *name = member_text(request, "profile");
    const struct catalog *catalog;
    if (!request_catalog(call, &catalog, err))
        return false;
    *profile = catalog_find(catalog, name ? name : DEFAULT_PROFILE);
    return true;
}

/* The service would do the same, but here an error can name the file. */
static bool read_message(const struct invocation *call, const char *path, const char *member,
                         json_t *request, struct error *err)
{
    const struct profile *profile = NULL;
    if (path && config_file_needs_schema(path) && !find_profile(call, request, &profile, err))
        return false;
    json_t *part =
        scope_json(call->scope, json_pack("{s:O*}", member, member_get(request, member)));
    if (profile && !schema_apply(call->scope, profile, part, err))
        return error_wrap(err, "%s", path);
    json_object_update(request, part);
    return true;
}

static bool add_ignored(const struct invocation *call, json_t *request, struct error *err)
{
    const char *names;
    for (size_t i = 0; (names = option_nth(call, "ignore", i)); i++) {
        char *rest = scope_text(call->scope, bytes_of(names));
        for (const char *name; (name = strsep(&rest, ","));)
            if (json_array_append_new(tree_array_at(request, "ignore"), json_string(name)) != 0)
                return error_set(err, ERROR_INPUT, "--ignore must be UTF-8, and /ignore an array");
    }
    return true;
}

bool request_assemble(const struct invocation *call, const char *path, json_t **request,
                      struct error *err)
{
    json_t *file = NULL;
    if (path && !load_mapping(call->scope, path, &file, err))
        return false;
    if (file && option_flag(call, "request"))
        *request = file;
    else
        *request = scope_json(call->scope, json_pack("{s:O*}", "model", file));

    const char *budget_field = option_text(call, "budget-field");
    if (budget_field &&
        json_object_set_new(*request, "budget_field", json_string(budget_field)) != 0)
        return error_set(err, ERROR_INPUT, "--budget-field must be UTF-8");
    return request_add_profile_and_parents(call, *request, err) &&
           add_ignored(call, *request, err) && add_corpus(call, *request, err) &&
           read_message(call, option_text(call, "corpus"), "corpus", *request, err) &&
           read_message(call, path, "model", *request, err);
}

bool request_load(const struct invocation *call, const char *path, json_t **request,
                  struct error *err)
{
    if (!request_assemble(call, path, request, err))
        return false;
    const json_t *model = member_get(*request, "model");
    return member_get(*request, "corpus") || json_is_object(member_get(model, "corpus")) ||
           json_is_string(model) || member_get(model, SCHEMA_MESSAGE) ||
           error_set(err, ERROR_INPUT,
                     "say which data this is for: with --data DIR, or with --content-id and a "
                     "version such as owner/name@commit");
}

bool request_companions(const struct invocation *call, const char *path, const json_t *request,
                        json_t **nodes, struct error *err)
{
    const struct profile *profile;
    json_t *file;
    *nodes = scope_json(call->scope, json_array());
    if (!path || !member_get(request, "profile") || option_flag(call, "request") ||
        !config_file_is_regular(path))
        return true;
    if (!find_profile(call, request, &profile, err))
        return false;
    if (!profile)
        return true;
    if (!config_file_load(call->scope, path, &file, err))
        return false;

    json_t *companions = schema_companions(call->scope, profile, file);
    const char *kind;
    json_t *config;
    json_object_foreach (companions, kind, config)
        json_array_append_new(*nodes, json_pack("{s:s, s:O, s:s}", "kind", kind, "config", config,
                                                "profile", profile_name(profile)));
    return true;
}

static bool add_profile_file(struct scope *scope, const char *profile, json_t *documents,
                             struct error *err)
{
    json_t *document;
    if (!profile || !is_file(profile))
        return true;
    if (!profile_file_load(scope, profile, &document, err))
        return false;
    json_object_set_nocheck(documents, name_of(scope, profile), document);
    return true;
}

bool request_profile_files(const struct invocation *call, json_t **documents, struct error *err)
{
    *documents = scope_json(call->scope, json_object());
    for (size_t i = 0; option_nth(call, "profile", i + 1); i++)
        if (!add_profile_file(call->scope, option_nth(call, "profile", i), *documents, err))
            return false;
    return add_profile_file(call->scope, option_text(call, "profile"), *documents, err);
}

bool request_catalog(const struct invocation *call, const struct catalog **catalog,
                     struct error *err)
{
    json_t *documents;
    return request_profile_files(call, &documents, err) &&
           catalog_open(call->scope, documents, catalog, err);
}
