#include "cli/project/wording.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "cli/project/inputs.h"
#include "cli/project/script.h"
#include "config/formats/yaml.h"

#include <stdlib.h>

#define TOP "the config"
#define CORPUS "--corpus"
#define KEPT "as listed"
#define NOT_KEPT "another"

enum {
    LONGEST_PLACE = 100,
    LONGEST_LIST = 400 /* bytes of keys in one name. A longer list goes on in the next. */
};

typedef void visitor(const char *place, json_t *mapping, void *context);

static const char *place_below(struct scope *scope, const char *place, const char *key)
{
    return place ? scope_format(scope, "%s/%s", place, key) : key;
}

/* The end of a long place serves as its name, cut between two characters. */
static const char *name_of_place(const char *place)
{
    if (!place)
        return TOP;
    const char *name = place + (strlen(place) > LONGEST_PLACE ? strlen(place) - LONGEST_PLACE : 0);
    while ((*name & 0xc0) == 0x80)
        name++;
    return name;
}

static void visit_mappings(json_t *value, const char *place, visitor *visit, void *context)
{
    SCOPE(scope);
    const char *key;
    size_t index;
    json_t *inner;
    if (json_is_object(value))
        visit(name_of_place(place), value, context);
    json_object_foreach (value, key, inner)
        if (json_is_object(inner) || json_is_array(inner))
            visit_mappings(inner, place_below(&scope, place, key), visit, context);
    json_array_foreach (value, index, inner)
        if (json_is_object(inner) || json_is_array(inner))
            visit_mappings(inner, place_below(&scope, place, scope_format(&scope, "%zu", index)),
                           visit, context);
}

static void add_list(const char *place, const json_t *keys, json_t *inputs)
{
    SCOPE(scope);
    const char *listed = scope_dump(&scope, keys, 0);
    json_object_set_new(inputs, scope_format(&scope, "keys:%s %s", place, listed),
                        json_string(KEPT));
}

static void add_order(const char *place, json_t *mapping, void *inputs)
{
    SCOPE(scope);
    json_t *keys = scope_json(&scope, json_array());
    const json_t *unused;
    const char *key;
    size_t size = 0;
    json_object_foreach (mapping, key, unused) {
        /* Each part begins with the end of the one before, which ties their orders together. */
        if (size > LONGEST_LIST) {
            add_list(place, keys, inputs);
            while (json_array_size(keys) > 2)
                json_array_remove(keys, 0);
            size = 0;
        }
        json_array_append_new(keys, json_string(name_of_place(key)));
        size += strlen(name_of_place(key)) + strlen("\"\", ");
    }
    if (json_array_size(keys) > 1)
        add_list(place, keys, inputs);
}

void wording_add_orders(const struct project *project, const json_t *path, json_t *inputs)
{
    SCOPE(scope);
    json_t *value = project->config, *key;
    const char *place = NULL;
    size_t index;
    json_array_foreach (path, index, key) {
        if (!json_is_object(value))
            break;
        value = json_object_get(value, json_string_value(key));
        place = place_below(&scope, place, json_string_value(key));
    }
    visit_mappings(value, place, add_order, inputs);
}

void wording_add_corpus_orders(const struct project *project, json_t *inputs)
{
    visit_mappings(project->corpus, CORPUS, add_order, inputs);
}

static void add_ones(const char *place, json_t *mapping, void *inputs)
{
    SCOPE(scope);
    const json_t *value;
    const char *key;
    json_object_foreach (mapping, key, value) {
        if (json_number_value(value) != 1)
            continue;
        const char *type = json_is_integer(value) ? "int" : "float";
        const char *field = place_below(&scope, strcmp(place, TOP) == 0 ? NULL : place, key);
        json_object_set_new(inputs, scope_format(&scope, "%s:%s", type, name_of_place(field)),
                            json_string(type));
    }
}

void wording_add_ones(const struct project *project, json_t *inputs)
{
    visit_mappings(project->config, NULL, add_ones, inputs);
}

