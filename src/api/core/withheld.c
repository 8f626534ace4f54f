#include "api/core/withheld.h"

#include "api/core/peers.h"
#include "reuse/verdict.h"

/* A run is done if it is so for any launcher. */
static const struct question any_launcher = {.any_inputs = true, .lossy = true};

static bool is_in_doubt(struct row row)
{
    return row_bool(row, "may_be_withheld") && bytes_are(row_bytes(row, "state"), "done") &&
           row_text(row, "preimage");
}

struct job *withheld_ask(struct call *call, struct rows rows)
{
    struct job *job = facts_job(call->scope);
    json_t *asked = scope_json(call->scratch, json_object());
    for (size_t i = 0; i < rows.count; i++) {
        struct id model;
        if (!is_in_doubt(rows_at(rows, i)) || !row_id(rows_at(rows, i), "model", &model) ||
            json_object_get(asked, id_hex(&model).text))
            continue;
        json_object_set(asked, id_hex(&model).text, json_true());
        facts_ask_with_peers(job, &model, NULL, 0, NULL);
    }
    job->pool = POOL_SEARCH; /* Many models' facts would hold up the launchers' look-ups. */
    return json_object_size(asked) > 0 ? job : NULL;
}

bool withheld_read(struct call *call, struct doubts *doubts, call_step *then, struct error *err)
{
    return facts_read(call->scope, call->rows, &doubts->sheet, err) &&
           peers_prepare(call, &doubts->sheet, then, err);
}

void withheld_prepare(struct call *call, struct doubts *doubts)
{
    doubts->joining =
        joining_new(call->scratch, &doubts->sheet, &call->settings->equivalences, &any_launcher);
}

const char *withheld_state(const struct doubts *doubts, struct row row)
{
    SCOPE(scope);
    struct node run;
    struct id model;
    struct error damage;
    if (!is_in_doubt(row) || !node_open(&scope, row_bytes(row, "preimage"), &run, &damage))
        return row_text(row, "state");
    row_id(row, "model", &model);

    struct joining joining = doubts->joining;
    joining.scope = &scope;
    struct question question = any_launcher;
    question.budget = budget_of_config(run.config);
    const struct facts facts =
        joining_facts(&joining, &(struct asker){&model, .budget = question.budget});
    return verdict_decide(&facts.progress, &question).action == ACTION_DONE ? "done" : "withheld";
}
