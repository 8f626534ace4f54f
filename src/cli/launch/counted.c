#include "cli/launch/counted.h"

#include "config/members.h"
#include "config/tree.h"

/* Sets a member to `value`, which is borrowed. The config may have it only with that value. */
static bool set_once(json_t *config, const char *name, json_t *value, struct error *err)
{
    const json_t *present = json_object_get(config, name);
    if (!member_check(config, MEMBER_OBJECT, PLACE_KEY(NULL, "model"), err))
        return false;
    if (present && !tree_equal(present, value))
        return error_at(err, PLACE_KEY(PLACE_KEY(NULL, "model"), name),
                        "expid sets this field, and the config gives it another value; rename it "
                        "there");
    json_object_set(config, name, value);
    return true;
}

bool counted_set_all(json_t *config, json_t *fields, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value)
        if (!set_once(config, name, value, err))
            return false;
    return true;
}

bool counted_parts(const struct invocation *call, json_t **parts, struct error *err)
{
    const char *part;
    *parts = scope_json(call->scope, json_array());
    for (size_t i = 0; (part = option_nth(call, "code", i)); i++)
        if (!*part || json_array_append_new(*parts, json_string(part)) != 0)
            return error_set(err, ERROR_INPUT, "--code is empty, or is not UTF-8");
    return json_array_size(*parts) > 0 ||
           error_set(err, ERROR_INPUT,
                     "--code is required, so that edited code is not taken for done: give a "
                     "version label, or the files that the training runs");
}

bool counted_fields(const struct invocation *call, json_t *code, json_t **fields, struct error *err)
{
    double number = 0;
    if (!option_number(call, "replicate", &number, err))
        return false;
    json_t *replicate = scope_json(call->scope, json_real(number));
    if (!member_check(replicate, MEMBER_COUNT, NULL, err))
        return error_set(err, ERROR_INPUT, "--replicate must be a whole number, 0 or more");

    /* Replicate 0 is the run that was made without one. */
    *fields = scope_json(call->scope, json_pack("{s:O*, s:O*}", "replicate",
                                                number > 0 ? replicate : NULL, "code", code));
    return true;
}
