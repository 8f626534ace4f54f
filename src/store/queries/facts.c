#include "store/queries/facts.h"

#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "store/queries/results.h"
#include "store/queries/schedules.h"

#include <assert.h>
#include <stdlib.h>

/* A row about a subject. Those that hold no result have no seq, and so sort first. */
struct entry {
    struct id subject;
    int64_t seq;
    struct row row;
};

struct job *facts_job(struct scope *scope)
{
    static const struct query query = {POOL_LOOKUP, "SELECT * FROM code.facts($*)", {""}};
    return job_new(scope, &query, NO_PARAMS);
}

static void ask(struct job *job, const struct id *subject, const struct reuse_key *key,
                unsigned detail, const char *focus)
{
    job_add_row(job, 0,
                PARAMS({"subjects", param_id(subject)}, {"details", param_integer(detail)},
                       {"keys", param_id(key ? &key->key : NULL)},
                       {"codes", param_id(key ? &key->code : NULL)},
                       {"focuses", param_text(focus)}));
}

void facts_ask(struct job *job, const struct id *subject, unsigned detail)
{
    ask(job, subject, NULL, detail, NULL);
}

void facts_ask_with_peers(struct job *job, const struct id *subject, const struct reuse_key *key,
                          unsigned detail, const char *focus)
{
    ask(job, subject, key && !id_equal(&key->key, subject) ? key : NULL,
        detail | FACTS_RESULTS | FACTS_HEAD | FACTS_PEERS, focus);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, ID_SIZE);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    const int order = compare_ids(&a->subject, &b->subject);
    return order ? order : (a->seq > b->seq) - (a->seq < b->seq);
}

static void read_key(struct row row, struct facts *facts)
{
    facts->key.trail = row_bytes(row, "trail");
    facts->reads = row_bytes(row, "reads");
    row_id(row, "key", &facts->key.key);
    row_id(row, "code", &facts->key.code);
}

static void read_reuse(struct row row, struct facts *facts)
{
    facts->is_reused = true;
    facts->saved = row_number(row, "amount");
}

static bool read_head(struct scope *scope, struct row head, struct facts *facts, struct error *err)
{
    facts->rules = row_text(head, "rules");
    facts->schedule = row_bytes(head, "schedule");
    facts->rules_hash = (uint64_t)row_integer(head, "rules_hash");
    facts->revision = row_integer(head, "revision");
    facts->state_version = row_integer(head, "state_version");
    facts->has_head = true;
    facts->barred = row_text(head, "barred");
    facts->key_revision = row_integer(head, "key_revision");
    if (!row_text(head, "holds"))
        return true;
    if (!json_read(scope, row_bytes(head, "holds"), &facts->holds, err))
        return false;

    struct hold *holds = SCOPE_ARRAY(scope, struct hold, json_array_size(facts->holds));
    size_t index;
    json_t *hold;
    json_array_foreach (facts->holds, index, hold) {
        struct id from;
        const bool has_from = id_parse(tree_bytes(member_get(hold, "from")), &from);
        holds[index] = (struct hold){
            {unit_named(tree_bytes(member_get(hold, "unit"))), member_number(hold, "amount", 0)},
            member_text(hold, "holder"),
            has_from ? progress_find(&facts->progress, &from) : NULL,
            .author = member_text(hold, "author"),
            .declaration = declaration_of(member_get(hold, "budget_free"), NULL, NULL,
                                          member_get(hold, "decay")),
        };
        id_parse(tree_bytes(member_get(hold, "claim")), &holds[index].claim);
    }
    facts->progress.holds = holds;
    facts->progress.hold_count = json_array_size(facts->holds);
    return true;
}

/* The checkpoints of one training share their origin, so the last one's is tried first. */
void facts_link_origin(struct checkpoint *checkpoints, size_t index, struct row row)
{
    struct id from;
    if (!row_id(row, "from", &from))
        return;
    const struct checkpoint *last = index > 0 ? checkpoints[index - 1].from : NULL;
    const struct progress earlier = {.checkpoints = checkpoints, .checkpoint_count = index};
    checkpoints[index].from =
        last && id_equal(&last->id, &from) ? last : progress_find(&earlier, &from);
    checkpoints[index].is_stranded = !checkpoints[index].from;
}

/* A set may come twice, for a job and for its common part. Any copy with the text comes first. */
static int compare_sets(const void *left, const void *right)
{
    const struct input_set *a = left;
    const struct input_set *b = right;
    const int order = compare_ids(&a->id, &b->id);
    return order ? order : !a->text.data - !b->text.data;
}

static void keep_sets(struct fact_sheet *sheet, struct input_set *sets, size_t count)
{
    if (count == 0)
        return;
    qsort(sets, count, sizeof *sets, compare_sets);
    sheet->input_sets = sets;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !id_equal(&sets[i].id, &sets[sheet->input_set_count - 1].id))
            sets[sheet->input_set_count++] = sets[i];
}

