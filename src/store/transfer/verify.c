#include "store/transfer/verify.h"

#include "config/formats/json.h"
#include "config/members.h"
#include "identity/budget.h"
#include "reuse/location.h"
#include "store/engine/batch.h"
#include "store/queries/rekey.h"
#include "store/transfer/derivation.h"

#include <math.h>

static void write_fault(struct buffer *out, const char *id, const char *fault)
{
    write_object(out, NULL);
    write_text(out, "id", id);
    write_text(out, "fault", fault);
    write_object_end(out);
}

static bool rehash(struct scope *scope, struct row row, const struct id *id, struct node *node,
                   struct error *err)
{
    const bool is_open = node_open(scope, row_bytes(row, "preimage"), node, err);
    if (!id_equal(&node->id, id))
        return error_set(err, ERROR_INPUT, "its stored bytes do not hash to its ID");
    if (is_open)
        (node->is_redacted ? node_seal_redacted : node_seal)(scope, node);
    return (is_open && bytes_equal(node->preimage, row_bytes(row, "preimage"))) ||
           error_set(err, ERROR_INPUT, "its stored bytes are not the canonical form of a node");
}

static bool check_position(struct row row, const struct node *node, struct error *err)
{
    const bool has_record = strcmp(node->kind, "checkpoint") == 0 && row_text(row, "places");
    for (enum unit unit = 0; has_record && unit < UNIT_NONE; unit++) {
        const char *name = unit_position_name(unit);
        const double recorded = row_number(row, name);
        if ((isnan(recorded) ? -1 : recorded) != member_number(node->config, name, -1))
            return error_set(err, ERROR_INPUT, "its record has another %s than its hashed bytes",
                             name);
    }
    return true;
}

static void check_locations(struct scope *scope, struct row row, const struct catalog *catalog,
                            struct buffer *out)
{
    struct error err;
    json_t *places = NULL;
    if (row_text(row, "places"))
        json_read(scope, row_bytes(row, "places"), &places, &err);

    size_t index;
    const json_t *place;
    json_array_foreach (places, index, place) {
        const char *location;
        if (!location_of(scope, catalog_find(catalog, DEFAULT_PROFILE), member_text(place, "uri"),
                         NULL, &location, &err) ||
            strcmp(location, member_text(place, "location")) != 0)
            write_fault(out, member_text(place, "id"), "its location does not follow from its uri");
    }
}

static bool check_node(struct derivation *derivation, struct row row, struct buffer *out,
                       struct error *err)
{
    SCOPE(scope);
    struct id id = {0};
    struct node node;
    row_id(row, "id", &id);
    check_locations(&scope, row, derivation->catalog, out);
    if (rehash(&scope, row, &id, &node, err) && derivation_add(derivation, &node, err) &&
        check_position(row, &node, err))
        return true;
    if (err->code != ERROR_INPUT)
        return false;
    write_fault(out, id_hex(&id).text, err->message);
    return true;
}

static bool check_nodes(struct session *session, struct scope *scope,
                        const struct verification *verification, struct rows nodes,
                        struct rows *faults, struct error *err)
{
    static const struct query query = {
        POOL_BULK, "SELECT * FROM code.node_faults($*)", {DERIVED_PREFIXES}};
    const struct settings *settings;
    if (!settings_current(session, scope, verification->settings, &settings, err))
        return false;

    struct derivation derivation = derivation_new(
        session, settings->catalog, &settings->equivalences, job_new(scope, &query, NO_PARAMS));
    for (size_t i = 0; i < nodes.count; i++)
        if (!check_node(&derivation, rows_at(nodes, i), verification->out, err))
            return false;
    if (!batch_query(session, derivation.job, err))
        return false;
    *faults = derivation.job->rows;

    struct rekeying rekeying = {session,
                                scope,
                                .wrong = scope_json(scope, json_array()),
                                .through = row_integer(rows_at(nodes, 0), "seq") - 1,
                                .all = settings->equivalences,
                                .known = derivation.known};
    if (!rekey_through(&rekeying, row_integer(rows_at(nodes, nodes.count - 1), "seq"), err))
        return false;
    for (size_t i = 0; i < json_array_size(rekeying.wrong); i++)
        write_fault(verification->out, json_string_value(json_array_get(rekeying.wrong, i)),
                    "its reuse key is not what the equivalences make it");
    return true;
}

/* What no node leads to is checked in the first part, on the page after its last node. */
static bool check_strays(struct session *session, struct scope *scope,
                         const struct verification *verification, struct rows *faults,
                         struct error *err)
{
    *faults = (struct rows){0};
    return verification->part > 0 ||
           session_query(session, scope, "SELECT * FROM code.stray_faults() LIMIT 10000", NO_PARAMS,
                         faults, err);
}

static bool verify(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    const struct verification *verification = context;
    struct buffer *out = verification->out;
    struct rows nodes;
    struct rows faults;
    if (!session_script(session, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", err) ||
        !session_query(session, &scope, "SELECT * FROM code.nodes_to_verify($*)",
                       PARAMS({"after", param_integer(verification->after)},
                              {"part", param_integer(verification->part)},
                              {"parts", param_integer(verification->parts)}),
                       &nodes, err))
        return false;

    write_object(out, NULL);
    write_array(out, "items");
    if (nodes.count ? !check_nodes(session, &scope, verification, nodes, &faults, err)
                    : !check_strays(session, &scope, verification, &faults, err))
        return false;
    for (size_t i = 0; i < faults.count; i++)
        row_write(out, NULL, rows_at(faults, i), "id");
    write_array_end(out);

    const int64_t last = nodes.count ? row_integer(rows_at(nodes, nodes.count - 1), "seq") : 0;
    write_number(out, "nodes", (double)nodes.count);
    write_text(out, "next", last ? scope_format(&scope, "%lld", (long long)last) : NULL);
    write_object_end(out);
    return session_script(session, "COMMIT", err);
}

struct job *verify_page(struct scope *scope, struct verification *verification)
{
    return job_task(scope, POOL_BULK, verify, verification);
}
