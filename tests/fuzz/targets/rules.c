/* A profile's paths and patterns, and what the rules read inside a config's strings. */
#include "fuzz/fuzz.h"

#include "config/formats/json.h"
#include "identity/experiment.h"
#include "reuse/schedule.h"

#include <stdlib.h>

static const struct catalog *built_in(void)
{
    static struct scope scope;
    static const struct catalog *catalog;
    struct error err;
    if (!catalog && !catalog_open(&scope, NULL, &catalog, &err))
        abort();
    return catalog;
}

/* The input is a request, whose member `team` may be the document of a profile of that name. */
void fuzz(struct scope *scope, struct bytes input)
{
    const struct catalog *catalog = built_in();
    json_t *request;
    struct error err;
    if (!json_read(scope, input, &request, &err))
        return;
    const json_t *team =
        scope_json(scope, json_pack("{s:O*}", "team", json_object_get(request, "team")));
    if (json_object_del(request, "team") == 0 && !catalog_open(scope, team, &catalog, &err))
        return;

    struct experiment experiment;
    struct schedule schedules[UNIT_NONE];
    if (!experiment_identify(scope, catalog, request, REPORT_STEPS, &experiment, &err) ||
        !experiment.nodes[STAGE_MODEL])
        return;
    const struct node *model = experiment.nodes[STAGE_MODEL];
    fuzz_check_tree(scope, model->config);
    schedule_judge(scope, catalog_find(catalog, model->rules), model->config, schedules);
}
