#include "store/queries/cleanup.h"

#include "reuse/retention.h"
#include "store/engine/batch.h"
#include "store/queries/facts.h"

enum {
    SUBJECTS_AT_ONCE = 256
};

struct survey {
    struct job *job;
    const struct catalog *catalog;
    const struct id *under;
    struct page page;
    struct buffer unneeded; /* IDs, end to end */
};

static bool load_schedules(struct session *session, struct scope *scope,
                           const struct profile *profile, struct facts *facts, struct error *err)
{
    static const char sql[] = "SELECT preimage FROM node WHERE id = $id";
    struct rows rows;
    return facts_recall_schedules(profile, facts) ||
           (session_query(session, scope, sql, PARAMS({"id", param_id(&facts->subject)}), &rows,
                          err) &&
            facts_judge_schedules(scope, profile, row_bytes(rows_at(rows, 0), "preimage"), facts,
                                  err));
}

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

/* Takes the model's runs from the front of `runs`, which is in the order of the subjects. */
static bool survey_subject(struct session *session, struct survey *survey, struct facts *facts,
                           struct rows runs, size_t *next_run, struct error *err)
{
    SCOPE(scope);
    struct buffer budgets = {.scope = &scope};
    for (; *next_run < runs.count; ++*next_run) {
        const struct row row = rows_at(runs, *next_run);
        struct node run;
        if (!bytes_equal(row_bytes(row, "parent"), id_bytes(&facts->subject)))
            break;
        if (!node_open(&scope, row_bytes(row, "preimage"), &run, err))
            return false;
        const struct budget budget = budget_of_config(run.config);
        buffer_append(&budgets, &budget, sizeof budget);
    }

    /* A training may be reading any valid output; and without a profile, nothing can be judged. */
    const struct profile *profile =
        facts->rules ? catalog_find(survey->catalog, facts->rules) : NULL;
    const struct progress *progress = &facts->progress;
    bool *is_needed = SCOPE_ARRAY(&scope, bool, progress->checkpoint_count);
    if (profile) {
        if (!load_schedules(session, &scope, profile, facts, err))
            return false;
        retention_mark(progress, read_metrics(&scope, facts), (const struct budget *)budgets.data,
                       budgets.size / sizeof(struct budget), is_needed);
    }
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        if (progress->checkpoints[i].invalid || (profile && !is_needed[i]))
            buffer_add_bytes(&survey->unneeded, id_bytes(&progress->checkpoints[i].id));
    return true;
}

static bool survey_subjects(struct session *session, struct survey *survey, struct bytes subjects,
                            struct error *err)
{
    static const char runs_sql[] =
        "SELECT parent, preimage FROM node WHERE kind = 'run' "
        "AND parent = ANY (ARRAY(SELECT id FROM code.split_ids($subjects))) ORDER BY parent";

    SCOPE(scope);
    struct job *job = facts_job(&scope);
    for (size_t at = 0; at < subjects.size; at += ID_SIZE)
        facts_ask(job, (const struct id *)(subjects.data + at), FACTS_RESULTS | FACTS_HEAD);

    struct rows runs;
    struct fact_sheet sheet;
    if (!batch_query(session, job, err) ||
        !session_query(session, &scope, runs_sql, PARAMS({"subjects", param_bytes(subjects)}),
                       &runs, err) ||
        !facts_read(&scope, job->rows, &sheet, err))
        return false;

    size_t next_run = 0;
    for (size_t i = 0; i < sheet.count; i++)
        if (!survey_subject(session, survey, &sheet.subjects[i], runs, &next_run, err))
            return false;
    return true;
}

static bool run_survey(struct session *session, void *context, struct error *err)
{
    static const char subjects_sql[] =
        "SELECT string_agg(subject, '') AS subjects FROM (SELECT DISTINCT subject FROM result "
        "WHERE NOT missing AND ($root IS NULL "
        "OR id IN (SELECT id FROM code.touched($root)))) each";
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
                                {"root", param_id(survey->under)}, PAGE_PARAMS(survey->page)),
                         &survey->job->rows, err) &&
           session_script(session, "COMMIT", err);
}

struct job *cleanup_plan(struct scope *scope, const struct catalog *catalog, const struct id *under,
                         struct page page)
{
    struct survey *survey = SCOPE_NEW(scope, struct survey);
    *survey = (struct survey){job_task(scope, POOL_BULK, run_survey, survey), catalog, under,
                              .page = page};
    return survey->job;
}

struct job *cleanup_confirm(struct scope *scope, struct bytes ids, const char *author)
{
    static const struct query query = {POOL_BULK, .sql = "SELECT * FROM code.confirm_cleanup($*)"};
    return job_new(scope, &query, PARAMS({"ids", param_bytes(ids)}, {"who", param_text(author)}));
}
