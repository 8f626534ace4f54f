/* Getting data out. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/reference.h"
#include "store/transfer/export.h"

#include <stdlib.h>

static bool take_count(const char **text, int64_t *count)
{
    const size_t digits = **text == '-' ? strspn(*text + 1, "0123456789") : 0;
    if (digits == 0 || digits > 15)
        return false;
    *count = strtoll(*text + 1, NULL, 10);
    *text += 1 + digits;
    return true;
}

static bool read_cursor(const char *text, struct export_cursor *cursor, struct error *err)
{
    const struct bytes snapshot = {text, strcspn(text, "-")};
    text += snapshot.size;
    return (id_parse(snapshot, &cursor->snapshot) && take_count(&text, &cursor->lines) &&
            take_count(&text, &cursor->page) && !*text) ||
           error_set(err, ERROR_INPUT, "'cursor' must be the X-Next-Cursor of an earlier page");
}

static bool on_page(struct call *call, struct error *err)
{
    (void)err;
    const struct export *export = call->state;
    const struct export_cursor *cursor = &export->cursor;
    struct request *req = call->request;
    req->media_type = "application/jsonl";
    if (export->is_new)
        request_add_header(req, "X-Export-Size",
                           scope_format(call->scope, "%lld", (long long)export->bytes));
    if (!export->is_over)
        request_add_header(req, "X-Next-Cursor",
                           scope_format(call->scope, "%s-%lld-%lld", id_hex(&cursor->snapshot).text,
                                        (long long)cursor->lines, (long long)cursor->page));
    return true;
}

static bool read_page(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, export_read(call->scope, call->state), on_page);
}

bool export_registry(struct call *call, struct error *err)
{
    const char *node = request_argument(call->request, "node");
    const char *cursor = request_argument(call->request, "cursor");
    struct export *export = call->state = SCOPE_NEW(call->scope, struct export);
    *export = (struct export){!cursor, node ? &call->id : NULL, .out = call->reply};
    if (cursor)
        return read_cursor(cursor, &export->cursor, err) && read_page(call, err);
    return node ? reference_find(call, "node", node, NULL, read_page, err) : read_page(call, err);
}

static bool write_events(struct buffer *out, struct row row)
{
    const struct bytes events = row_bytes(row, "events");
    if (events.size)
        write_raw(out, NULL, events);
    return events.data != NULL;
}

bool export_run_events(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_events, &page, err) &&
           call_await(call, export_open_lineage(call->scope, &call->id, page), list_reply);
}
