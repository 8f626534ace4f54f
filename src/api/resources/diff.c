/* POST /v1/diff: how two experiments differ. Each side is a stored node or a config in the
 * request. */
#include "api/routes.h"

#include "api/core/reference.h"
#include "store/queries/nodes.h"

static const char *const sides[] = {"from", "to"};

struct difference {
    json_t *body;
    size_t count; /* how many of `chains` are filled in so far */
    struct chain chains[ARRAY_LEN(sides)];
};

static call_step next_side;

static bool on_chain(struct call *call, struct error *err)
{
    struct difference *difference = call->state;
    size_t next = 0;
    return nodes_read_chain(call->scope, call->rows, &next,
                            &difference->chains[difference->count++], err) &&
           next_side(call, err);
}

static bool on_found(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, nodes_chain(call->scope, &call->id), on_chain);
}

static bool next_side(struct call *call, struct error *err)
{
    struct difference *difference = call->state;
    for (; difference->count < ARRAY_LEN(sides); difference->count++) {
        const struct place *place = PLACE_KEY(NULL, sides[difference->count]);
        json_t *side = json_object_get(difference->body, place->key);
        if (json_is_string(side))
            return reference_find(call, "node", json_string_value(side),
                                  place_pointer(call->scope, place), on_found, err);

        struct experiment experiment;
        if (!call_identify(call, call->scope, side, REPORT_NOTHING, &experiment, err))
            return call_blame(err, place);
        difference->chains[difference->count] = chain_of(&experiment);
    }

    const struct comparison comparison =
        compare_chains(call->scratch, &difference->chains[0], &difference->chains[1]);
    comparison_add_defaults(&comparison, call->settings->catalog, &difference->chains[0],
                            &difference->chains[1]);
    comparison_write(call->reply, &comparison);
    return true;
}

bool diff_compare(struct call *call, struct error *err)
{
    static const struct member members[] = {{"from", MEMBER_TEXT | MEMBER_OBJECT | MEMBER_REQUIRED},
                                            {"to", MEMBER_TEXT | MEMBER_OBJECT | MEMBER_REQUIRED},
                                            {0}};
    struct difference *difference = call->state = SCOPE_NEW(call->scope, struct difference);
    return call_read_as_sent(call, call->scope, members, &difference->body, err) &&
           next_side(call, err);
}
