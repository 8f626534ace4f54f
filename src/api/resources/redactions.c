/* Redactions, which remove a secret that has been stored. */
#include "api/routes.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "store/redaction/purge.h"

static bool reply(struct call *call, struct error *err)
{
    (void)err;
    const struct purge *purge = call->state;
    call_made(call, purge->added > 0 && !purge->is_preview);
    write_object(call->reply, NULL);
    write_text(call->reply, "marker", purge->marker);
    write_number(call->reply, "added", (double)purge->added);
    write_tree(call->reply, "changed", purge->changed);
    write_tree(call->reply, "found", purge->found);
    write_object_end(call->reply);
    return true;
}

static bool on_refreshed(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, purge_late_job(call->state), reply);
}

static bool on_purged(struct call *call, struct error *err)
{
    const struct purge *purge = call->state;
    return purge->since ? call_await(call, job_refresh(call->scope), on_refreshed)
                        : reply(call, err);
}

bool redactions_create(struct call *call, struct error *err)
{
    static const struct member members[] = {
        {"text", MEMBER_TEXT},
        {"scan", MEMBER_BOOLEAN},
        {"force", MEMBER_BOOLEAN},
        {"preview", MEMBER_BOOLEAN},
        {0},
    };
    json_t *body;
    if (!call_read_as_sent(call, call->scope, members, &body, err))
        return false;
    struct purge *purge = call->state = SCOPE_NEW(call->scope, struct purge);
    *purge = (struct purge){
        .text = tree_bytes(member_get(body, "text")),
        .scans = member_bool(body, "scan", false),
        .is_forced = member_bool(body, "force", false),
        .is_preview = member_bool(body, "preview", false),
        .author = call->request->author,
        .scope = call->scope,
    };
    if (purge->scans == (purge->text.data != NULL))
        return error_set(err, ERROR_INPUT, "give either a 'text' or 'scan', and not both");
    return call_await(call, purge_job(purge), on_purged);
}
