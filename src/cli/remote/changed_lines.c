#include "cli/remote/changed_lines.h"

#include "cli/output/print.h"
#include "cli/project/source.h"
#include "cli/remote/attempts.h"
#include "config/members.h"

#include <stdio.h>

static bool add_record(struct remote *remote, const char *id, json_t *records, struct error *err)
{
    struct subject subject;
    const char *claim;
    json_t *record;
    if (!subject_find(remote, id, &subject, err) ||
        !subject_provenance(remote, &subject, &claim, &record, err))
        return false;
    if (member_get(record, "launch") && member_get(record, "files"))
        json_array_append(records, record);
    return true;
}

static json_t *files_at(const json_t *records, size_t index)
{
    return member_get(json_array_get(records, index), "files");
}

bool changed_lines_find(struct remote *remote, const char *from, const char *to, json_t **lines,
                        struct error *err)
{
    struct scope *scope = remote->scope;
    json_t *records = scope_json(scope, json_array()), *reply;
    *lines = NULL;
    if (!add_record(remote, from, records, err) || !add_record(remote, to, records, err))
        return false;
    if (json_array_size(records) < 2 || json_equal(files_at(records, 0), files_at(records, 1)))
        return true;

    struct project project;
    struct error cause;
    json_t *question = scope_json(scope, json_pack("{s:O}", "lines", records));
    if (!project_open(scope, NULL, DEFAULT_OUTPUT_DIR, &project, &cause) ||
        !source_ask(scope, &project, question, &reply, &cause))
        print_note("the changed lines are not shown: %s", cause.message);
    else
        *lines = member_get(reply, "lines");
    return true;
}

void changed_lines_print(const json_t *lines)
{
    size_t index;
    const json_t *line;
    json_array_foreach (lines, index, line) {
        SCOPE(scope);
        if (index == 0)
            putchar('\n');
        /* Tabs are common in source, and harmless. */
        char *rest = scope_text(&scope, bytes_of(json_string_value(line)));
        for (const char *piece; (piece = strsep(&rest, "\t"));)
            printf("%s%c", print_safe(&scope, bytes_of(piece)), rest ? '\t' : '\n');
    }
}
