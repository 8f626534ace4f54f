/* Prometheus's text format. Every label is the server's own text, so none needs escaping. */
#include "api/routes.h"

#include "base/number.h"
#include "http/meter.h"
#include "store/queries/stats.h"

/* A metric family. Prometheus requires all its samples to be written together. */
struct family {
    struct buffer *out;
    const char *name;
};

static struct family begin(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP expid_%s %s\n# TYPE expid_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

static void sample(struct family family, const char *suffix, const char *labels, double value)
{
    buffer_format(family.out, "expid_%s%s%s%s%s %s\n", family.name, suffix, *labels ? "{" : "",
                  labels, *labels ? "}" : "", number_format(value).text);
}

/* `unit` is how many of the histogram's units make one of the metric's. */
static void sample_histogram(struct family family, const char *labels,
                             const struct histogram *histogram, const struct buckets *buckets,
                             double unit)
{
    SCOPE(scope);
    double count = 0;
    for (size_t i = 0; i == 0 || buckets->most[i - 1]; i++) {
        const struct number_text most = number_format((double)buckets->most[i] / unit);
        count += (double)histogram->counts[i];
        sample(family, "_bucket",
               scope_format(&scope, "%s,le=\"%s\"", labels, buckets->most[i] ? most.text : "+Inf"),
               count);
    }
    sample(family, "_sum", labels, (double)histogram->sum / unit);
    sample(family, "_count", labels, count);
}

/* NULL for a free slot. */
static const char *route_labels(struct scope *scope, const struct route_meter *slot)
{
    const struct route *route = slot->route;
    return route ? scope_format(scope, "method=\"%s\",route=\"%s\"", route->method, route->path)
                 : NULL;
}

static void write_requests(struct buffer *out, const struct meter *meter)
{
    static const char *const classes[METER_STATUS_CLASSES] = {"none", "1xx", "2xx",
                                                              "3xx",  "4xx", "5xx"};
    SCOPE(scope);
    const char *labels[METER_MAX_ROUTES];
    struct family family = begin(out, "http_requests_total", "counter", "Requests, by status.");
    for (size_t i = 0; i < METER_MAX_ROUTES; i++) {
        labels[i] = route_labels(&scope, &meter->routes[i]);
        for (size_t j = 0; labels[i] && j < METER_STATUS_CLASSES; j++)
            if (meter->routes[i].replies[j])
                sample(family, "", scope_format(&scope, "%s,status=\"%s\"", labels[i], classes[j]),
                       (double)meter->routes[i].replies[j]);
    }

    family = begin(out, "http_request_trips_total", "counter",
                   "Times that a request has waited for the database.");
    for (size_t i = 0; i < METER_MAX_ROUTES; i++)
        if (labels[i])
            sample(family, "", labels[i], (double)meter->routes[i].suspensions);

    family = begin(out, "http_request_duration_seconds", "histogram",
                   "Time from a request's head to the end of its reply.");
    for (size_t i = 0; i < METER_MAX_ROUTES; i++)
        if (labels[i])
            sample_histogram(family, labels[i], &meter->routes[i].microseconds, &meter_buckets,
                             1e6);
}

static void write_pools(struct buffer *out, struct store *store)
{
    static const char *const metrics[][3] = {
        {"pool_connections", "gauge", "Database connections that a pool may use."},
        {"pool_busy_connections", "gauge", "Connections that are at work."},
        {"pool_waiting_jobs", "gauge", "Jobs that wait for a connection."},
        {"pool_max_waiting_jobs", "gauge", "How many may wait before the answer is 503."},
        {"pool_refused_jobs_total", "counter", "Jobs that found no room to wait."},
        {"pool_busy_seconds_total", "counter", "Time that connections have been at work."},
    };
    SCOPE(scope);
    struct pool_state pools[POOL_COUNT];
    const char *labels[POOL_COUNT];
    struct family family =
        begin(out, "pool_batch_jobs", "histogram", "Jobs in each trip to the database.");
    for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
        pools[pool] = store_pool(store, pool);
        labels[pool] = scope_format(&scope, "pool=\"%s\"", pools[pool].name);
        sample_histogram(family, labels[pool], pools[pool].batch_sizes, &store_batch_buckets, 1);
    }

    for (size_t i = 0; i < ARRAY_LEN(metrics); i++) {
        family = begin(out, metrics[i][0], metrics[i][1], metrics[i][2]);
        for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
            const struct pool_state *it = &pools[pool];
            const double values[ARRAY_LEN(metrics)] = {
                (double)it->workers,     (double)it->busy,    (double)it->waiting,
                (double)it->max_waiting, (double)it->refused, (double)it->microseconds / 1e6};
            sample(family, "", labels[pool], values[i]);
        }
    }
}

static void write_registry(struct buffer *out, struct row totals)
{
    static const char *const metrics[][3] = {
        {"models", "models", "Models stored."},
        {"runs", "runs", "Runs stored."},
        {"checkpoints", "checkpoints", "Checkpoints stored."},
        {"reused_runs", "hits", "Runs that were resumed or found done."},
        {"saved_epochs", "epochs_saved", "Epochs that reuse has spared."},
        {"saved_steps", "steps_saved", "Steps that reuse has spared."},
        {"held_bytes", "bytes_held", "Size of the checkpoints and outputs that are not missing."},
        {"live_claims", "live_claims", "Claims that have neither ended nor expired."},
        {"unindexed_nodes", "unindexed", "Nodes that the search index has yet to take."},
    };
    for (size_t i = 0; i < ARRAY_LEN(metrics); i++)
        sample(begin(out, metrics[i][0], "gauge", metrics[i][2]), "", "",
               row_number(totals, metrics[i][1]));
}

static bool reply_with_metrics(struct call *call, struct error *err)
{
    (void)err;
    call->request->media_type = "text/plain; version=0.0.4; charset=utf-8";
    write_requests(call->reply, request_meter(call->request));
    write_pools(call->reply, call->service->store);
    sample(begin(call->reply, "answer_bytes", "gauge",
                 "Memory that requests hold in large answers of the database."),
           "", "", (double)job_held_bytes());
    write_registry(call->reply, rows_at(call->rows, 0));
    return true;
}

bool metrics_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, stats_read_gauges(call->scope), reply_with_metrics);
}
