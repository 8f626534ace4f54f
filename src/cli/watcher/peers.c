#include "cli/watcher/peers.h"

#include "base/buffer.h"
#include "cli/input/config_file.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"

#include <stdlib.h>

static json_t *load_config(struct scope *scope, const char *path)
{
    json_t *config;
    struct error ignored;
    return path_is_file(path) && config_file_load(scope, path, &config, &ignored) ? config : NULL;
}

static bool has_most_fields_of(const json_t *other, json_t *config)
{
    const char *key;
    const json_t *unused;
    size_t shared = 0;
    json_object_foreach (config, key, unused)
        shared += json_object_get(other, key) != NULL;
    return shared * 2 > json_object_size(config);
}

/* Whether a string in `text` may mean the file, as "grid/base.yaml" and "base" both may. */
static bool is_referred_to(struct buffer *text, const char *path)
{
    SCOPE(scope);
    const char *name = basename(path), *all = buffer_text(text);
    const size_t size = (size_t)(strrchr(name, '.') - name);
    const char *stem = scope_text(&scope, (struct bytes){name, size});
    for (const char *at = all; size && (at = strstr(at, stem)); at++)
        if (strncmp(at, name, strlen(name)) == 0 ||
            (at > all && strchr("/=\"'", at[-1]) && strchr("\"' \n", at[size])))
            return true;
    return false;
}

/* As JSON, every string of a config has quotes around it. */
static void add_config(struct buffer *text, const json_t *config)
{
    SCOPE(scope);
    const char *dumped = config ? scope_dump(&scope, config, 0) : NULL;
    buffer_add(text, dumped ? dumped : "");
}

void peers_drop(const struct watch_plan *plan, json_t *files)
{
    SCOPE(scope);
    const char *suffix = plan->config ? strrchr(basename(plan->config), '.') : NULL, *path;
    struct buffer text = {.scope = &scope};
    buffer_add_bytes(&text, plan->spelling);
    if (!suffix || strstr(buffer_text(&text), scope_format(&scope, "*%s", suffix)))
        return;

    const char *directory = path_parent(&scope, plan->config);
    json_t *own = load_config(&scope, plan->config), *peers = scope_json(&scope, json_object());
    json_t *value;
    json_object_foreach (files, path, value) {
        SCOPE(scratch);
        const char *its_suffix = strrchr(path, '.');
        json_t *config =
            its_suffix && strcmp(its_suffix, suffix) == 0 ? load_config(&scratch, path) : NULL;
        if (strcmp(path_parent(&scratch, path), directory) == 0 && has_most_fields_of(config, own))
            json_object_set_nocheck(peers, path, config);
        else if (config)
            add_config(&text, config);
        else if (source_is_python(path) || source_is_shell(path))
            buffer_add(&text, script_load(&scratch, path));
    }

    /* A file that turns out to be included may include another. */
    for (size_t before = 0; before != json_object_size(peers);) {
        void *spare;
        before = json_object_size(peers);
        json_object_foreach_safe (peers, spare, path, value)
            if (is_referred_to(&text, path)) {
                add_config(&text, value);
                json_object_del(peers, path);
            }
    }
    json_object_foreach (peers, path, value)
        json_object_del(files, path);
}