const char *wording_one_digest(const struct project *project, const char *name)
{
    SCOPE(scope);
    json_t *own = scope_json(&scope, json_object());
    const char *type = *name == 'i' ? "int" : "float", *other = *name == 'i' ? "float" : "int";
    wording_add_ones(project, own);
    /* Any value but 1 is told apart by the ID, or is ignored. */
    return json_object_get(own, scope_format(&scope, "%s%s", other, strchr(name, ':'))) ? other
                                                                                        : type;
}

struct comparison {
    struct bytes place;
    json_t *positions; /* that each key had */
    bool is_kept;
};

static void compare_order(const char *place, json_t *mapping, void *context)
{
    struct comparison *it = context;
    json_int_t last = 0;
    const json_t *unused;
    const char *key;
    if (!bytes_are(it->place, place))
        return;
    json_object_foreach (mapping, key, unused) {
        const json_t *position = json_object_get(it->positions, name_of_place(key));
        if (position) {
            it->is_kept &= json_integer_value(position) >= last;
            last = json_integer_value(position);
        }
    }
}

const char *wording_order_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    const char *list = strstr(rest, " [\"");
    json_t *keys = list ? scope_json(&scope, json_loads(list, 0, NULL)) : NULL, *key;
    if (!keys)
        return NULL;
    struct comparison it = {{rest, (size_t)(list - rest)}, scope_json(&scope, json_object()), true};
    size_t index;
    json_array_foreach (keys, index, key)
        json_object_set_new(it.positions, json_string_value(key), json_integer((json_int_t)index));
    visit_mappings(project->config, NULL, compare_order, &it);
    visit_mappings(project->corpus, CORPUS, compare_order, &it);
    return it.is_kept ? KEPT : NOT_KEPT;
}

const char *wording_directory(struct scope *scope, const struct project *project)
{
    const char *name = project->config_name, *slash = strrchr(name, '/');
    return slash ? scope_format(scope, "%.*s/", (int)(slash - name), name) : "./";
}

const char *wording_name_digest(const struct project *project, const char *path)
{
    SCOPE(scope);
    const bool is_kept = !project->config_name || strcmp(project->config_name, path) == 0 ||
                         strcmp(wording_directory(&scope, project), path) == 0;
    return is_kept ? KEPT : NOT_KEPT;
}

const char *wording_data_digest(const struct project *project, const char *path)
{
    const char *name = project->data_name;
    const bool is_suffix = name && *path == '*' && strchr(name, '.');
    return !name || strcmp(is_suffix ? strrchr(name, '.') : name, path + is_suffix) == 0 ? KEPT
                                                                                         : NOT_KEPT;
}

struct search {
    const char *key;
    json_t *values;
};

static void add_value(const char *place, json_t *mapping, void *context)
{
    (void)place;
    const struct search *search = context;
    json_array_append(search->values, json_object_get(mapping, search->key));
}

json_t *wording_values(struct scope *scope, const struct project *project, const char *key)
{
    struct search search = {key, scope_json(scope, json_array())};
    visit_mappings(project->config, NULL, add_value, &search);
    visit_mappings(project->corpus, CORPUS, add_value, &search);
    struct bytes rest = bytes_of(key);
    if (bytes_skip(&rest, "wandb_"))
        add_value(NULL, json_object_get(project->config, "wandb"),
                  &(struct search){rest.data, search.values});
    return search.values;
}

const char *wording_field_digest(struct scope *scope, const struct project *project,
                                 const char *key)
{
    const json_t *values = wording_values(scope, project, key);
    const char *text = scope_dump(scope, values, JSON_COMPACT);
    return !json_array_size(values) ? INPUT_ABSENT
           : text                   ? inputs_text_digest(scope, bytes_of(text))
                                    : NULL;
}

const char *wording_given_digest(const struct project *project, const char *key)
{
    SCOPE(scope);
    const json_t *values = wording_values(&scope, project, key), *value = json_array_get(values, 0);
    return !value                      ? INPUT_ABSENT
           : json_is_null(value)       ? "null"
           : json_string_length(value) ? "text"
                                       : "other";
}

/* Spellings. */

static const char *load_text(struct scope *scope, const struct project *project)
{
    return script_load(scope, project_path_of(scope, project, project->config_name));
}

