/* Provenance: where an attempt came from. None of it counts in an ID, or bears on a verdict. */
#include "api/routes.h"

#include "api/core/reference.h"
#include "api/formats/provenance_part.h"
#include "api/formats/provenance_suspects.h"
#include "store/queries/provenance.h"

enum {
    MOST_TRACKERS = 16 /* as in code.part_conflict */
};

static bool on_recorded(struct call *call, struct error *err)
{
    if (!row_is_accepted(rows_at(call->rows, 0), err))
        return false;
    write_object(call->reply, NULL);
    write_bool(call->reply, "stores_patches", call->service->stores_patches);
    write_object_end(call->reply);
    return true;
}

/* The default rules apply as well as the attempt's own, because an import knows only those. */
static bool add_part(struct call *call, const char *name, const json_t *value,
                     const struct place *place, json_t *parts, struct error *err)
{
    SCOPE(scope);
    const struct row subject = rows_at(call->rows, 0);
    const char *kind = row_text(subject, "kind"), *text;
    const struct profile *own = catalog_find(call->settings->catalog, row_text(subject, "rules"));
    if (!own) {
        error_set(err, ERROR_NOT_FOUND, "no profile is called '%s'", row_text(subject, "rules"));
        return call_doubt_profile(call, err);
    }
    if (!part_check(name, value, place, err))
        return false;
    json_t *safe = part_scrub(&scope, own, kind, name, value);
    suspects_mask(call->state, name, safe);
    safe = part_scrub(&scope, call_default_profile(call), kind, name, safe);
    if (!part_print(&scope, name, safe, place, &text, err))
        return false;
    json_array_append_new(parts, json_pack("[ss]", name, text));
    return true;
}

static bool add_trackers(struct call *call, const json_t *trackers, const struct place *place,
                         json_t *parts, struct error *err)
{
    size_t index;
    const json_t *tracker;
    if (!member_check(trackers, MEMBER_ARRAY, place, err))
        return false;
    if (json_array_size(trackers) > MOST_TRACKERS)
        return error_at(err, place, "may have at most %d items", MOST_TRACKERS);
    json_array_foreach (trackers, index, tracker)
        if (!add_part(call, place->key, tracker, PLACE_INDEX(place, index), parts, err))
            return false;
    return true;
}

/* Makes the set of the texts that the attempt's nodes hold the state of this step. */
static bool gather_stored_texts(struct call *call, struct error *err)
{
    call->state = scope_json(call->scratch, json_object());
    for (size_t i = 0; i < call->rows.count; i++) {
        SCOPE(scope);
        struct node node;
        if (!node_open(&scope, row_bytes(rows_at(call->rows, i), "preimage"), &node, err))
            return false;
        suspects_add_stored(node.config, call->state);
    }
    return true;
}

static bool on_nodes(struct call *call, struct error *err)
{
    json_t *body, *value, *parts = scope_json(call->scratch, json_array());
    const char *name;
    if (call->rows.count == 0)
        return reference_is_unknown(call, err);
    if (!call_read(call, call->scratch, NULL, &body, err) ||
        !member_check(body, MEMBER_OBJECT | MEMBER_REQUIRED, NULL, err) ||
        !gather_stored_texts(call, err))
        return false;
    if (member_get(body, "patch") && !call->service->stores_patches)
        return error_at(err, PLACE_KEY(NULL, "patch"),
                        "source text may hold secrets, so it is stored only by a service that was "
                        "started with --store-patches");

    json_object_foreach (body, name, value) {
        const struct place *place = PLACE_KEY(NULL, name);
        if (!json_is_null(value) &&
            !(strcmp(name, "trackers") == 0 ? add_trackers(call, value, place, parts, err)
                                            : add_part(call, name, value, place, parts, err)))
            return false;
    }
    return call_await(call, provenance_record(call->scope, &call->id, parts, call->request->author),
                      on_recorded);
}

bool provenance_add(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, provenance_find_nodes(call->scope, &call->id), on_nodes);
}

static bool reply_with_provenance(struct call *call, struct error *err)
{
    (void)err;
    write_raw(call->reply, NULL, row_bytes(rows_at(call->rows, 0), "provenance"));
    return true;
}

bool provenance_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, provenance_get(call->scope, &call->id), reply_with_provenance);
}
