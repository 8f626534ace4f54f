#include "cli/project/parents.h"

#include "base/digest.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"

#define KEPT "as listed"
#define NOT_KEPT "another"

static const char *rest_of_name(struct scope *scope, const struct project *project,
                                const char *location, const char *below)
{
    const char *digest =
        inputs_digest(scope, project, scope_format(scope, "%s%s", location, below));
    const struct id brief = id_of(bytes_of(digest ? digest : INPUT_CHANGED));
    return scope_format(scope, "%s%s (%.12s)", member_text(project->parents, location), below,
                        id_hex(&brief).text);
}

const char *parents_name_of(struct scope *scope, const struct project *project, const char *path,
                            bool is_listing)
{
    const char *location = path_find_above(project->parents, path);
    if (!location)
        return NULL;
    const char *below = scope_format(scope, "%s%s", path + strlen(location), is_listing ? "/" : "");
    return scope_format(scope, "parent:%s", rest_of_name(scope, project, location, below));
}

void parents_add_whole(const struct project *project, json_t *inputs)
{
    SCOPE(scope);
    const char *location;
    const json_t *unused;
    json_object_foreach (project->parents, location, unused) {
        const char *whole =
            path_is_directory(location) ? path_join(&scope, location, "**") : location;
        json_object_set_new(inputs, parents_name_of(&scope, project, whole, false),
                            json_string(KEPT));
    }
}

const char *parents_digest(const struct project *project, const char *rest)
{
    SCOPE(scope);
    const char *location, *end = strrchr(rest, ' ');
    const json_t *id;
    json_object_foreach (project->parents, location, id) {
        struct bytes below = {rest, end ? (size_t)(end - rest) : 0};
        if (bytes_skip(&below, json_string_value(id)) &&
            strcmp(rest_of_name(&scope, project, location, scope_text(&scope, below)), rest) != 0)
            return NOT_KEPT;
    }
    return KEPT;
}
