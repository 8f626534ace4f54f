#include "store/queries/rejudge.h"

#include "store/queries/nodes.h"
#include "store/queries/schedules.h"

struct rejudging {
    struct scope *scope;
    const struct catalog *catalog;
    struct fact_sheet *sheet;
};

/* The look-up has its answer, and must not fail for want of a write, as on a full disk. */
static void store_schedules(struct session *session, const struct profile *profile,
                            const struct facts *facts)
{
    SCOPE(scope);
    struct error ignored;
    const struct bytes packed = schedules_pack(&scope, facts->progress.schedules);
    session_query(session, NULL, "SELECT code.store_schedule($*)",
                  PARAMS({"its_model", param_id(&facts->subject)},
                         {"its_rules_hash", param_integer((int64_t)schedule_rules_hash(profile))},
                         {"its_schedule", param_bytes(packed)}),
                  NULL, &ignored);
}

bool rejudge_sheet(struct session *session, struct scope *scope, const struct catalog *catalog,
                   struct fact_sheet *sheet, bool stores, struct error *err)
{
    for (struct facts *facts = sheet->subjects; facts < sheet->subjects + sheet->count; facts++) {
        const struct profile *profile = facts->rules ? catalog_find(catalog, facts->rules) : NULL;
        struct bytes preimage;
        if (!profile || facts->has_schedules || facts_recall_schedules(profile, facts))
            continue;
        if (!nodes_fetch_preimage(session, scope, &facts->subject, &preimage, err) ||
            !facts_judge_schedules(scope, profile, preimage, facts, err))
            return false;
        if (stores)
            store_schedules(session, profile, facts);
    }
    return true;
}

static bool rejudge(struct session *session, void *context, struct error *err)
{
    const struct rejudging *it = context;
    return rejudge_sheet(session, it->scope, it->catalog, it->sheet, true, err);
}

struct job *rejudge_schedules(struct scope *scope, const struct catalog *catalog,
                              struct fact_sheet *sheet)
{
    struct rejudging *it = SCOPE_NEW(scope, struct rejudging);
    *it = (struct rejudging){scope, catalog, sheet};
    return job_task(scope, POOL_SLOW, rejudge, it);
}
