/* What can be deleted. expid deletes no files: it lists them, and is told what went. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/reference.h"
#include "config/tree.h"
#include "reuse/retention.h"
#include "store/queries/cleanup.h"

static bool reply_with_plan(struct call *call, struct error *err)
{
    (void)err;
    const struct row totals = rows_at(call->rows, 0);
    write_object(call->reply, NULL);
    row_write_members(call->reply, totals, "count", "count");
    write_number(call->reply, "bytes", row_number(totals, "total"));
    row_write_members(call->reply, totals, "unsized", "unsized");
    list_write(call, rows_from(call->scratch, call->rows, 1));
    write_object_end(call->reply);
    return true;
}

static bool write_item(struct buffer *out, struct row row)
{
    return row_text(row, "uri") && list_write_row(out, row);
}

static bool plan(struct call *call, struct error *err)
{
    const struct id *under = request_argument(call->request, "under") ? &call->id : NULL;
    /* A token that can confirm a clean-up is not told to delete what it could not confirm. */
    const char *owner = call->role == ROLE_WRITER ? call->request->author : NULL;
    struct page page;
    return list_open_up_to(call, CLEANUP_MAX_LIMIT, write_item, &page, err) &&
           call_await(call, cleanup_plan(call->scope, call->settings->catalog, under, owner, page),
                      reply_with_plan);
}

bool cleanup_list(struct call *call, struct error *err)
{
    const char *under = request_argument(call->request, "under");
    return under ? reference_find(call, "node", under, NULL, plan, err) : plan(call, err);
}

static bool on_recorded(struct call *call, struct error *err)
{
    if (!row_is_accepted(rows_at(call->rows, 0), err))
        return false;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "count");
    return true;
}

bool cleanup_record(struct call *call, struct error *err)
{
    static const struct member members[] = {{"deleted", MEMBER_ARRAY | MEMBER_REQUIRED}, {0}};
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err))
        return false;

    struct buffer ids = {.scope = call->scratch};
    size_t index;
    json_t *hex;
    json_array_foreach (json_object_get(body, "deleted"), index, hex) {
        struct id id;
        if (!id_parse(tree_bytes(hex), &id))
            return member_check(hex, MEMBER_ID, PLACE_INDEX(PLACE_KEY(NULL, "deleted"), index),
                                err);
        buffer_add_bytes(&ids, id_bytes(&id));
    }
    return call_await(call, cleanup_confirm(call->scope, buffer_bytes(&ids), call->request->author),
                      on_recorded);
}
