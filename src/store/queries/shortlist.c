#include "store/queries/shortlist.h"

#include "config/canonical.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_AMONG_OTHERS = 64
};

const char *shortlist_focus(struct scope *scope, const struct shortlist *shortlist,
                            struct budget budget)
{
    struct buffer focus = {.scope = scope};
    write_object(&focus, NULL);
    write_text(&focus, "unit", unit_name(budget.unit == UNIT_NONE ? UNIT_STEPS : budget.unit));
    if (budget.unit != UNIT_NONE)
        write_number(&focus, "amount", budget.amount);
    if (shortlist->only)
        write_id(&focus, "only", shortlist->only);
    if (shortlist->limits)
        write_tree(&focus, "limits", shortlist->limits);
    if (!shortlist->is_long)
        write_number(&focus, "most", MOST_AMONG_OTHERS);
    write_object_end(&focus);
    return buffer_text(&focus);
}

bool shortlist_extend(struct scope *scope, struct shortlist *shortlist,
                      const struct fact_sheet *sheet, const struct facts *facts,
                      const struct question *question, const struct verdict *verdict)
{
    const struct progress *progress = &facts->progress;
    if (sheet->is_cut_short) {
        shortlist->is_long = shortlist->only || facts->is_joined ||
                             !verdict_is_delivered(progress, question, verdict);
        return shortlist->is_long;
    }

    bool is_extended = false;
    for (size_t i = 0; !shortlist->only && i < progress->checkpoint_count; i++) {
        if (!row_text(facts->results[i], "series"))
            continue;
        const double limit =
            verdict_look_back(progress, question, verdict, &progress->checkpoints[i]);
        if (limit == 0)
            continue;

        SCOPE(scratch);
        const char *series =
            scope_format(&scratch, "%" PRId64, row_integer(facts->results[i], "series"));
        json_t *wanted = scope_json(&scratch, isinf(limit) ? json_null() : json_real(limit));
        const json_t *asked = json_object_get(shortlist->limits, series);
        if (json_is_null(asked) || json_equal(asked, wanted))
            continue;
        if (!shortlist->limits)
            shortlist->limits = scope_json(scope, json_object());
        /* A series with two limits is read whole, so that the asking always comes to an end. */
        json_object_set(shortlist->limits, series, asked ? json_null() : wanted);
        is_extended = true;
    }
    return is_extended;
}
