/* The ledger's inputs for code: its digests, what it reads, and what could take its place. */
#include "cli/watcher/ledger.h"

#include "cli/project/code.h"
#include "cli/project/inputs.h"
#include "cli/project/machine.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <stdlib.h>

void ledger_note_habits(struct ledger *ledger, const char *code)
{
    ledger->tries_imports |= script_tries_imports(code);
    ledger->reads_docstrings |= strstr(code, ".__doc__") || strstr(code, "getdoc(");
    ledger->reads_source |= strstr(code, "getsource(") || strstr(code, "getsourcelines(");
}

static void add_if_absent(struct ledger *ledger, const char *directory, const char *module)
{
    SCOPE(scope);
    const char *stem = path_join(&scope, directory, module);
    const char *const files[] = {scope_format(&scope, "%s.py", stem),
                                 path_join(&scope, stem, "__init__.py")};
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (path_version(files[i]) == VERSION_ABSENT)
            ledger_put(ledger, ledger_name_of(&scope, ledger, "%", files[i]), INPUT_ABSENT);
}

void ledger_add_rivals(struct ledger *ledger, const json_t *searched)
{
    SCOPE(scope);
    json_t *roots = scope_json(&scope, json_object()), *modules = scope_json(&scope, json_object());
    const char *directory, *name;
    const json_t *unused;
    json_object_foreach ((json_t *)searched, directory, unused)
        if (!path_is_file(path_join(&scope, directory, "__init__.py")))
            path_set_add(roots, directory);
    if (getenv("PYTHONPATH"))
        path_set_add(modules, "sitecustomize");
    json_object_foreach (ledger->inputs, name, unused) {
        struct bytes rest = bytes_of(name);
        if (!bytes_skip(&rest, "code:") || !name_matches(name, "*.py"))
            continue;
        const char *path = project_path_of(&scope, ledger->plan->project, rest.data);
        const char *root = path_find_above(roots, path),
                   *module = root ? path + strlen(root) + 1 : NULL;
        if (module)
            json_object_setn_nocheck(modules, module, strcspn(module, "/."), json_true());
    }
    json_object_foreach (roots, directory, unused)
        json_object_foreach (modules, name, unused)
            add_if_absent(ledger, directory, name);
}

/* Python finds modules in listings, which do not count. So we note the imports that found none. */
static void add_absent_modules(struct ledger *ledger, const char *path, const char *text)
{
    SCOPE(scope);
    json_t *modules = scope_json(&scope, json_object());
    const char *module, *directory = path_parent(&scope, path);
    const json_t *unused;
    /* Beside a script, a new file takes the place of an installed module. In a package it does not.
     */
    script_add_imports(text, path_is_file(path_join(&scope, directory, "__init__.py")), modules);
    json_object_foreach (modules, module, unused)
        add_if_absent(ledger, directory, module);
}

/* Code that was found only at run time is not in the ID, and neither is what it reads and names. */
static void read_found_code(struct ledger *ledger, const json_t *paths)
{
    SCOPE(scope);
    const struct project *project = ledger->plan->project;
    json_t *names = scope_json(&scope, json_array());
    struct code code;
    struct error err;
    ledger->has_found_code = true;
    if (!code_read(&scope, project, paths, &code, &err)) {
        ledger_put(ledger, "env:*", NULL);
        return;
    }
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        const char *text = script_load(&scope, path);
        if (source_is_python(path)) {
            add_absent_modules(ledger, path, text);
            machine_add_for_source(text, names);
        } else {
            code_add_script(&scope, project, text, &code);
            machine_add_for_script(text, names);
        }
        ledger_note_habits(ledger, text);
    }
    json_object_update(ledger->texts, code.texts);
    json_object_update(ledger->variables, code.variables);

    const char *name;
    const json_t *unused;
    json_object_foreach (code.variables, name, unused) {
        json_array_append_new(names, json_sprintf("env:%s", name));
        script_add_pieces(getenv(name) ? getenv(name) : "", ledger->texts);
    }
    if (code.reads_any_variable)
        json_array_append_new(names, json_string("env:*"));
    ledger_put_all(ledger, names);
}

void ledger_add_wording(struct ledger *ledger)
{
    SCOPE(scope);
    const char *name;
    const json_t *version;
    json_object_foreach (ledger->plan->fixed, name, version)
        if (ledger->reads_source && source_is_python(name))
            ledger_add_text(ledger, name, (uint64_t)json_integer_value(version));
    json_object_foreach (ledger->versions, name, version) {
        struct bytes rest = bytes_of(name);
        if (!bytes_skip(&rest, "code:"))
            continue;
        const char *path = project_path_of(&scope, ledger->plan->project, rest.data);
        /* The ID has the docstrings of its own code, if they are read. */
        if (ledger->reads_source ||
            (ledger->reads_docstrings && !json_object_get(ledger->plan->code, path)))
            ledger_add_text(ledger, path, (uint64_t)json_integer_value(version));
    }
}

void ledger_settle(struct ledger *ledger)
{
    SCOPE(scope);
    json_t *names = scope_json(&scope, json_array()), *found = scope_json(&scope, json_array());
    const char *path;
    const json_t *version;
    json_object_foreach (ledger->sources, path, version) {
        json_array_append_new(names, json_string(ledger_name_of(&scope, ledger, "code:%", path)));
        if (!json_object_get(ledger->plan->code, path) && path_is_file(path))
            json_array_append_new(found, json_string(path));
    }
    ledger_put_all(ledger, names);
    if (json_array_size(found))
        read_found_code(ledger, found);

    json_object_foreach (ledger->sources, path, version) {
        const char *name = ledger_name_of(&scope, ledger, "code:%", path);
        /* Code that is in the ID may have been saved again, but must have the ID's digest. */
        if (json_object_get(ledger->plan->code, path))
            ledger_put(ledger, name, member_text(ledger->plan->code, path));
        if (!member_text(ledger->inputs, name) ||
            path_version(path) != (uint64_t)json_integer_value(version))
            ledger_put(ledger, name, NULL);
    }
    json_object_clear(ledger->sources);
}
