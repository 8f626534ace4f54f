#include "store/queries/results.h"

#include "config/tree.h"

json_t *result_terms(struct scope *scope, const struct result *result)
{
    const struct checkpoint *checkpoint = &result->checkpoint;
    json_t *terms = scope_json(scope, json_pack("{s:b, s:b, s:s?, s:s?, s:o, s:n}", "intermediate",
                                                checkpoint->intermediate, "best", checkpoint->best,
                                                "resume", resume_kind_name(checkpoint->resume),
                                                "outcome", checkpoint_outcome(checkpoint), "exact",
                                                fidelity_as_exact(result->fidelity), "decay"));
    declaration_put(&checkpoint->declaration, terms);
    return terms;
}

struct job *results_record(struct scope *scope, const struct target *target,
                           const struct result *result, const char *author)
{
    static const struct query query = {
        POOL_WRITE,
        "SELECT request, refusal, made, (shown).* FROM code.record_results($*)",
        {"", "f_"}};
    const struct checkpoint *checkpoint = &result->checkpoint;
    struct job *job = job_new(
        scope, &query,
        PARAMS({"ids", param_id(&checkpoint->id)}, TARGET_PARAMS(target),
               {"epochs", param_number(checkpoint->position[UNIT_EPOCHS])},
               {"steps", param_number(checkpoint->position[UNIT_STEPS])},
               {"resumables", param_bool(checkpoint->resumable)},
               {"finals", param_bool(checkpoint->final)}, {"origins", param_id(result->from)},
               {"layouts", param_text(checkpoint->layout)}, {"uris", param_text(result->uri)},
               {"locations", param_text(result->location)}, {"claims", param_id(result->claim)},
               {"digests", param_text(result->digest)}, {"sizes", param_number(result->bytes)},
               {"metric_sets",
                result->metrics ? param_tree(scope, result->metrics) : param_text("{}")},
               {"authors", param_text(author)}, {"preimages", param_bytes(result->preimage)},
               {"term_sets", param_tree(scope, result_terms(scope, result))},
               {"input_sets", param_tree(scope, result->inputs)}));
    job->order = &target->node;

    const char *scheme;
    json_t *value;
    json_object_foreach ((json_t *)result->fingerprints, scheme, value)
        job_add_row(
            job, 1,
            PARAMS({"schemes", param_text(scheme)}, {"values", param_string(tree_bytes(value))}));
    return job;
}

struct job *results_correct(struct scope *scope, const struct id *id, const json_t *changes,
                            const char *location, const struct id *claim, const char *author)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT refusal, (shown).* FROM code.correct_result($*)"};
    return job_new(scope, &query,
                   PARAMS({"which", param_id(id)}, {"changes", param_jsonb(scope, changes)},
                          {"new_location", param_text(location)}, {"its_claim", param_id(claim)},
                          {"who", param_text(author)}));
}

struct job *results_correct_model(struct scope *scope, const struct id *model,
                                  const struct declaration *declaration, const char *author)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM code.correct_model($*)"};
    json_t *changes = scope_json(scope, json_object());
    declaration_put(declaration, changes);
    return job_new(scope, &query,
                   PARAMS({"which", param_id(model)}, {"changes", param_jsonb(scope, changes)},
                          {"who", param_text(author)}));
}

struct job *results_confirm_model(struct scope *scope, const struct id *model, const char *author)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM code.confirm_model($*)"};
    return job_new(scope, &query, PARAMS({"which", param_id(model)}, {"who", param_text(author)}));
}

struct job *results_follow(struct scope *scope, const char *source, const char *target,
                           bool is_copy, const char *author)
{
    static const struct query query = {POOL_BULK, .sql = "SELECT * FROM code.move_results($*)"};
    return job_new(scope, &query,
                   PARAMS({"source", param_text(source)}, {"target", param_text(target)},
                          {"is_copy", param_bool(is_copy)}, {"who", param_text(author)}));
}

struct job *results_count_reuse(struct scope *scope, const struct target *run, double saved)
{
    static const struct query query = {POOL_WRITE, "SELECT * FROM code.count_reuse($*)", {""}};
    return job_new(scope, &query,
                   PARAMS({"runs", param_id(&run->node)},
                          {"units", param_text(unit_name(run->budget.unit))},
                          {"amounts", param_number(saved)}));
}

struct job *results_get(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW,
                                       .sql = "SELECT * FROM code.result_shown WHERE id = $id"};
    return job_new(scope, &query, PARAMS({"id", param_id(id)}));
}

struct job *results_list(struct scope *scope, const struct id *subject, const struct id *node,
                         bool newest_first, struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.list_results($*)"};
    return job_new(scope, &query,
                   PARAMS({"of_subject", param_id(subject)}, {"of_node", param_id(node)},
                          {"newest_first", param_bool(newest_first)}, PAGE_PARAMS(page)));
}

struct job *results_curve(struct scope *scope, const struct id *checkpoint, struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.list_curve($*)"};
    return job_new(scope, &query, PARAMS({"last", param_id(checkpoint)}, PAGE_PARAMS(page)));
}

static struct budget budget_of(struct row row)
{
    return (struct budget){unit_named(row_bytes(row, "unit")), row_number(row, "amount")};
}

static struct declaration declaration_of_row(struct row row)
{
    if (!row_text(row, "budget_free") && !row_text(row, "decay"))
        return (struct declaration){0};
    SCOPE(scope);
    const char *decay = row_text(row, "decay");
    return declaration_of(
        row_text(row, "budget_free") ? json_boolean(row_bool(row, "budget_free")) : NULL,
        row_text(row, "basis"), row_text(row, "budget_use"),
        decay ? scope_json(&scope, json_loads(decay, JSON_DECODE_INT_AS_REAL, NULL)) : NULL);
}

struct checkpoint result_row_read(struct row row)
{
    struct checkpoint checkpoint = {
        .budget = budget_of(row),
        .position = {row_number(row, "epoch"), row_number(row, "step")},
        .uri = row_text(row, "uri"),
        .copies = row_text(row, "copies"),
        .layout = row_text(row, "layout"),
        .digest = row_text(row, "digest"),
        .declaration = declaration_of_row(row),
        .resume = resume_kind_named(row_bytes(row, "resume")),
        .resumable = row_bool(row, "resumable"),
        .final = row_bool(row, "final"),
        .intermediate = row_bool(row, "intermediate"),
        .best = row_bool(row, "best"),
        .pending = row_bool(row, "pending"),
        .withheld = row_bool(row, "withheld"),
        .separate = row_bool(row, "separate"),
        .missing = row_bool(row, "missing"),
        .invalid = row_bool(row, "invalid"),
    };
    row_id(row, "id", &checkpoint.id);
    row_id(row, "claim", &checkpoint.claim);
    return checkpoint;
}

void result_row_write(struct buffer *out, const char *key, struct row row)
{
    result_row_write_with(out, key, row, row_bytes(row, "inputs"));
}

void result_row_write_with(struct buffer *out, const char *key, struct row row, struct bytes inputs)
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
    row_write_members(out, row, "uri", "created");
    write_raw(out, "inputs", row_text(row, "input_set") ? inputs : bytes_of("{}"));
    write_object_end(out);
}
