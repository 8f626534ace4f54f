#include "store/queries/results.h"

#include "config/tree.h"

struct job *results_record(struct scope *scope, const struct target *target,
                           const struct result *result, const char *author)
{
    static const struct query query = {
        POOL_WRITE,
        "SELECT request, refusal, made, (shown).* FROM record_results($1, $2, $3, $4, $5, $6, $7,"
        "    $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20,  $21, $22, $23)",
        {19, 2}};
    const struct checkpoint *checkpoint = &result->checkpoint;
    struct job *job = job_new(
        scope, &query,
        PARAMS(param_id(&checkpoint->id), TARGET_PARAMS(target),
               param_number(checkpoint->position[UNIT_EPOCHS]),
               param_number(checkpoint->position[UNIT_STEPS]), param_bool(checkpoint->resumable),
               param_bool(checkpoint->final), param_id(result->from),
               param_text(checkpoint->layout), param_text(result->uri),
               param_text(result->location), param_id(result->claim), param_text(result->digest),
               param_number(result->bytes),
               result->metrics ? param_tree(scope, result->metrics) : param_text("{}"),
               param_text(author), param_bytes(result->preimage)));
    job->order = &target->node;

    const char *scheme;
    json_t *value;
    json_object_foreach ((json_t *)result->fingerprints, scheme, value)
        job_add_row(job, 1, PARAMS(param_text(scheme), param_string(tree_bytes(value))));
    return job;
}

struct job *results_correct(struct scope *scope, const struct id *id, const json_t *changes,
                            const char *location, const struct id *claim, const char *author)
{
    static const struct query query = {
        POOL_WRITE,
        "SELECT refusal, (shown).* FROM correct_result($1, $2::jsonb, $3, $4, $5)",
        {0}};
    return job_new(scope, &query,
                   PARAMS(param_id(id), param_tree(scope, changes), param_text(location),
                          param_id(claim), param_text(author)));
}

struct job *results_count_reuse(struct scope *scope, const struct target *run, double saved)
{
    static const struct query query = {
        POOL_WRITE, "SELECT * FROM count_reuse($1, $2, $3, $4)", {3}};
    return job_new(
        scope, &query,
        PARAMS(param_id(&run->node), param_text(unit_name(run->budget.unit)), param_number(saved)));
}

struct job *results_get(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, "SELECT * FROM result_shown WHERE id = $1", {0}};
    return job_new(scope, &query, PARAMS(param_id(id)));
}

struct job *results_list(struct scope *scope, const struct id *subject, const struct id *node,
                         struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        "SELECT * FROM result_shown WHERE subject = $1 AND ($2 IS NULL OR node = $2) "
        "AND seq > $3 ORDER BY seq LIMIT $4",
        {0}};
    return job_new(scope, &query, PARAMS(param_id(subject), param_id(node), PAGE_PARAMS(page)));
}

static struct budget budget_of(struct row row)
{
    return (struct budget){unit_named(row_bytes(row, "unit")), row_number(row, "amount")};
}

struct checkpoint result_row_read(struct row row)
{
    struct checkpoint checkpoint = {
        .budget = budget_of(row),
        .position = {row_number(row, "epoch"), row_number(row, "step")},
        .layout = row_text(row, "layout"),
        .resumable = row_bool(row, "resumable"),
        .final = row_bool(row, "final"),
        .missing = row_bool(row, "missing"),
        .invalid = row_bool(row, "invalid"),
    };
    row_id(row, "id", &checkpoint.id);
    return checkpoint;
}

void result_row_write(struct buffer *out, const char *key, struct row row)
{
    struct id node;
    struct id subject;
    row_id(row, "node", &node);
    row_id(row, "subject", &subject);

    write_object(out, key);
    row_write_members(out, row, "id", "id");
    if (id_equal(&node, &subject)) {
        write_id(out, "node", &node);
    } else {
        write_id(out, "run", &node);
        write_id(out, "model", &subject);
        budget_write(out, "budget", budget_of(row));
        row_write_members(out, row, "epoch", "layout");
    }
    row_write_members(out, row, "uri", NULL);
    write_object_end(out);
}
