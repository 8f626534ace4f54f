#include "store/queries/joining.h"

#include "config/members.h"
#include "config/tree.h"

#include <stdlib.h>

static int compare_keys(const void *left, const void *right)
{
    const struct facts *a = *(const struct facts *const *)left;
    const struct facts *b = *(const struct facts *const *)right;
    return memcmp(&a->key.key, &b->key.key, ID_SIZE);
}

struct joining joining_new(struct scope *scope, const struct fact_sheet *sheet,
                           const struct equivalences *all, const struct question *question)
{
    struct joining joining = {scope, sheet, SCOPE_ARRAY(scope, const struct facts *, sheet->count),
                              .compares_inputs = !question->any_inputs && all->count > 0,
                              .conditions = {scope, all, .given = question->inputs}};
    for (const struct facts *it = sheet->subjects; it < sheet->subjects + sheet->count; it++)
        if (it->has_head && (it->progress.checkpoint_count > 0 || it->progress.hold_count > 0))
            joining.by_key[joining.count++] = it;
    qsort((void *)joining.by_key, joining.count, sizeof *joining.by_key, compare_keys);
    return joining;
}

/* The place in `by_key` of the first subject that has the key, or would follow it. */
static size_t find_key(const struct joining *joining, const struct id *key)
{
    size_t low = 0;
    for (size_t high = joining->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (memcmp(&joining->by_key[middle]->key.key, key, ID_SIZE) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct entry {
    int64_t seq;
    struct row row;
    struct checkpoint checkpoint;
};

/* What has been gathered from the peers so far. */
struct gathering {
    struct buffer entries;
    struct buffer holds;
    json_t *claims; /* beside each hold */
};

static struct entry entry_of(const struct facts *lender, size_t index, const struct peer *peer)
{
    struct entry entry = {row_integer(lender->results[index], "seq"), lender->results[index],
                          lender->progress.checkpoints[index]};
    entry.checkpoint.peer = peer;
    return entry;
}

static void gather(struct gathering *gathering, const struct facts *lender, const struct peer *peer)
{
    for (size_t i = 0; i < lender->progress.checkpoint_count; i++) {
        const struct entry entry = entry_of(lender, i, peer);
        buffer_append(&gathering->entries, &entry, sizeof entry);
    }
    for (size_t i = 0; i < lender->progress.hold_count; i++) {
        struct hold hold = lender->progress.holds[i];
        hold.peer = peer;
        buffer_append(&gathering->holds, &hold, sizeof hold);
        json_array_append(gathering->claims, json_array_get(lender->holds, i));
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return (a->seq > b->seq) - (a->seq < b->seq);
}

/* Puts the checkpoints in their order, and links them anew, since `from` may be another model's. */
static struct checkpoint *settle(struct scope *scope, struct gathering *gathering,
                                 struct facts *facts)
{
    struct entry *entries = (struct entry *)buffer_text(&gathering->entries);
    const size_t count = gathering->entries.size / sizeof *entries;
    struct checkpoint *checkpoints = SCOPE_ARRAY(scope, struct checkpoint, count);
    facts->results = SCOPE_ARRAY(scope, struct row, count);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        checkpoints[i] = entries[i].checkpoint;
        facts->results[i] = entries[i].row;
        facts_link_origin(checkpoints, i, entries[i].row);
    }
    facts->progress.checkpoints = checkpoints;
    facts->progress.checkpoint_count = count;

    struct hold *holds = (struct hold *)gathering->holds.data;
    facts->holds = gathering->claims;
    facts->progress.holds = holds;
    facts->progress.hold_count = gathering->holds.size / sizeof *holds;
    for (size_t i = 0; i < facts->progress.hold_count; i++) {
        struct id from;
        if (id_parse(tree_bytes(member_get(json_array_get(facts->holds, i), "from")), &from))
            holds[i].from = progress_find(&facts->progress, &from);
    }
    return checkpoints;
}

static struct peer *new_peer(struct scope *scope, const struct facts *facts,
                             const struct peer *asker)
{
    struct peer *peer = SCOPE_NEW(scope, struct peer);
    *peer = (struct peer){facts->subject, facts->key, .asker = asker ? asker : peer};
    memcpy(peer->schedules, facts->progress.schedules, sizeof peer->schedules);
    return peer;
}

/* The next equivalence after `it`, or the first, by which a model of that key adopts results. */
static const struct equivalence *next_adoption(const struct joining *joining, const struct id *key,
                                               const struct equivalence *it)
{
    const struct equivalences *all = joining->conditions.all;
    if (!all)
        return NULL;
    for (it = it ? it + 1 : all->items; it < all->items + all->count; it++) {
        if (!it->adopts)
            continue;
        const struct facts adopter =
            facts_about(joining->sheet, &it->sides[1].stages[STAGE_MODEL]->id);
        if (id_equal(&adopter.key.key, key))
            return it;
    }
    return NULL;
}

/* The withheld checkpoints count as the adopter's, one step further along its trail. */
static void gather_adopted(const struct joining *joining, struct gathering *gathering,
                           const struct equivalence *adoption, const struct peer *asker)
{
    const struct facts old =
        facts_about(joining->sheet, &adoption->sides[0].stages[STAGE_MODEL]->id);
    const struct step step = step_of(STEP_CHANGE, &adoption->id);
    struct peer *peer = new_peer(joining->scope, &old, asker);
    struct buffer trail = {.scope = joining->scope};
    peer->key = facts_about(joining->sheet, &adoption->sides[1].stages[STAGE_MODEL]->id).key;
    buffer_add_bytes(&trail, peer->key.trail);
    buffer_append(&trail, &step, sizeof step);
    peer->key.trail = trail_finish(&trail);

    for (size_t i = 0; i < old.progress.checkpoint_count; i++) {
        struct entry entry = entry_of(&old, i, peer);
        entry.checkpoint.withheld = false;
        if (old.progress.checkpoints[i].withheld)
            buffer_append(&gathering->entries, &entry, sizeof entry);
    }
}

struct facts joining_facts(struct joining *joining, const struct asker *asker)
{
    struct facts facts = facts_about(joining->sheet, asker->subject);
    if (asker->key && !facts.rules)
        facts.key = *asker->key;
    if (asker->schedules)
        memcpy(facts.progress.schedules, asker->schedules, sizeof facts.progress.schedules);

    const size_t first = find_key(joining, &facts.key.key);
    size_t end = first;
    for (; end < joining->count && id_equal(&joining->by_key[end]->key.key, &facts.key.key); end++)
        facts.is_joined |=
            facts.key.trail.size > 0 || !id_equal(&joining->by_key[end]->subject, asker->subject);
    const struct equivalence *adoption = next_adoption(joining, &facts.key.key, NULL);
    facts.is_joined |= adoption != NULL;
    if (!facts.is_joined)
        return facts;

    SCOPE(scratch);
    struct scope *scope = joining->scope;
    struct peer *own = new_peer(scope, &facts, NULL);
    own->has_declared = asker->declaration.budget_free != BUDGET_FREE_UNSTATED;
    own->declaration = own->has_declared ? asker->declaration
                                         : progress_declaration(&facts.progress, asker->budget);
    struct gathering gathering = {
        {.scope = &scratch}, {.scope = scope}, scope_json(scope, json_array())};
    for (size_t i = first; i < end; i++) {
        const struct facts *lender = joining->by_key[i];
        gather(&gathering, lender,
               id_equal(&lender->subject, asker->subject) ? own : new_peer(scope, lender, own));
    }
    for (; adoption; adoption = next_adoption(joining, &facts.key.key, adoption))
        gather_adopted(joining, &gathering, adoption, own);
    struct checkpoint *checkpoints = settle(scope, &gathering, &facts);

    if (joining->compares_inputs) {
        const json_t *reads =
            facts.reads.data
                ? scope_json(&scratch, json_loadb(facts.reads.data, facts.reads.size, 0, NULL))
                : NULL;
        conditions_apply(&joining->conditions, own, reads, checkpoints,
                         facts.progress.checkpoint_count);
    }
    return facts;
}
