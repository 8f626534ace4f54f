#include "cli/project/editable.h"

#include "base/buffer.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"

bool editable_is_pointer(const char *path)
{
    return name_matches(path, "*-packages/@(+([!/]).pth|__editable__+([!/]).py)");
}

/* A .pth file has a path on each line, and an import hook has them in quotes. */
bool editable_leads_to(const char *path, const json_t *code)
{
    SCOPE(scope);
    char *rest = scope_text(&scope, bytes_of(script_load(&scope, path)));
    for (const char *piece; (piece = strsep(&rest, "\r\n'\""));) {
        if (piece[0] != '/' || !piece[1])
            continue;
        const char *spelt = path_absolute(&scope, "/", piece);
        const char *real = path_resolve(&scope, "/", piece), *file;
        const json_t *unused;
        json_object_foreach ((json_t *)code, file, unused)
            if (strncmp(file, spelt, strlen(spelt)) == 0 || strncmp(file, real, strlen(real)) == 0)
                return true;
    }
    return false;
}

const char *editable_find(struct scope *scope, const struct project *project, const char *name)
{
    json_t *question = scope_json(scope, json_pack("{s:s}", "installed", name)), *reply;
    struct error ignored;
    return question && source_ask(scope, project, question, &reply, &ignored)
               ? member_text(reply, "path")
               : NULL;
}

const char *editable_digest(struct scope *scope, const struct project *project, const char *path)
{
    if (!path)
        return NULL;
    struct buffer portable = {.scope = scope};
    const char *rest = script_load(scope, path);
    for (const char *at; (at = strstr(rest, project->root)); rest = at + strlen(project->root)) {
        buffer_append(&portable, rest, (size_t)(at - rest));
        buffer_add_bytes(&portable, bytes_of("."));
    }
    buffer_add_bytes(&portable, bytes_of(rest));
    return inputs_text_digest(scope, buffer_bytes(&portable));
}