/* Of what follows the key each time that it is given a value, in a comment too. */
static const char *spelling_in(struct scope *scope, const char *text, const char *key)
{
    struct buffer values = {.scope = scope};
    for (const char *at = text; *key && (at = strstr(at, key));) {
        at += strlen(key);
        const char *sign = at + strspn(at, "\"' \t");
        if (*sign != ':' && *sign != '=')
            continue;
        const char *value = sign + 1 + strspn(sign + 1, " \t");
        size_t size = strcspn(value, ",}#\r\n");
        while (size && value[size - 1] == ' ')
            size--;
        buffer_format(&values, "%.*s\n", (int)size, value);
    }
    const struct id digest = id_of(bytes_of(buffer_text(&values)));
    return scope_format(scope, "(%.12s)", id_hex(&digest).text);
}

struct spellings {
    const char *text;
    const json_t *skipped;
    json_t *inputs;
};

static void add_spellings(const char *place, json_t *mapping, void *context)
{
    (void)place;
    SCOPE(scope);
    const struct spellings *it = context;
    const json_t *value;
    const char *key;
    json_object_foreach (mapping, key, value)
        if (!json_is_object(value) && !json_object_get(it->skipped, key) &&
            strlen(key) <= LONGEST_PLACE)
            json_object_set_new(
                it->inputs,
                scope_format(&scope, "spelt:%s %s", key, spelling_in(&scope, it->text, key)),
                json_string(KEPT));
}

void wording_add_spellings(const struct project *project, const json_t *skipped, json_t *inputs)
{
    SCOPE(scope);
    visit_mappings(project->config, NULL, add_spellings,
                   &(struct spellings){load_text(&scope, project), skipped, inputs});
}

void wording_add_keys(json_t *keys, json_t *inputs)
{
    SCOPE(scope);
    const char *key;
    const json_t *unused;
    json_object_foreach (keys, key, unused)
        json_object_set_new(inputs, scope_format(&scope, "key:%s", key), json_string(KEPT));
}

const char *wording_key_digest(const struct project *project, const char *key)
{
    SCOPE(scope);
    return !project->config || json_array_size(wording_values(&scope, project, key)) ? KEPT
                                                                                     : NOT_KEPT;
}

const char *wording_spelling_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    const char *blank = strrchr(rest, ' ');
    if (!blank || !project->config_name)
        return blank ? KEPT : NULL;
    const char *key = scope_text(&scope, (struct bytes){rest, (size_t)(blank - rest)});
    return strcmp(spelling_in(&scope, load_text(&scope, project), key), blank + 1) == 0 ? KEPT
                                                                                        : NOT_KEPT;
}

static const char *short_digest(struct scope *scope, const char *text)
{
    const struct id digest = id_of(bytes_of(text));
    return scope_format(scope, "%.12s", id_hex(&digest).text);
}

static const char *comments_in(struct scope *scope, const struct project *project)
{
    struct buffer comments = {.scope = scope};
    const char *text = load_text(scope, project);
    for (const char *at = text; (at = strchr(at, '#')); at += strcspn(at, "\n"))
        buffer_format(&comments, "%.*s\n", (int)strcspn(at, "\n"), at);
    return short_digest(scope, buffer_text(&comments));
}

void wording_add_comments(const struct project *project, json_t *inputs)
{
    SCOPE(scope);
    json_object_set_new(inputs, scope_format(&scope, "comments:%s", comments_in(&scope, project)),
                        json_string(KEPT));
}

const char *wording_comments_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    return !project->config_name || strcmp(comments_in(&scope, project), rest) == 0 ? KEPT
                                                                                    : NOT_KEPT;
}

/* Types. */

/* Sets, by their places, the values of `theirs` that have another type in `ours`. */
static void find_retyped(const json_t *ours, json_t *theirs, const char *place,
                         const json_t *skipped, json_t *found)
{
    SCOPE(scope);
    const char *key;
    size_t index;
    json_t *inner;
    if (!ours || json_typeof(ours) != json_typeof(theirs)) {
        json_object_set(found, place, theirs);
        return;
    }
    json_object_foreach (theirs, key, inner) {
        const json_t *own = json_object_get(ours, key), *whole = json_object_get(skipped, key);
        if (!whole || (json_is_object(own) && !json_integer_value(whole)))
            find_retyped(own, inner, place_below(&scope, place, key), skipped, found);
    }
    json_array_foreach (theirs, index, inner)
        find_retyped(json_array_get(ours, index), inner,
                     scope_format(&scope, "%s/%zu", place, index), skipped, found);
}

