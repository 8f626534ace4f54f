/* Invalidations, which declare that the results at or below a node must not be reused. */
#include "api/routes.h"

#include "api/core/list.h"
#include "store/queries/invalidations.h"

static bool reply_unless_refused(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && call_reply_with_row(call, err);
}

static bool on_made(struct call *call, struct error *err)
{
    call_made(call, row_bool(rows_at(call->rows, 0), "made"));
    return reply_unless_refused(call, err);
}

bool invalidations_create(struct call *call, struct error *err)
{
    static const struct member members[] = {
        {"reason", MEMBER_TEXT | MEMBER_REQUIRED}, {"end_claims", MEMBER_BOOLEAN}, {0}};
    json_t *body;
    return call_read(call, call->scratch, members, &body, err) &&
           call_await(call,
                      invalidations_make(call->scope, &call->id, call_text(call, body, "reason"),
                                         member_bool(body, "end_claims", false),
                                         call->request->author),
                      on_made);
}

bool invalidations_revert(struct call *call, struct error *err)
{
    static const struct member none[] = {{0}};
    json_t *body;
    return call_read(call, call->scratch, none, &body, err) &&
           call_await(call, invalidations_undo(call->scope, &call->id, call->request->author),
                      reply_unless_refused);
}

static bool reply_with_preview(struct call *call, struct error *err)
{
    (void)err;
    write_object(call->reply, NULL);
    row_write_members(call->reply, rows_at(call->rows, 0), "counts", "other_claims");
    list_write(call, rows_from(call->scratch, call->rows, 1));
    write_object_end(call->reply);
    return true;
}

bool invalidations_foresee(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, list_write_row, &page, err) &&
           call_await(call,
                      invalidations_preview(call->scope, &call->id, call->request->author, page),
                      reply_with_preview);
}

bool invalidations_search(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, list_write_row, &page, err) &&
           call_await(call, invalidations_list(call->scope, page), list_reply);
}

static bool reply_with_undoing(struct call *call, struct error *err)
{
    (void)err;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "counts");
    return true;
}

bool invalidations_foresee_undoing(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, invalidations_preview_undoing(call->scope, &call->id),
                      reply_with_undoing);
}
