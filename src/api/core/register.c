#include "api/core/register.h"

#include "compat/fingerprint.h"

struct registration register_begin(struct call *call)
{
    return registration_new(call->scope, call->scratch, call->settings, call->request->author);
}

bool register_identify(struct call *call, struct scope *scope, json_t *request,
                       struct experiment *experiment, json_t **labels, struct error *err)
{
    return fingerprint_labels(scope, call->settings->catalog, request, labels, err) &&
           call_identify(call, scope, request, REPORT_NOTHING, experiment, err);
}

void register_stage(struct registration *registration, const struct experiment *experiment,
                    enum stage stage, const struct schedule *schedules, const json_t *labels,
                    const struct place *place)
{
    registration_add_stage(registration, experiment, stage, schedules, place);
    registration_add_fingerprints(registration, &experiment->nodes[stage]->id,
                                  json_object_get(labels, stage_name(stage)));
}

bool register_finish(struct call *call, struct scope *scope, struct fact_sheet *sheet,
                     struct error *err)
{
    if (!facts_read(scope, call->rows, sheet, err)) {
        call->is_stale = err->code == ERROR_UNAVAILABLE;
        return false;
    }
    call_made(call, sheet->made_something);
    return true;
}
