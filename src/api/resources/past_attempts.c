/* Storing an attempt that ended before expid knew of it, as `expid adopt` does. */
#include "api/routes.h"

#include "api/core/reference.h"
#include "api/formats/provenance_part.h"
#include "base/clock.h"
#include "config/tree.h"
#include "store/queries/claims.h"

enum {
    MOST_CHECKPOINTS = 1000,
    MOST_TRACKERS = 16 /* as in code.part_conflict */
};

/* Sets that member of `times` to the time, spelt as the database is sure to read it. */
static bool put_time(json_t *times, const json_t *object, const struct place *place,
                     struct error *err)
{
    const json_t *value = json_object_get(object, place->key);
    struct timespec time;
    if (!json_is_string(value) || !clock_parse(json_string_value(value), &time) || time.tv_sec < 0)
        return error_at(err, place, "must be a time in UTC, such as 2026-03-01T10:00:00Z");
    json_object_set_new(times, place->key, json_string(clock_timestamp(time).text));
    return true;
}

static bool put_checkpoints(json_t *attempt, json_t *dates, struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "checkpoints");
    const char *key;
    json_t *unused, *times = json_object();
    json_object_set_new(attempt, "checkpoints", times);
    if (json_object_size(dates) > MOST_CHECKPOINTS)
        return error_at(err, place, "may have at most %d members", MOST_CHECKPOINTS);
    json_object_foreach (dates, key, unused) {
        struct id id;
        if (!id_parse(bytes_of(key), &id))
            return error_at(err, PLACE_KEY(place, key), "its name must be a checkpoint's whole ID");
        if (!put_time(times, dates, PLACE_KEY(place, key), err))
            return false;
    }
    return true;
}

static bool put_trackers(struct call *call, json_t *attempt, const json_t *trackers,
                         struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "trackers");
    json_t *texts = tree_array_at(attempt, "trackers");
    if (json_array_size(trackers) > MOST_TRACKERS)
        return error_at(err, place, "may have at most %d items", MOST_TRACKERS);
    for (size_t i = 0; i < json_array_size(trackers); i++) {
        const json_t *tracker = json_array_get(trackers, i);
        const char *text;
        if (!part_check("trackers", tracker, PLACE_INDEX(place, i), err))
            return false;
        tracker =
            part_scrub(call->scratch, call_default_profile(call), "model", "trackers", tracker);
        if (!part_print(call->scratch, "trackers", tracker, PLACE_INDEX(place, i), &text, err))
            return false;
        json_array_append_new(texts, json_string(text));
    }
    return true;
}

static bool on_added(struct call *call, struct error *err)
{
    const struct row row = rows_at(call->rows, 0);
    if (!row_is_accepted(row, err))
        return false;
    call_made(call, row_bool(row, "made"));
    return call_reply_with_row(call, err);
}

bool past_attempts_add(struct call *call, struct error *err)
{
    static const struct member members[] = {{"source", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"holder", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"started", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"ended", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"outcome", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"detail", MEMBER_TEXT},
                                            {"checkpoints", MEMBER_OBJECT},
                                            {"trackers", MEMBER_ARRAY},
                                            {0}};
    struct target run;
    json_t *body;
    if (!reference_target(call, &run, err) || !call_read(call, call->scratch, members, &body, err))
        return false;
    const char *outcome = member_text(body, "outcome");
    if (strcmp(outcome, "finished") != 0 && strcmp(outcome, "failed") != 0)
        return error_at(err, PLACE_KEY(NULL, "outcome"), "must be finished or failed");

    json_t *attempt = scope_json(
        call->scratch, json_pack("{s:s, s:s, s:s, s:s*}", "source", member_text(body, "source"),
                                 "holder", call_text(call, body, "holder"), "outcome", outcome,
                                 "detail", call_text(call, body, "detail")));
    return put_time(attempt, body, PLACE_KEY(NULL, "started"), err) &&
           put_time(attempt, body, PLACE_KEY(NULL, "ended"), err) &&
           put_checkpoints(attempt, member_get(body, "checkpoints"), err) &&
           put_trackers(call, attempt, member_get(body, "trackers"), err) &&
           call_await(call, claims_add_past(call->scope, &run, attempt, call->request->author),
                      on_added);
}
