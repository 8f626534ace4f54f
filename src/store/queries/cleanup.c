#include "store/queries/cleanup.h"

#include "reuse/fit.h"
#include "reuse/retention.h"
#include "store/engine/batch.h"
#include "store/engine/in_force.h"
#include "store/queries/joining.h"
#include "store/queries/rejudge.h"

enum {
    SUBJECTS_AT_ONCE = 256
};

struct survey {
    struct job *job;
    const struct catalog *catalog;
    const struct id *under;
    const char *owner;
    struct page page;
    struct buffer unneeded; /* IDs, end to end */
};

static const json_t *const *read_metrics(struct scope *scope, const struct facts *facts)
{
    const size_t count = facts->progress.checkpoint_count;
    const json_t **metrics = SCOPE_ARRAY(scope, const json_t *, count);
    for (size_t i = 0; i < count; i++)
        if (!facts->progress.checkpoints[i].missing)
            metrics[i] = scope_json(scope, json_loads(row_text(facts->results[i], "metrics"),
                                                      JSON_DECODE_INT_AS_REAL, NULL));
    return metrics;
}

/*
 * Marks those of the lender's checkpoints that the asker needs. Other models' are left out of
 * account, since an equivalence may be undone, and may not hold for every launcher's files.
 */
static void mark_for(const struct joining *shared, const struct facts *lender,
                     const struct asker *asker, struct bytes budgets, bool *is_needed)
{
    SCOPE(scope);
    struct joining joining = *shared;
    joining.scope = &scope;
    struct facts facts = joining_facts(&joining, asker);
    const size_t count = facts.progress.checkpoint_count;
    struct checkpoint *copies = fit_summarize(&scope, &facts.progress);
    bool *is_lent = SCOPE_ARRAY(&scope, bool, count);
    for (size_t i = 0; i < count; i++) {
        is_lent[i] =
            bytes_equal(row_bytes(facts.results[i], "subject"), id_bytes(&lender->subject));
        copies[i].missing |= !is_lent[i];
    }

    bool *marks = SCOPE_ARRAY(&scope, bool, count);
    retention_mark(&facts.progress, read_metrics(&scope, &facts),
                   (const struct budget *)budgets.data, budgets.size / sizeof(struct budget),
                   marks);
    for (size_t i = 0; i < count; i++)
        if (is_lent[i])
            *is_needed++ |= marks[i];
}

static bool read_budgets(struct scope *scope, struct bytes runs, struct buffer *budgets,
                         struct error *err)
{
    while (runs.size > 0) {
        struct node run;
        if (!node_open(scope, in_force_take_line(&runs), &run, err))
            return false;
        const struct budget budget = budget_of_config(run.config);
        buffer_append(budgets, &budget, sizeof budget);
    }
    return true;
}

/* `row` is the subject's, from code.borrowers. */
static bool survey_subject(struct survey *survey, const struct joining *joining, struct row row,
                           struct error *err)
{
    SCOPE(scope);
    struct id subject;
    struct buffer budgets = {.scope = &scope};
    row_id(row, "subject", &subject);
    const struct facts lender = facts_about(joining->sheet, &subject);
    const struct progress *progress = &lender.progress;
    if (!read_budgets(&scope, row_bytes(row, "runs"), &budgets, err))
        return false;

    /* A training may be reading any valid output; and without a profile, nothing can be judged. */
    bool *is_needed = SCOPE_ARRAY(&scope, bool, progress->checkpoint_count);
    struct bytes askers = lender.has_schedules ? row_bytes(row, "askers") : (struct bytes){0};
    while (askers.size > 0) {
        /* What it will say of the budget is not known, so it may say either. */
        struct asker asker = {(const struct id *)bytes_take(&askers, ID_SIZE).data,
                              .budget.unit = UNIT_NONE};
        mark_for(joining, &lender, &asker, buffer_bytes(&budgets), is_needed);
        asker.declaration = (struct declaration){BUDGET_FREE_YES, .basis = "declared"};
        if (!id_equal(asker.subject, &subject))
            mark_for(joining, &lender, &asker, buffer_bytes(&budgets), is_needed);
    }
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        if (progress->checkpoints[i].invalid || (lender.has_schedules && !is_needed[i]))
            buffer_add_bytes(&survey->unneeded, id_bytes(&progress->checkpoints[i].id));
    return true;
}

