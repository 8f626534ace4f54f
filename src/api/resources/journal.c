/* Taking in a launcher's journal. Each entry has the body of the call that it stands for. */
#include "api/routes.h"

#include "api/core/next.h"
#include "api/core/reference.h"
#include "api/resources/results.h"
#include "base/clock.h"
#include "store/queries/journal.h"

enum {
    MOST_ENTRIES = 100 /* the run is locked until all are applied */
};

/* Checks the body of an entry, and adds to `entry` what the store needs of it. */
typedef bool entry_reader(struct call *call, const struct target *target, const json_t *body,
                          json_t *entry, struct error *err);

static bool read_record(struct call *call, const struct target *target, const json_t *body,
                        json_t *entry, struct error *err)
{
    struct result result;
    if (!(target->is_stage ? output_read : checkpoint_read)(call, body, target, &result, err))
        return false;
    journal_put_result(call->scratch, &result, entry);
    return true;
}

static bool read_correction(struct call *call, const struct target *target, const json_t *body,
                            json_t *entry, struct error *err)
{
    struct result result;
    json_t *changes = scope_json(call->scratch, json_object());
    if (!correction_read(call, body, target->is_stage, &result, changes, err))
        return false;
    json_object_update_new(entry, json_pack("{s:O, s:{s:s*}}", "changes", changes, "row",
                                            "location", result.location));
    return true;
}

static bool read_end(struct call *call, const struct target *target, const json_t *body,
                     json_t *entry, struct error *err)
{
    (void)target;
    struct claim_update end;
    if (!claim_read_end(call, body, &end, err) ||
        !question_read_recorded_inputs(call, body, &end.inputs, err))
        return false;
    json_object_update_new(entry, json_pack("{s:s*, s:s*, s:O*}", "outcome", end.outcome, "detail",
                                            end.detail, "inputs", end.inputs));
    return true;
}

/*
 * A body that its own call would have refused is refused alone. The launcher can no longer mend it,
 * and it must not hold up the entries after it.
 */
static bool add_entry(struct call *call, const struct target *target, const json_t *line,
                      const struct place *place, json_t *entries, struct error *err)
{
    static const struct member members[] = {{"id", MEMBER_ID | MEMBER_REQUIRED},
                                            {"type", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"body", MEMBER_OBJECT | MEMBER_REQUIRED},
                                            {"of", MEMBER_ID},
                                            {0}};
    static const struct {
        const char *type;
        entry_reader *read;
    } readers[] = {{"record", read_record},
                   {"fallback", read_record},
                   {"correction", read_correction},
                   {"end", read_end}};
    if (!members_check(line, members, place, err))
        return false;

    json_t *entry = json_pack("{s:O, s:O, s:O*}", "id", member_get(line, "id"), "type",
                              member_get(line, "type"), "of", member_get(line, "of"));
    json_array_append_new(entries, entry);
    for (size_t i = 0; i < ARRAY_LEN(readers); i++) {
        if (strcmp(member_text(line, "type"), readers[i].type) != 0)
            continue;
        struct error refusal;
        if (!readers[i].read(call, target, member_get(line, "body"), entry, &refusal)) {
            json_t *text = json_sprintf("input\n\n%s", refusal.message);
            json_object_set_new(entry, "refusal", text ? text : json_string("input\n\nbad input"));
        }
        return true;
    }
    return error_at(err, PLACE_KEY(place, "type"), "must be record, fallback, correction or end");
}

/* Gives the columns of the attempt's row. */
static bool read_launch(struct call *call, const json_t *launch, json_t **columns,
                        struct error *err)
{
    static const struct member members[] = {{"holder", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"since", MEMBER_TEXT},
                                            {"from", MEMBER_ID},
                                            DECLARATION_MEMBERS,
                                            {0}};
    const struct place *place = PLACE_KEY(NULL, "launch");
    struct declaration declaration;
    struct timespec since;
    if (!members_check(launch, members, place, err) ||
        !question_read_declaration(call, launch, place, &declaration, err))
        return false;
    const bool has_since = member_get(launch, "since");
    if (has_since && (!clock_parse(member_text(launch, "since"), &since) || since.tv_sec < 0))
        return error_at(err, PLACE_KEY(place, "since"), "must be a time as GET /v1/clock gives it");

    *columns = scope_json(call->scratch, json_pack("{s:s, s:O*, s:s*}", "holder",
                                                   call_text(call, launch, "holder"), "from",
                                                   member_get(launch, "from"), "created",
                                                   has_since ? clock_timestamp(since).text : NULL));
    declaration_put(&declaration, *columns);
    if (!member_get(*columns, "budget_free"))
        json_object_del(*columns, "budget_free");
    return true;
}

static bool on_applied(struct call *call, struct error *err)
{
    const struct row row = rows_at(call->rows, 0);
    if (!row_is_accepted(row, err))
        return false;
    write_raw(call->reply, NULL, row_bytes(row, "reply"));
    return true;
}

bool journal_replay(struct call *call, struct error *err)
{
    static const struct member members[] = {{"claim", MEMBER_ID | MEMBER_REQUIRED},
                                            {"launch", MEMBER_OBJECT},
                                            {"entries", MEMBER_ARRAY | MEMBER_REQUIRED},
                                            {0}};
    const struct place *place = PLACE_KEY(NULL, "entries");
    struct target target;
    json_t *body, *line, *launch = NULL, *entries = scope_json(call->scratch, json_array());
    size_t index;
    if (!reference_target(call, &target, err) ||
        !call_read(call, call->scratch, members, &body, err) ||
        (member_get(body, "launch") &&
         !read_launch(call, member_get(body, "launch"), &launch, err)))
        return false;
    if (json_array_size(member_get(body, "entries")) > MOST_ENTRIES)
        return error_at(err, place, "may have at most %d items", MOST_ENTRIES);
    json_array_foreach (member_get(body, "entries"), index, line)
        if (!add_entry(call, &target, line, PLACE_INDEX(place, index), entries, err))
            return false;
    return call_await(call,
                      journal_apply(call->scope, &target, call_id(call, body, "claim"), launch,
                                    entries, call->request->author),
                      on_applied);
}

static bool reply_with_time(struct call *call, struct error *err)
{
    (void)err;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "now");
    return true;
}

bool journal_clock(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, journal_read_clock(call->scope), reply_with_time);
}
