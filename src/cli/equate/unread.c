/* Each file that a declaration notes costs every hit once it is edited. These need not be noted:
 * the code itself and the sweep's configs, which count in the IDs, and the project's other
 * programs. */
#include "cli/equate/equate.h"

#include "cli/input/config_file.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"
#include "identity/rules/references.h"

#include <fnmatch.h>
#include <sys/stat.h>

#define LARGEST_CONFIG (256 * KIB)

/* Configs */

static void add_last_keys(json_t *by_pointer, json_t *keys)
{
    const char *pointer;
    const json_t *unused;
    json_object_foreach (by_pointer, pointer, unused)
        path_set_add(keys, strrchr(pointer, '/'));
}

/* A config has only fields that the models have, and one that was taken out, such as the budget. */
static bool is_config(const char *path, const json_t *known, const json_t *taken)
{
    SCOPE(scope);
    struct stat status;
    struct error ignored;
    json_t *content;
    if (fnmatch("*.@(json|yaml|yml|toml)", path, FNM_EXTMATCH) != 0 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode) || (size_t)status.st_size > LARGEST_CONFIG ||
        !config_file_load(&scope, path, &content, &ignored))
        return false;

    bool has_taken = false;
    const char *pointer;
    const json_t *unused;
    json_object_del(content, "corpus");
    json_t *leaves = describe_leaves(&scope, content);
    json_object_foreach (leaves, pointer, unused) {
        if (!json_object_get(known, strrchr(pointer, '/')))
            return false;
        has_taken |= json_object_get(taken, strrchr(pointer, '/')) != NULL;
    }
    return has_taken;
}

static void drop_configs(const struct equating *it, json_t *files)
{
    json_t *known = scope_json(it->scope, json_object());
    json_t *taken = scope_json(it->scope, json_object()), *unused;
    const json_t *const models[] = {it->old, it->new};
    for (size_t i = 0; i < ARRAY_LEN(models); i++) {
        add_last_keys(describe_leaves(it->scope, member_get(models[i], "config")), known);
        add_last_keys(describe_leaves(it->scope, member_get(models[i], "taken")), known);
        add_last_keys(member_get(models[i], "taken"), taken);
    }
    json_object_update(known, taken);
    const char *path;
    void *spare;
    json_object_foreach_safe (files, spare, path, unused)
        if (is_config(path, known, taken))
            json_object_del(files, path);
}

/* Other programs */

/* Adds each word of the text to a set. A computed name of a script, as in $1.py, is the word "*".
 */
static void add_words(const char *text, json_t *words)
{
    for (const char *at = text; *at; at++) {
        const struct bytes word = word_at((struct bytes){at, SIZE_MAX}, 0);
        if (word.size)
            json_object_setn_nocheck(words, word.data, word.size, json_true());
        const char *end = at + word.size;
        if ((strncmp(end, ".py", 3) == 0 || strncmp(end, ".sh", 3) == 0) && at > text &&
            (word.size ? at[-1] == '$' : strchr("}*\"'", at[-1]) != NULL))
            path_set_add(words, "*");
        at += word.size ? word.size - 1 : 0;
    }
}

static bool may_run_anything(const json_t *words)
{
    static const char *const signs[] = {"*",     "importlib", "__import__", "pkgutil",
                                        "runpy", "exec",      "subprocess", "system"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (json_object_get(words, signs[i]))
            return true;
    return false;
}

/* A package's __init__.py goes by the name of its directory. */
static bool is_mentioned(const json_t *words, const char *path)
{
    SCOPE(scope);
    const char *name = basename(path);
    if (fnmatch("__@(init|main)__.py", name, FNM_EXTMATCH) == 0)
        name = basename(path_parent(&scope, path));
    return references_name(words, scope_text(&scope, (struct bytes){name, strcspn(name, ".")}));
}

/* A script or a module that nothing mentions cannot be run, unless the code computes names. */
static void drop_other_programs(const struct equating *it, json_t *code, json_t *files)
{
    SCOPE(scope);
    json_t *words = scope_json(&scope, json_object()), *texts = scope_json(&scope, json_object());
    json_t *others = scope_json(&scope, json_object()), *unused;
    const char *key;
    void *spare;
    script_add_strings(member_get(it->new, "config"), texts);
    json_object_foreach (texts, key, unused)
        add_words(key, words);
    json_object_foreach (code, key, unused)
        add_words(script_load(&scope, key), words);
    json_object_foreach (files, key, unused)
        if (path_is_file(key) && (source_is_python(key) || source_is_shell(key)))
            path_set_add(others, key);

    for (size_t before = SIZE_MAX; json_object_size(others) < before;) {
        before = json_object_size(others);
        json_object_foreach_safe (others, spare, key, unused) {
            if (is_mentioned(words, key)) {
                add_words(script_load(&scope, key), words);
                json_object_del(others, key);
            }
        }
    }
    json_object_foreach (may_run_anything(words) ? NULL : others, key, unused)
        json_object_del(files, key);
}

void equate_drop_unread(const struct equating *it, json_t *code, json_t *files)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (code, path, unused)
        json_object_del(files, path);
    drop_configs(it, files);
    /* Nothing is known of the code behind a label. */
    if (json_object_size(code) > 0)
        drop_other_programs(it, code, files);
}
