/* The history by day, author and action. */
#include "api/routes.h"

#include "api/core/filters.h"
#include "api/core/list.h"
#include "store/queries/history.h"

#include <stdlib.h>

enum {
    MAX_UTC_OFFSET = 14 * 60
};

static bool write_group(struct buffer *out, struct row row)
{
    row_write(out, NULL, row, "day");
    return true;
}

static bool read_utc_offset(const struct call *call, int64_t *minutes, struct error *err)
{
    const char *text = request_argument(call->request, "utc_offset");
    char *end = NULL;
    *minutes = text ? strtoll(text, &end, 10) : 0;
    if (text && (end == text || *end || *minutes % 15 != 0 || *minutes < -MAX_UTC_OFFSET ||
                 *minutes > MAX_UTC_OFFSET))
        return error_set(err, ERROR_INPUT,
                         "'utc_offset' must be minutes, in steps of 15 from -%d to %d",
                         MAX_UTC_OFFSET, MAX_UTC_OFFSET);
    return true;
}

bool activity_list(struct call *call, struct error *err)
{
    struct history_filter filter = {.author = request_argument(call->request, "author"),
                                    .action = request_argument(call->request, "action")};
    struct page page;
    int64_t utc_offset;
    return filters_read_time(call, "until", &filter.until, err) &&
           read_utc_offset(call, &utc_offset, err) && list_open(call, write_group, &page, err) &&
           call_await(call, history_by_day(call->scope, &filter, utc_offset, page), list_reply);
}