static struct input_set *find_set(const struct fact_sheet *sheet, struct row row)
{
    struct id id;
    if (!row_id(row, "input_set", &id))
        return NULL;
    struct input_set *set =
        bsearch(&id, sheet->input_sets, sheet->input_set_count, sizeof *set, compare_ids);
    assert(set); /* The same snapshot gave the results and their sets. */
    return set;
}

static bool read_subject(struct scope *scope, const struct fact_sheet *sheet,
                         const struct entry *entries, size_t count, struct facts *facts,
                         struct error *err)
{
    size_t heads = 0;
    while (heads < count && entries[heads].seq == 0)
        heads++;
    struct checkpoint *checkpoints = SCOPE_ARRAY(scope, struct checkpoint, count - heads);
    *facts = (struct facts){
        .subject = entries[0].subject,
        .key.key = entries[0].subject,
        .progress = {.checkpoints = checkpoints, .checkpoint_count = count - heads},
        .results = SCOPE_ARRAY(scope, struct row, count - heads),
    };
    for (size_t i = heads; i < count; i++) {
        facts->results[i - heads] = entries[i].row;
        checkpoints[i - heads] = result_row_read(entries[i].row);
        checkpoints[i - heads].inputs = find_set(sheet, entries[i].row);
        facts_link_origin(checkpoints, i - heads, entries[i].row);
    }
    for (size_t i = 0; i < heads; i++) {
        if (row_text(entries[i].row, "names"))
            facts->names = row_bytes(entries[i].row, "names");
        else if (row_text(entries[i].row, "amount") && !row_text(entries[i].row, "key_revision"))
            read_reuse(entries[i].row, facts);
        else if (!row_text(entries[i].row, "key_revision"))
            read_key(entries[i].row, facts);
    }
    for (size_t i = 0; i < count; i++)
        if (row_text(entries[i].row, "key_revision"))
            return read_head(scope, entries[i].row, facts, err);
    return true;
}

bool facts_read(struct scope *scope, struct rows rows, struct fact_sheet *sheet, struct error *err)
{
    struct entry *entries = SCOPE_ARRAY(scope, struct entry, rows.count);
    size_t count = 0;
    struct buffer sets = {.scope = scope};
    *sheet = (struct fact_sheet){0};

    for (size_t i = 0; i < rows.count; i++) {
        const struct row row = rows_at(rows, i);
        struct id set;
        if (row_id(row, "about", &entries[count].subject)) {
            entries[count].seq = row_integer(row, "seq");
            entries[count++].row = row;
        } else if (row_id(row, "input_set", &set)) {
            buffer_append(&sets, &(struct input_set){set, .text = row_bytes(row, "inputs")},
                          sizeof(struct input_set));
        } else if (row_text(row, "series")) {
            sheet->is_cut_short = true;
        } else if (row_is_accepted(row, err)) {
            sheet->made_something = true;
        } else {
            return false;
        }
    }
    keep_sets(sheet, (struct input_set *)sets.data, sets.size / sizeof(struct input_set));
    qsort(entries, count, sizeof *entries, compare_entries);

    struct buffer subjects = {.scope = scope};
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct facts facts;
        while (end < count && id_equal(&entries[end].subject, &entries[first].subject))
            end++;
        if (!read_subject(scope, sheet, entries + first, end - first, &facts, err))
            return false;
        buffer_append(&subjects, &facts, sizeof facts);
    }
    sheet->subjects = (struct facts *)subjects.data;
    sheet->count = subjects.size / sizeof *sheet->subjects;
    return true;
}

void facts_compare_inputs(struct scope *scope, struct fact_sheet *sheet, const json_t *given)
{
    for (size_t i = 0; i < sheet->input_set_count; i++)
        inputs_compare(scope, &sheet->input_sets[i], given);
}

static struct facts *find_subject(const struct fact_sheet *sheet, const struct id *subject)
{
    if (sheet->count == 0)
        return NULL;
    return bsearch(subject, sheet->subjects, sheet->count, sizeof(struct facts), compare_ids);
}

struct facts facts_about(const struct fact_sheet *sheet, const struct id *subject)
{
    const struct facts *found = find_subject(sheet, subject);
    return found ? *found : (struct facts){.subject = *subject, .key.key = *subject};
}

bool facts_recall_schedules(const struct profile *profile, struct facts *facts)
{
    facts->has_schedules = facts->rules_hash == schedule_rules_hash(profile) &&
                           schedules_unpack(facts->schedule, facts->progress.schedules);
    return facts->has_schedules;
}

void facts_give_schedules(struct fact_sheet *sheet, const struct id *subject,
                          const struct schedule schedules[UNIT_NONE])
{
    struct facts *facts = find_subject(sheet, subject);
    if (!facts)
        return;
    memcpy(facts->progress.schedules, schedules, sizeof facts->progress.schedules);
    facts->has_schedules = true;
}

bool facts_judge_schedules(struct scope *scope, const struct profile *profile,
                           struct bytes preimage, struct facts *facts, struct error *err)
{
    struct node model;
    if (!node_open(scope, preimage, &model, err))
        return false;
    schedule_judge(scope, profile, model.config, facts->progress.schedules);
    facts->has_schedules = true;
    return true;
}
