#include "compat/fingerprint.h"

#include "base/buffer.h"
#include "compat/clgen.h"
#include "compat/schemes.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"

/* Each scheme sets exactly one of the two functions. */
static const struct scheme {
    const char *name;
    bool (*of_tree)(struct scope *, const json_t *request, json_t *reply, struct error *);
    bool (*of_text)(struct scope *, struct bytes request, json_t *reply, struct error *);
} schemes[] = {
    {"clgen", .of_tree = clgen_answer},
    {"clgen-legacy", .of_text = clgen_legacy_answer},
    {"lightautoml", .of_tree = lightautoml_answer},
    {"lingvo", .of_tree = lingvo_answer},
    {"savedmodel", .of_tree = savedmodel_answer},
    {"typed", .of_tree = typed_answer},
};

static bool answer(struct scope *scope, const struct scheme *scheme, struct bytes text,
                   json_t *reply, struct error *err)
{
    if (scheme->of_text)
        return scheme->of_text(scope, text, reply, err);
    json_t *request;
    return json_read(scope, text, &request, err) && scheme->of_tree(scope, request, reply, err);
}

bool fingerprint_compute(struct scope *scope, const char *scheme, struct bytes request,
                         json_t **reply, struct error *err)
{
    *reply = scope_json(scope, json_object());
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        if (strcmp(scheme, schemes[i].name) == 0)
            return answer(scope, &schemes[i], request, *reply, err);

    struct buffer names = {.scope = scope};
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        buffer_format(&names, "%s%s", i ? ", " : "", schemes[i].name);
    return error_set(err, ERROR_NOT_FOUND, "no such scheme; there are %s", buffer_text(&names));
}
