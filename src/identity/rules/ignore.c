/* One user's word that a field does not matter must not become another user's hit. If an ignored
 * `lr` were simply removed, the ID would be that of a config with no `lr`, which trains at the
 * program's default rate. So the ID keeps the list of what was ignored, and only launches with the
 * same list share it.
 *
 * A corpus config is split over two nodes, and is sent by their consumers too. There, each ignored
 * field keeps its key instead, with IGNORED_KEY as its value. */
#include "identity/rules/ignore.h"

#include "base/number.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/rules/code.h"
#include "identity/rules/ignore_list.h"
#include "identity/rules/references.h"
#include "identity/warnings.h"

#include <ctype.h>
#include <fnmatch.h>

#define RULE "ignore"

static const struct place list_place = {.key = "ignore"};

bool ignore_read(struct scope *scope, const json_t *list, const char *subject,
                 struct ignored **ignored, struct error *err)
{
    *ignored = NULL;
    if (json_array_size(list) == 0)
        return true;
    *ignored = SCOPE_NEW(scope, struct ignored);
    (*ignored)->scope = scope;
    return ignored_add(*ignored, list, subject, &list_place, err);
}

/* The budget */

struct budget_search {
    struct pass *pass;
    const struct ignored_entry *found;
};

static void add_place(struct buffer *path, const struct place *place)
{
    if (place) {
        add_place(path, place->parent);
        ignored_extend_path(path, bytes_of(place->key ? place->key : ""));
    }
}

static enum walk_action find_ignored_budget(void *context, struct match *match)
{
    struct budget_search *search = context;
    struct buffer path = {.scope = search->pass->scope};
    add_place(&path, match->place);
    search->found = ignored_find(search->pass->ignored, buffer_bytes(&path), 0);
    return search->found ? WALK_STOP : WALK_PAST;
}

/* A name is tried as a field too, since it also names the option that gives the budget. */
static const struct ignored_entry *ignored_budget(struct pass *pass)
{
    struct budget_search search = {pass, NULL};
    json_t *names = scope_json(pass->scope, json_object());
    for (size_t i = 0; i < pass->ignored->count; i++)
        json_object_set_nocheck(names, pass->ignored->entries[i].path.data, json_true());
    json_t *const configs[] = {pass->config, names};
    for (size_t i = 0; i < ARRAY_LEN(configs) && !search.found; i++)
        patterns_walk(&pass->ruleset->lists[LIST_BUDGET].patterns, configs[i],
                      &(struct walk){&search, .visit = find_ignored_budget});
    return search.found;
}

static bool is_corpus(const struct ignored *ignored)
{
    return strcmp(ignored->section, "corpus") == 0;
}

/* Fields */

struct ignoring {
    struct pass *pass;
    struct buffer path;
    json_t *words; /* of the references that would remain */
    bool is_named; /* one of them names a field that would go */
    /* Called for each ignored field, and gives whether to remove it. */
    bool (*on_ignored)(struct ignoring *, struct ignored_entry *, const struct place *, json_t *);
    void (*on_counted)(struct ignoring *, const json_t *scalar);
};

/* The launchers' own fields have rules of their own, below. */
static bool is_launchers(const struct place *place)
{
    return !place->parent &&
           (strcmp(place->key, "code") == 0 || strcmp(place->key, "command") == 0);
}

static void visit_fields(struct ignoring *it, json_t *value, const struct place *above,
                         bool is_safe)
{
    const size_t size = it->path.size;
    const char *key;
    size_t index;
    json_t *inner;
    void *spare;
    json_object_foreach_safe (value, spare, key, inner) {
        const struct place *place = PLACE_KEY(above, key);
        const bool is_left = is_safe || is_launchers(place);
        ignored_extend_path(&it->path, bytes_of(key));
        struct ignored_entry *entry =
            is_left ? NULL : ignored_find(it->pass->ignored, buffer_bytes(&it->path), size);
        if (!entry)
            visit_fields(it, inner, place, is_left);
        else if (!it->on_ignored(it, entry, place, inner))
            ;
        else if (is_corpus(it->pass->ignored))
            json_object_set_new_nocheck(value, key, json_string_nocheck(IGNORED_KEY));
        else
            json_object_del(value, key);
        it->path.size = size;
    }
    json_array_foreach (value, index, inner) {
        buffer_format(&it->path, ".%zu", index);
        visit_fields(it, inner, PLACE_INDEX(above, index), is_safe);
        it->path.size = size;
    }
    if (it->on_counted && !tree_is_container(value))
        it->on_counted(it, value);
}

