#include "store/search/indexer.h"

#include "base/clock.h"
#include "store/queries/nearest.h"
#include "store/search/index.h"

/* Launchers that keep their pools busier than this leave the indexer a small share of the time. */
static const double busy_load = 0.15;
static const double busy_share = 0.05;

struct indexer indexer_new(struct store *store)
{
    return (struct indexer){store, .looked = clock_now()};
}

static bool are_launchers_busy(struct indexer *indexer)
{
    const double now = clock_now();
    double worked = 0;
    for (enum pool pool = POOL_LOOKUP; pool <= POOL_SWEEP; pool++)
        worked += (double)store_pool(indexer->store, pool).microseconds / 1e6;
    const bool is_busy = worked - indexer->worked > busy_load * (now - indexer->looked);
    indexer->looked = now;
    indexer->worked = worked;
    return is_busy;
}

/* Summaries, sketches and blocks take turns, so that none waits for another's whole backlog. */
static bool do_some(struct session *session, const struct horizon *horizon, bool *has_more,
                    struct error *err)
{
    bool has_stale, has_unpacked;
    if (!index_refresh_summaries(session, &has_stale, err) ||
        !nearest_pack_some(session, horizon->seq, &has_unpacked, err) ||
        !index_list_any_fields(session, horizon, has_more, err) ||
        (!*has_more && !index_any_block(session, horizon, has_more, err)))
        return false;
    *has_more |= has_stale || has_unpacked;
    return true;
}

bool indexer_take_turn(struct indexer *indexer, struct session *session, double seconds,
                       struct error *err)
{
    SCOPE(scope);
    struct horizon horizon;
    if (!index_find_horizon(session, &scope, store_settings(indexer->store, &scope), &horizon, err))
        return false;
    while (!horizon.is_in_blocks)
        if (!store_is_answering(indexer->store, err) ||
            !index_assign_blocks(session, &horizon, err))
            return false;

    bool must_yield = are_launchers_busy(indexer);
    bool has_more = false;
    const double deadline = clock_now() + seconds;
    if (must_yield && clock_now() < indexer->rests_until)
        return true;
    do {
        const double began = clock_now();
        if (!store_is_answering(indexer->store, err) || !do_some(session, &horizon, &has_more, err))
            return false;
        indexer->rests_until = began + (clock_now() - began) / busy_share;
        must_yield = must_yield || (has_more && are_launchers_busy(indexer));
    } while (has_more && !must_yield && clock_now() < deadline);

    indexer->has_more = has_more && !must_yield;
    return true;
}
