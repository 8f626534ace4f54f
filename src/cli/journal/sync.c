/*
 * An offline launch could not ask the service two things, and a wrong answer to either would be a
 * false hit.
 *
 * One is what the rules make of its config. It wrote down what it assumed, and if the service says
 * otherwise, its records get an input that matches nothing.
 *
 * The other is the time, which decides whether an invalidation came after the launch. A compute
 * node without a network has nothing to set its clock by. So the launch's age is believed only on
 * the machine whose uptime shows it, and elsewhere every invalidation in force counts.
 */
#include "cli/journal/sync.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "config/members.h"
#include "config/tree.h"

#include <math.h>

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return seconds_of(time);
}

json_t *sync_read_clocks(struct scope *scope)
{
    struct bytes boot;
    struct error ignored;
    json_t *clocks = scope_json(scope, json_pack("{s:f}", "time", read_clock(CLOCK_REALTIME)));
    if (file_read(scope, "/proc/sys/kernel/random/boot_id", KIB, &boot, &ignored))
        json_object_update_new(clocks,
                               json_pack("{s:s%, s:f}", "boot", boot.data, strcspn(boot.data, "\n"),
                                         "uptime", read_clock(CLOCK_BOOTTIME)));
    return clocks;
}

/* NaN if it cannot be told. A clock that has been set meanwhile can only make the launch older. */
static double age_of(const json_t *launch, bool trusts_clock)
{
    SCOPE(scope);
    const json_t *now = sync_read_clocks(&scope);
    const double by_clock = member_number(now, "time", 0) - member_number(launch, "time", NAN);
    const double by_uptime = member_number(now, "uptime", 0) - member_number(launch, "uptime", NAN);
    if (member_get(now, "boot") &&
        json_equal(member_get(now, "boot"), member_get(launch, "boot")) && by_uptime >= 0)
        return fmax(by_clock, by_uptime);
    return trusts_clock && by_clock >= 0 ? by_clock : NAN;
}

/* The age is read after the service's clock, so the delay between them makes `since` earlier. */
static bool add_since(struct client *client, const json_t *launch, bool trusts_clock, json_t *terms,
                      struct error *err)
{
    SCOPE(scope);
    json_t *clock;
    struct timespec now;
    if (!client_call(client, &scope, "GET", "/v1/clock", NULL, &clock, err))
        return false;
    if (!member_text(clock, "now") || !clock_parse(member_text(clock, "now"), &now))
        return error_set(err, ERROR_SYSTEM, "the service did not tell its time");
    const double since = seconds_of(now) - age_of(launch, trusts_clock);
    if (since > 0)
        json_object_set_new(terms, "since",
                            json_string(clock_timestamp(clock_timespec(since)).text));
    return true;
}

static bool is_among(const json_t *item, const json_t *array)
{
    size_t index;
    const json_t *other;
    json_array_foreach (array, index, other)
        if (json_equal(item, other))
            return true;
    return false;
}

/* What the launch assumed wrongly, or NULL. `expid run` knows the rules, and so states its run. */
static const char *find_doubt(const json_t *launch, const json_t *identity)
{
    const json_t *assumed = member_get(launch, "taken"), *taken = member_get(identity, "taken");
    const json_t *run = member_get(launch, "run"), *field;
    size_t index;
    if (run)
        return json_equal(run, member_get(member_get(identity, "ids"), "run")) ? NULL
                                                                               : "other rules";
    if (!tree_equal(member_get(launch, "budget"), member_get(identity, "budget")))
        return "another budget";
    json_array_foreach (taken, index, field)
        if (reply_says(field, "rule", "budget") && !is_among(field, assumed))
            return "another budget";
    json_array_foreach (assumed, index, field)
        if (!is_among(field, taken))
            return "that a field which counts does not";
    return NULL;
}

static void add_doubt(struct scope *scope, const json_t *entries, const char *doubt)
{
    const char *name = scope_format(scope, "unseen:offline, it assumed %s", doubt);
    size_t index;
    const json_t *entry;
    print_note("offline, the launch assumed %s, so its records will serve nobody", doubt);
    /* A record without inputs is pending, and gets those of the end. */
    json_array_foreach (entries, index, entry)
        json_object_set_new(member_get(member_get(entry, "body"), "inputs"), name,
                            json_string(INPUT_CHANGED));
}

/* With `fresh`, the registration is offered nothing, and so does not count as a reuse. */
static bool register_request(struct client *client, struct scope *scope, const json_t *launch,
                             json_t **identity, struct error *err)
{
    json_t *request = scope_json(scope, json_copy(member_get(launch, "request"))), *reply;
    if (!json_is_object(request))
        return error_set(err, ERROR_INPUT, "its launch has no request");
    if (!client_call(client, scope, "POST", "/v1/ids", request, identity, err))
        return false;
    json_object_set_new(request, "fresh", json_true());
    return client_call(client, scope, "POST", "/v1/experiments", request, &reply, err) &&
           (member_text(member_get(*identity, "ids"), "run") ||
            error_set(err, ERROR_INPUT, "its launch has no model"));
}

/* Gathers the entries that the service takes. False if it has had them all. */
static bool gather_entries(const struct journal_content *content, const char *url, json_t *entries)
{
    double synced = NAN;
    size_t index;
    json_t *entry;
    json_array_foreach (content->entries, index, entry) {
        const json_t *body = member_get(entry, "body");
        if (reply_says(entry, "type", "synced") && reply_says(body, "url", url))
            synced = member_number(body, "entries", NAN);
        else if (!reply_says(entry, "type", "synced") && !reply_says(entry, "type", "launch"))
            json_array_append(entries, entry);
    }
    return !(synced >= (double)json_array_size(entries));
}

bool sync_offline(struct client *client, struct scope *scope, const struct journal *journal,
                  const struct journal_content *content, bool trusts_clock, json_t **receipt,
                  struct error *err)
{
    const json_t *launch = journal_launch(content);
    json_t *entries = scope_json(scope, json_array()), *identity;
    json_t *terms = scope_json(
        scope, json_pack("{s:O*, s:O*, s:O*, s:O*}", "holder", member_get(launch, "holder"), "from",
                         member_get(launch, "from"), "budget_free",
                         member_get(launch, "budget_free"), "decay", member_get(launch, "decay")));
    *receipt = NULL;
    if (!gather_entries(content, client_url(client), entries))
        return true;
    if (!register_request(client, scope, launch, &identity, err) ||
        !add_since(client, launch, trusts_clock, terms, err))
        return false;
    const char *doubt = find_doubt(launch, identity);
    if (doubt)
        add_doubt(scope, entries, doubt);

    struct journal registered = *journal;
    registered.node = member_text(member_get(identity, "ids"), "run");
    if (!journal_post(client, scope, &registered, terms, entries, receipt, err))
        return false;
    const bool is_invalid = member_get(*receipt, "invalidation");
    if (is_invalid && !member_get(terms, "since"))
        print_note("the launch's time is by another machine's clock, so any invalidation counts; "
                   "see --trust-clock");

    /* Without the mark, the next sync only sends it again. */
    struct error ignored;
    json_t *mark =
        scope_json(scope, json_pack("{s:s, s:I, s:b}", "url", client_url(client), "entries",
                                    (json_int_t)json_array_size(entries), "invalid", is_invalid));
    journal_append(journal, journal_entry(scope, "synced", NULL, mark), &ignored);
    return true;
}