static void collect_words(struct ignoring *it, const json_t *scalar)
{
    if (json_is_string(scalar))
        references_collect(tree_bytes(scalar), it->words);
}

static bool leave(struct ignoring *it, struct ignored_entry *entry, const struct place *place,
                  json_t *value)
{
    (void)entry;
    (void)value;
    it->is_named |= references_name(it->words, place->key);
    return false;
}

static enum walk_action collect_all_words(void *context, struct match *match)
{
    collect_words(context, match->value);
    return WALK_INTO;
}

/* A field that stays may refer to other ignored ones, so then every reference counts. */
static void find_references(struct ignoring *it)
{
    it->on_ignored = leave;
    it->on_counted = collect_words;
    visit_fields(it, it->pass->config, NULL, false);
    it->on_counted = NULL;
    visit_fields(it, it->pass->config, NULL, false);
    if (it->is_named)
        walk_strings(it->pass->config, collect_all_words, it);
}

static bool take_field(struct ignoring *it, struct ignored_entry *entry, const struct place *place,
                       json_t *value)
{
    if (it->is_named && references_name(it->words, place->key)) {
        entry->obstacle = "a ${...} in the config refers to it";
        return false;
    }
    pass_take_masked(it->pass, RULE, place, place->key, value);
    return true;
}

/* Options and variables */

static struct ignored_entry *find_option(struct ignoring *it, struct bytes name)
{
    it->path.size = 0;
    ignored_extend_path(&it->path, name);
    struct ignored_entry *entry = ignored_find(it->pass->ignored, buffer_bytes(&it->path), 0);

    /* LOG_EVERY is the variable, or the constant, for log_every. N is not n. */
    bool is_in_capitals = name.size > 2;
    for (size_t i = 0; i < it->path.size; i++) {
        is_in_capitals = is_in_capitals && !islower((unsigned char)it->path.data[i]);
        it->path.data[i] = (char)tolower((unsigned char)it->path.data[i]);
    }
    return entry || !is_in_capitals ? entry
                                    : ignored_find(it->pass->ignored, buffer_bytes(&it->path), 0);
}

/* `code` lists a variable as $NAME and an option as --name. Its other keys are files. */
static void take_from_code(struct ignoring *it)
{
    json_t *code = json_object_get(it->pass->config, "code"), *digest;
    const size_t count = json_object_size(code);
    const char *key;
    void *spare;
    json_object_foreach_safe (code, spare, key, digest) {
        const struct place *place = PLACE_KEY(PLACE_KEY(NULL, "code"), key);
        struct bytes name = bytes_of(key);
        if (code_is_entry(place, digest) && (bytes_skip(&name, "--") || bytes_skip(&name, "$")) &&
            find_option(it, name)) {
            pass_take_masked(it->pass, RULE, place, NULL, digest);
            json_object_del(code, key);
        }
    }
    /* A launcher writes a lone label as a string. */
    void *first = json_object_iter(code);
    if (count > 1 && json_object_size(code) == 1 &&
        bytes_are(tree_bytes(json_object_iter_value(first)), "label"))
        json_object_set_new_nocheck(it->pass->config, "code",
                                    json_string_nocheck(json_object_iter_key(first)));
}

/* In `--verbose small.txt`, the second word is not the option's value, and has to count. A command
 * does not say which options are switches, so this lists the cases that plainly have a value. */
static bool is_value_of(const char *name, const json_t *word)
{
    double number;
    return json_is_number(word) || text_as_number(tree_bytes(word), &number) ||
           fnmatch(
               "?(*[-_.])@(project|entity|name|group|tags|notes|id|dir|path|file|folder|url|uri|"
               "host|level|tracker|logger|to)",
               name, FNM_EXTMATCH) == 0;
}

