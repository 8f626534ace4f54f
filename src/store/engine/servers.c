#include "store/engine/servers.h"

#include "base/log.h"

bool servers_mark_running(struct session *session, struct error *err)
{
    return session_query(session, NULL, "SELECT code.mark_running($*)",
                         PARAMS({"its_id", param_id(&session->database->server)},
                                {"its_release", param_text(PACKAGE_VERSION)},
                                {"its_schema", param_text(session->database->code_schema)}),
                         NULL, err);
}

bool servers_mark_stopped(struct session *session, struct error *err)
{
    return session_query(session, NULL, "SELECT code.mark_stopped($*)",
                         PARAMS({"its_id", param_id(&session->database->server)}), NULL, err);
}

bool servers_drop_unused_code(struct session *session, struct error *err)
{
    SCOPE(scope);
    struct rows dropped;
    if (!session_query(session, &scope, "SELECT name FROM code.drop_unused_code($*) name",
                       PARAMS({"caller", param_id(&session->database->server)}), &dropped, err))
        return false;
    for (size_t i = 0; i < dropped.count; i++)
        log_event(LOG_INFO, "database.code_dropped", "no server uses the schema %s any more",
                  row_text(rows_at(dropped, i), "name"));
    return true;
}
