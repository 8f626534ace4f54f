/* Why an experiment has its IDs, and what is stored that is nearly the same. */
#include "api/routes.h"

#include "api/core/next.h"
#include "api/core/peers.h"
#include "config/canonical.h"
#include "identity/facets.h"
#include "reuse/keys/incidental.h"
#include "reuse/miss.h"
#include "store/queries/nearest.h"
#include "store/queries/nodes.h"

#include <stdlib.h>

enum {
    MAX_NEAREST = 5
};

struct explanation {
    struct inquiry inquiry;
    struct experiment experiment;
};

struct neighbour {
    struct id model;
    struct chain chain;
    struct comparison comparison;
    int64_t last_result; /* its seq, or 0 if neither the model nor an equivalent has one in use */
};

static void write_hashed(struct buffer *out, const struct experiment *experiment)
{
    write_object(out, "hashed");
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        write_raw(out, stage_name(stage),
                  experiment->nodes[stage] ? experiment->nodes[stage]->preimage
                                           : (struct bytes){0});
    write_object_end(out);
}

static void write_schedule(struct call *call, const struct inquiry *inquiry)
{
    const struct limit rule =
        sharing_rule(inquiry->schedules, &inquiry->declaration, inquiry->target.budget.unit);
    struct buffer *out = call->reply;

    write_object(out, "schedule");
    write_number(out, "keep", rule.keep);
    budget_write(out, "tail", rule.tail.amount > 0 ? rule.tail : (struct budget){UNIT_NONE, 0});
    write_text(out, "pointer",
               rule.pointer ? scope_format(call->scratch, "/model%s", rule.pointer) : NULL);
    write_text(out, "reason", rule.reason);
    write_object_end(out);
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left;
    const struct neighbour *b = right;
    if (a->comparison.count != b->comparison.count)
        return a->comparison.count < b->comparison.count ? -1 : 1;
    if (a->last_result != b->last_result)
        return a->last_result > b->last_result ? -1 : 1;
    return memcmp(&a->model, &b->model, sizeof a->model);
}

/* A field that is known to be incidental is never the cause of a miss. */
static struct chain without_incidental(struct call *call, struct chain chain)
{
    struct node *model = SCOPE_NEW(call->scratch, struct node);
    *model = *chain.stages[STAGE_MODEL];
    const struct profile *profile = catalog_find(call->settings->catalog, model->rules);
    if (profile)
        model->config = incidental_drop(call->scratch, profile, model->config);
    chain.stages[STAGE_MODEL] = model;
    return chain;
}

/* A model that has checkpoints has its miss explained by the verdict, to which this adds the step.
 */
static void write_miss(struct call *call, const struct neighbour *neighbours, size_t count)
{
    const struct explanation *explanation = call->state;
    const struct inquiry *inquiry = &explanation->inquiry;
    const struct id *asked = &inquiry->target.subject;
    const bool is_new = inquiry->facts.progress.checkpoint_count == 0;
    const char *line = miss_of_input(call->scratch, &inquiry->facts.progress, &inquiry->question,
                                     &inquiry->verdict, asked);
    const struct chain ours = without_incidental(call, chain_of(&explanation->experiment));
    for (const struct neighbour *it = neighbours; is_new && !line && it < neighbours + count;
         it++) {
        if (!it->last_result)
            continue;
        const struct chain theirs = without_incidental(call, it->chain);
        const struct comparison comparison = compare_chains(call->scratch, &theirs, &ours);
        if ((line = miss_describe(call->scratch, &comparison, &it->model)))
            line = miss_add_step(call->scratch, line, &comparison, &it->model, asked);
    }
    reason_write(call, "miss", line);
}

static void write_nearest(struct buffer *out, const struct neighbour *neighbours, size_t count)
{
    write_array(out, "nearest");
    for (size_t i = 0; i < count && i < MAX_NEAREST; i++) {
        write_object(out, NULL);
        write_id(out, "id", &neighbours[i].model);
        write_text(out, "stage", neighbours[i].comparison.stage);
        write_tree(out, "changes", neighbours[i].comparison.changes);
        write_number(out, "total", (double)comparison_total(&neighbours[i].comparison));
        write_object_end(out);
    }
    write_array_end(out);
}

/* The store's sketches only estimate the distance, so its candidates are compared in full. */
static bool on_candidates(struct call *call, struct error *err)
{
    const struct explanation *explanation = call->state;
    const struct chain asked = chain_of(&explanation->experiment);
    struct neighbour *neighbours = SCOPE_ARRAY(call->scratch, struct neighbour, call->rows.count);
    size_t count = 0;

    for (size_t next = 0; next < call->rows.count; count++) {
        struct chain stored;
        const int64_t last_result = row_integer(rows_at(call->rows, next), "last_result");
        if (!nodes_read_chain(call->scratch, call->rows, &next, &stored, err))
            return false;
        neighbours[count] =
            (struct neighbour){stored.stages[STAGE_MODEL]->id, stored,
                               compare_chains(call->scratch, &stored, &asked), last_result};
        comparison_add_defaults(&neighbours[count].comparison, call->settings->catalog, &stored,
                                &asked);
    }
    qsort(neighbours, count, sizeof *neighbours, compare_neighbours);
    write_miss(call, neighbours, count);
    write_nearest(call->reply, neighbours, count);
    write_object_end(call->reply);
    return true;
}

static bool on_verdict(struct call *call, struct error *err)
{
    (void)err;
    const struct explanation *explanation = call->state;
    const struct chain asked = chain_of(&explanation->experiment);
    inquiry_write(call, "next");
    return call_await(call, nearest_find(call->scope, &asked), on_candidates);
}

bool explain_experiment(struct call *call, struct error *err)
{
    struct explanation *explanation = call->state = SCOPE_NEW(call->scope, struct explanation);
    struct experiment *experiment = &explanation->experiment;
    struct buffer *out = call->reply;
    json_t *body;
    if (!call_read_as_sent(call, call->scope, NULL, &body, err) ||
        !inquiry_take_options(call, body, err) ||
        !call_identify(call, call->scope, body, REPORT_STEPS, experiment, err))
        return false;

    write_object(out, NULL);
    experiment_write(out, experiment);
    write_hashed(out, experiment);
    write_tree(out, "steps", experiment->steps);
    const struct node *model = experiment->nodes[STAGE_MODEL];
    if (!model) {
        buffer_add(
            out, ",\"schedule\":null,\"facets\":null,\"next\":null,\"miss\":null,\"nearest\":[]}");
        return true;
    }

    /* An explanation neither claims nor waits. */
    struct inquiry *inquiry = &explanation->inquiry;
    inquiry->question.holder = NULL;
    inquiry->deadline = 0;
    inquiry->reply = on_verdict;
    inquiry_set_experiment(call, experiment);
    if (call->lacks_parent_keys)
        return peers_learn_parent_keys(call);
    write_schedule(call, inquiry);
    write_tree(out, "facets",
               facets_of(call->scratch, catalog_find(call->settings->catalog, model->rules),
                         model->config));
    return inquiry_begin(call, err);
}