static const char *types_in(struct scope *scope, const struct project *project,
                            const json_t *skipped)
{
    const char *text = load_text(scope, project);
    json_t *ours, *theirs, *found = scope_json(scope, json_object());
    struct error ignored;
    if (yaml_read_shared(scope, bytes_of(text), &ours, &ignored)) {
        if (!yaml_read_as_pyyaml(scope, bytes_of(text), &theirs, &ignored))
            return short_digest(scope, text);
        find_retyped(ours, theirs, "", skipped, found);
    }
    const char *listed = scope_dump(scope, found, JSON_SORT_KEYS);
    return short_digest(scope, listed ? listed : text);
}

void wording_add_types(const struct project *project, json_t *skipped, json_t *inputs)
{
    SCOPE(scope);
    json_t *keys = scope_json(&scope, json_object()), *whole;
    const char *key;
    size_t size = 0;
    json_object_foreach (skipped, key, whole)
        if ((size += strlen(key) + strlen("\"\":0,")) < LONGEST_LIST)
            json_object_set_new(keys, key, json_integer(json_is_true(whole)));
    json_object_set_new(inputs,
                        scope_format(&scope, "types:%s %s", types_in(&scope, project, keys),
                                     scope_dump(&scope, keys, JSON_COMPACT | JSON_SORT_KEYS)),
                        json_string(KEPT));
}

const char *wording_types_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    const char *blank = strchr(rest, ' ');
    if (!blank || !project->config_name)
        return blank ? KEPT : NULL;
    const json_t *skipped = scope_json(&scope, json_loads(blank, 0, NULL));
    return bytes_are((struct bytes){rest, (size_t)(blank - rest)},
                     types_in(&scope, project, skipped))
               ? KEPT
               : NOT_KEPT;
}

/* Aliases. */

struct repeats {
    bool by_value; /* rather than by being one object */
    json_t *places;
    struct buffer list;
};

/* Lists each mapping or list that has been met before, with the place where it was. */
static void list_repeats(json_t *value, const char *place, struct repeats *it)
{
    if (!json_is_object(value) && !json_is_array(value))
        return;
    SCOPE(scope);
    const char *mark = it->by_value ? scope_dump(&scope, value, JSON_COMPACT | JSON_SORT_KEYS)
                                    : scope_format(&scope, "%p", (void *)value);
    const json_t *first = json_object_get(it->places, mark);
    if (first) {
        buffer_format(&it->list, "%s %s\n", place, json_string_value(first));
        return;
    }
    json_object_set_new(it->places, mark, json_string(place));
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        list_repeats(inner, place_below(&scope, place, key), it);
    json_array_foreach (value, index, inner)
        list_repeats(inner, scope_format(&scope, "%s/%zu", place, index), it);
}

static const char *repeats_in(struct scope *scope, json_t *value, bool by_value)
{
    struct repeats it = {by_value, scope_json(scope, json_object()), {.scope = scope}};
    list_repeats(value, "", &it);
    return buffer_text(&it.list);
}

static const char *aliases_in(struct scope *scope, const struct project *project)
{
    json_t *tree = NULL;
    struct error ignored;
    const bool is_yaml =
        yaml_read_shared(scope, bytes_of(load_text(scope, project)), &tree, &ignored);
    return short_digest(scope, is_yaml ? repeats_in(scope, tree, false) : "");
}

void wording_add_aliases(const struct project *project, json_t *inputs)
{
    SCOPE(scope);
    /* Without two equal parts, no spelling of this config has an alias that matters. */
    if (*repeats_in(&scope, project->config, true))
        json_object_set_new(inputs, scope_format(&scope, "aliases:%s", aliases_in(&scope, project)),
                            json_string(KEPT));
}

const char *wording_aliases_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    return !project->config_name || strcmp(aliases_in(&scope, project), rest) == 0 ? KEPT
                                                                                   : NOT_KEPT;
}