static bool survey_subjects(struct session *session, struct survey *survey, struct bytes subjects,
                            struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, "SELECT * FROM code.borrowers($*)",
                       PARAMS({"subjects", param_bytes(subjects)}), &rows, err))
        return false;

    struct job *job = facts_job(&scope);
    json_t *asked = scope_json(&scope, json_object());
    for (size_t i = 0; i < rows.count; i++) {
        for (struct bytes askers = row_bytes(rows_at(rows, i), "askers"); askers.size > 0;) {
            const struct id *asker = (const struct id *)bytes_take(&askers, ID_SIZE).data;
            if (!json_object_get(asked, id_hex(asker).text))
                facts_ask_with_peers(job, asker, NULL, 0, NULL);
            json_object_set(asked, id_hex(asker).text, json_true());
        }
    }
    struct fact_sheet sheet;
    if (!batch_query(session, job, err) || !facts_read(&scope, job->rows, &sheet, err) ||
        !rejudge_sheet(session, &scope, survey->catalog, &sheet, false, err))
        return false;
    const struct joining joining =
        joining_new(&scope, &sheet, NULL, &(struct question){.any_inputs = true});
    for (size_t i = 0; i < rows.count; i++)
        if (!survey_subject(survey, &joining, rows_at(rows, i), err))
            return false;
    return true;
}

static bool run_survey(struct session *session, void *context, struct error *err)
{
    static const char subjects_sql[] =
        "SELECT string_agg(subject, '') AS subjects FROM ("
        "SELECT subject FROM result WHERE NOT missing AND $root IS NULL "
        "UNION SELECT subject FROM code.results_under($root)) each";
    static const char plan_sql[] = "SELECT * FROM code.plan_cleanup($*)";

    SCOPE(scope);
    struct survey *survey = context;
    struct rows rows;
    survey->unneeded = (struct buffer){.scope = &scope};
    if (!session_script(
            session, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off", err) ||
        !session_query(session, &scope, subjects_sql, PARAMS({"root", param_id(survey->under)}),
                       &rows, err))
        return false;

    const struct bytes subjects = row_bytes(rows_at(rows, 0), "subjects");
    for (size_t at = 0, size = SUBJECTS_AT_ONCE * ID_SIZE; at < subjects.size; at += size) {
        const size_t left = subjects.size - at;
        if (!survey_subjects(session, survey,
                             (struct bytes){subjects.data + at, left < size ? left : size}, err))
            return false;
    }
    return session_query(session, survey->job->scope, plan_sql,
                         PARAMS({"unneeded", param_bytes(buffer_bytes(&survey->unneeded))},
                                {"root", param_id(survey->under)},
                                {"owner", param_text(survey->owner)}, PAGE_PARAMS(survey->page)),
                         &survey->job->rows, err) &&
           session_script(session, "COMMIT", err);
}

struct job *cleanup_plan(struct scope *scope, const struct catalog *catalog, const struct id *under,
                         const char *owner, struct page page)
{
    struct survey *survey = SCOPE_NEW(scope, struct survey);
    *survey = (struct survey){job_task(scope, POOL_BULK, run_survey, survey), catalog, under,
                              .owner = owner, .page = page};
    return survey->job;
}

struct job *cleanup_confirm(struct scope *scope, struct bytes ids, const char *author)
{
    static const struct query query = {POOL_BULK, .sql = "SELECT * FROM code.confirm_cleanup($*)"};
    return job_new(scope, &query, PARAMS({"ids", param_bytes(ids)}, {"who", param_text(author)}));
}