/* How many of a command's words, from the one at `index`, give an ignored option: 0, 1 or 2. */
static size_t ignored_words(struct ignoring *it, const json_t *command, size_t index,
                            const char **name)
{
    const char *word = json_string_value(json_array_get(command, index));
    if (!word || strpbrk(word, "{;&|<>`\n") || strstr(word, " -"))
        return 0; /* a placeholder counts, and a script may go on to other options */
    const char *start = word + strspn(word, "-+");
    const size_t size = strcspn(start, "= \t");
    const bool is_pair = start[size] == '=';
    /* `A=1 python x.py` is a script too. */
    if (is_pair ? word[0] != '-' && strpbrk(word, " \t") : word[0] != '-' || start[size])
        return 0;
    struct ignored_entry *entry = find_option(it, (struct bytes){start, size});
    if (!entry)
        return 0;

    *name = scope_text(it->pass->scope, (struct bytes){start, size});
    const json_t *next = json_array_get(command, index + 1);
    const char *text = json_is_string(next) ? json_string_value(next) : "";
    if (is_pair || !next || strncmp(text, "--", 2) == 0)
        return 1;
    if ((json_is_string(next) || json_is_number(next)) && !strchr(text, '{') &&
        is_value_of(*name, next) && (text[0] != '-' || isdigit((unsigned char)text[1])))
        return 2;
    entry->obstacle = "the word after its option may not be its value; write --name=value, or put "
                      "a switch last";
    return 0;
}

static void take_from_command(struct ignoring *it)
{
    const json_t *command = json_object_get(it->pass->config, "command");
    json_t *kept = scope_json(it->pass->scope, json_array()), *word;
    const char *name = NULL;
    size_t index, left = 0;
    json_array_foreach (command, index, word) {
        if (!left && index > 0)
            left = ignored_words(it, command, index, &name);
        if (!left) {
            json_array_append(kept, word);
            continue;
        }
        pass_take_masked(it->pass, RULE, PLACE_INDEX(PLACE_KEY(NULL, "command"), index), name,
                         word);
        left--;
    }
    if (json_is_array(command))
        json_object_set_nocheck(it->pass->config, "command", kept);
}

bool ignore_prepare(struct pass *pass, const char *section, struct error *err)
{
    const json_t *own = json_object_get(pass->config, IGNORED_KEY);
    if (!own && !pass->ignored)
        return true;
    if (!pass->ignored) {
        pass->ignored = SCOPE_NEW(pass->scope, struct ignored);
        pass->ignored->scope = pass->scope;
    }
    pass->ignored->section = section;
    const struct place *place = PLACE_KEY(PLACE_KEY(NULL, section), IGNORED_KEY);
    if (own && !is_corpus(pass->ignored)) {
        if (!ignored_add(pass->ignored, own, section, place, err))
            return false;
        json_object_del(pass->config, IGNORED_KEY);
    }
    /* Another rule may take a field first, and its name must not then be reported as unknown. */
    visit_fields(&(struct ignoring){pass, {.scope = pass->scope}, .on_ignored = leave},
                 pass->config, NULL, false);
    const struct ignored_entry *budget = ignored_budget(pass);
    return !budget ||
           error_at(err,
                    budget->index == SIZE_MAX ? place : PLACE_INDEX(&list_place, budget->index),
                    "%s is or holds the budget, which cannot be ignored", budget->text);
}

void ignore_apply(struct pass *pass)
{
    json_t *texts = pass->ignored ? ignored_texts(pass->ignored) : NULL;
    if (!texts || json_array_size(texts) == 0)
        return;
    struct ignoring it = {
        pass, {.scope = pass->scope}, .words = scope_json(pass->scope, json_object())};
    if (pass->has_references)
        find_references(&it);
    it.on_ignored = take_field;
    visit_fields(&it, pass->config, NULL, false);
    if (is_corpus(pass->ignored))
        return;
    take_from_code(&it);
    take_from_command(&it);
    json_object_set_nocheck(pass->config, IGNORED_KEY, texts);
}

void ignore_warn(const struct ignored *ignored, json_t *warnings)
{
    for (size_t i = 0; ignored && i < ignored->count; i++) {
        const struct ignored_entry *entry = &ignored->entries[i];
        if (entry->index == SIZE_MAX || (entry->has_matched && !entry->obstacle) ||
            json_array_size(warnings) >= WARNINGS_MAX)
            continue;
        const char *detail =
            entry->obstacle
                ? scope_format(ignored->scope, "%s still counts: %s", entry->text, entry->obstacle)
                : scope_format(ignored->scope, "no field, option or variable is called %s",
                               entry->text);
        json_array_append_new(
            warnings,
            json_pack("{s:s, s:s, s:s}", "code", IGNORE_WARNING, "pointer",
                      place_pointer(ignored->scope, PLACE_INDEX(&list_place, entry->index)),
                      "detail", detail));
    }
}
