/* Totals over time. */
#include "api/routes.h"

#include "store/queries/stats.h"

#include <math.h>

enum {
    DEFAULT_PERIODS = 30,
    MAX_PERIODS = 1000
};

static const char *interval_of(const struct call *call)
{
    const char *interval = request_argument(call->request, "interval");
    return interval ? interval : "day";
}

static bool reply_with_stats(struct call *call, struct error *err)
{
    (void)err;
    write_object(call->reply, NULL);
    row_write(call->reply, "totals", rows_at(call->rows, 0), "models");
    write_text(call->reply, "interval", interval_of(call));
    write_array(call->reply, "series");
    for (size_t i = 1; i < call->rows.count; i++)
        row_write(call->reply, NULL, rows_at(call->rows, i), "start");
    write_array_end(call->reply);
    write_object_end(call->reply);
    return true;
}

bool stats_show(struct call *call, struct error *err)
{
    static const char *const intervals[] = {"hour", "day", "week", "month"};
    double periods = DEFAULT_PERIODS;
    if (!call_number(call, "periods", &periods, err) || periods < 1 || periods > MAX_PERIODS ||
        periods != floor(periods))
        return error_set(err, ERROR_INPUT, "'periods' must be a whole number from 1 to %d",
                         MAX_PERIODS);
    for (size_t i = 0; i < ARRAY_LEN(intervals); i++)
        if (strcmp(interval_of(call), intervals[i]) == 0)
            return call_await(call, stats_read(call->scope, intervals[i], (int64_t)periods),
                              reply_with_stats);
    return error_set(err, ERROR_INPUT, "'interval' must be hour, day, week or month");
}
