/* The history, which doubles as a change feed. */
#include "api/routes.h"

#include "api/core/filters.h"
#include "api/core/list.h"
#include "api/core/reference.h"
#include "base/clock.h"
#include "store/queries/history.h"

struct feed {
    void *list; /* list_open's state */
    struct history_reading reading;
    double deadline;
};

static call_step read_events;

static bool write_event(struct buffer *out, struct row row)
{
    row_write(out, NULL, row, "seq");
    return true;
}

/* The cursor from which a follower continues: the last event of this page, or the head of the
 * history if the page is the last or runs newest first. */
static int64_t cursor_after(const struct history_reading *reading, struct rows rows)
{
    if (!reading->newest_first && rows.count > reading->page.limit)
        return row_integer(rows_at(rows, reading->page.limit - 1), "seq");
    return reading->head;
}

static bool on_events(struct call *call, struct error *err)
{
    const struct feed *feed = call->state;
    const struct history_reading *reading = &feed->reading;
    if (reading->page.after > reading->head)
        return error_set(
            err, ERROR_CONFLICT,
            "the cursor is past the end of the history, so the registry has been restored "
            "to an earlier time; begin again without one");
    if (call->rows.count == 0 && clock_now() < feed->deadline && !call->service->is_stopping)
        return call_await(call, history_watch(call->scope, reading->head, feed->deadline),
                          read_events);

    call->state = feed->list;
    write_object(call->reply, NULL);
    list_write(call, call->rows);
    write_text(call->reply, "cursor",
               scope_format(call->scratch, "%lld", (long long)cursor_after(reading, call->rows)));
    write_object_end(call->reply);
    return true;
}

static bool read_events(struct call *call, struct error *err)
{
    (void)err;
    struct feed *feed = call->state;
    return call_await(call, history_read(call->scope, &feed->reading), on_events);
}

bool events_search(struct call *call, struct error *err)
{
    const char *node = request_argument(call->request, "node");
    struct feed *feed = SCOPE_NEW(call->scope, struct feed);
    struct history_filter *filter = &feed->reading.filter;
    *filter = (struct history_filter){.author = request_argument(call->request, "author"),
                                      .action = request_argument(call->request, "action"),
                                      .type = request_argument(call->request, "type")};
    double wait = 0;
    if (!list_read_order(call, &feed->reading.newest_first, err) ||
        !filters_read_time(call, "since", &filter->since, err) ||
        !filters_read_time(call, "until", &filter->until, err) ||
        !call_number(call, "wait", &wait, err) ||
        !list_open(call, write_event, &feed->reading.page, err))
        return false;
    feed->list = call->state;
    feed->deadline = call_deadline(wait);
    feed->reading.node = node ? &call->id : NULL;
    feed->reading.name = request_argument(call->request, "name");
    call->state = feed;
    return node ? reference_find(call, "node", node, NULL, read_events, err)
                : read_events(call, err);
}
