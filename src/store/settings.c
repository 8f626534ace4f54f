#include "store/settings.h"

#include "config/json.h"

#include <stdlib.h>

void settings_release(void *context)
{
    struct settings *settings = context;
    if (settings && --settings->users == 0) {
        scope_close(&settings->scope);
        free(settings);
    }
}

static bool open_profiles(struct settings *settings, struct rows rows, struct error *err)
{
    json_t *documents = scope_json(&settings->scope, json_object());
    for (size_t i = 0; i < rows.count; i++) {
        const struct row row = rows_at(rows, i);
        json_t *document;
        if (!row_text(row, "name"))
            continue;
        if (!json_read(&settings->scope, row_bytes(row, "document"), &document, err))
            return false;
        json_object_set(documents, row_text(row, "name"), document);
    }
    settings->documents = documents;
    return catalog_open(&settings->scope, documents, &settings->catalog, err);
}

bool settings_read(struct session *session, const struct settings *known,
                   struct settings **settings, struct error *err)
{
    static const char sql[] = "SELECT revision, name, document FROM profile_revision "
                              "LEFT JOIN profile ON true WHERE revision <> $1";
    SCOPE(scope);
    struct rows rows;
    *settings = NULL;
    if (!session_query(session, &scope, sql, PARAMS(param_integer(known ? known->revision : -1)),
                       &rows, err))
        return false;
    if (rows.count == 0)
        return true;

    struct settings *fresh = memory_alloc(sizeof *fresh);
    *fresh = (struct settings){.users = 1, .revision = row_integer(rows_at(rows, 0), "revision")};
    if (!open_profiles(fresh, rows, err)) {
        settings_release(fresh);
        return error_set(err, ERROR_SYSTEM, "a stored profile is unusable: %s", err->message);
    }
    *settings = fresh;
    return true;
}

bool settings_try_profile(struct session *session, struct scope *scope, const char *name,
                          const json_t *document, const struct catalog **before,
                          const struct catalog **after, struct error *err)
{
    struct settings *settings;
    if (!settings_read(session, NULL, &settings, err) ||
        !scope_adopt(scope, settings, settings_release))
        return false;

    json_t *documents = scope_json(scope, json_copy((json_t *)settings->documents));
    json_object_set(documents, name, (json_t *)document);
    *before = settings->catalog;
    return catalog_open(scope, documents, after, err);
}
