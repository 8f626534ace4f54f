#include "store/queries/rejudge.h"

#include "store/queries/nodes.h"
#include "store/queries/schedules.h"

struct rejudging {
    struct scope *scope;
    const struct profile *profile;
    struct facts *facts;
};

static bool rejudge(struct session *session, void *context, struct error *err)
{
    const struct rejudging *it = context;
    struct bytes preimage;
    if (!nodes_fetch_preimage(session, it->scope, &it->facts->subject, &preimage, err) ||
        !facts_judge_schedules(it->scope, it->profile, preimage, it->facts, err))
        return false;

    /* The look-up has its answer, and must not fail for want of a write, as on a full disk. */
    struct error ignored;
    const struct bytes packed = schedules_pack(it->scope, it->facts->progress.schedules);
    session_query(
        session, NULL, "SELECT code.store_schedule($*)",
        PARAMS({"its_model", param_id(&it->facts->subject)},
               {"its_rules_hash", param_integer((int64_t)schedule_rules_hash(it->profile))},
               {"its_schedule", param_bytes(packed)}),
        NULL, &ignored);
    return true;
}

struct job *rejudge_schedules(struct scope *scope, const struct profile *profile,
                              struct facts *facts)
{
    struct rejudging *it = SCOPE_NEW(scope, struct rejudging);
    *it = (struct rejudging){scope, profile, facts};
    return job_task(scope, POOL_SLOW, rejudge, it);
}
