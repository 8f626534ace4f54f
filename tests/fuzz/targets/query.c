/* A URL's query: its encoding, and the conditions and times of a search. */
#include "fuzz/fuzz.h"

#include "api/formats/criteria.h"
#include "http/request.h"

void fuzz(struct scope *scope, struct bytes input)
{
    const char *text;
    struct error err;
    if (!request_decode(scope, input, &text, &err))
        return;
    json_t *asked = scope_json(scope, json_object());
    criteria_add_condition(asked, NULL, text, &err);
    criteria_add_condition(asked, "checkpoint", text, &err);
    criteria_set_time(asked, "since", text, &err);
    fuzz_check_tree(scope, asked);
}
