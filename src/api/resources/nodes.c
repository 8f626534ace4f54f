/* Nodes, and the lineage between them. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/peers.h"
#include "api/core/reference.h"
#include "api/core/register.h"
#include "api/resources/fingerprints.h"
#include "compat/fingerprint.h"
#include "store/queries/nodes.h"

#include <math.h>

static bool reply_with_node(struct call *call, struct error *err)
{
    if (call->rows.count == 0)
        return reference_is_unknown(call, err);
    node_row_write(call->reply, rows_at(call->rows, 0));
    return true;
}

bool nodes_get(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, nodes_show(call->scope, &call->id), reply_with_node);
}

bool nodes_reply_registered(struct call *call, struct error *err)
{
    struct fact_sheet sheet;
    return register_finish(call, call->scope, &sheet, err) && nodes_get(call, err);
}

bool nodes_create(struct call *call, struct error *err)
{
    const struct catalog *catalog = call->settings->catalog;
    const struct place *place = PLACE_KEY(NULL, "fingerprints");
    json_t *body;
    json_t *fingerprints;
    if (!call_read_as_sent(call, call->scratch, NULL, &body, err))
        return false;
    const json_t *given = member_get(body, place->key);
    if ((given && !member_check(given, MEMBER_OBJECT, place, err)) ||
        !fingerprints_read(call, given, place, &fingerprints, err))
        return false;
    json_object_del(body, place->key);

    struct node node;
    const struct profile *profile;
    json_t *labels;
    if (!fingerprint_labels(call->scratch, catalog, body, &labels, err) ||
        !node_identify(call->scratch, catalog, body, &node, &profile, err))
        return call_doubt_profile(call, err);
    struct redactor redactor = call_redactor(call, call->scratch);
    redact_node(&redactor, &node);

    const struct reuse_key key = peers_key_of_node(call, &node);
    if (call->lacks_parent_keys)
        return peers_learn_parent_keys(call);

    struct registration registration = register_begin(call);
    registration_add_key(&registration, &node.id, &key);
    registration_add_node(&registration, &node, profile);
    registration_add_fingerprints(&registration, &node.id, fingerprints);
    registration_add_fingerprints(&registration, &node.id, json_object_get(labels, node.kind));
    call->id = node.id;
    return call_await(call, registration.job, nodes_reply_registered);
}

static bool reply_with_preimage(struct call *call, struct error *err)
{
    if (call->rows.count == 0)
        return reference_is_unknown(call, err);
    buffer_add_bytes(call->reply, row_bytes(rows_at(call->rows, 0), "preimage"));
    return true;
}

bool nodes_preimage(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, nodes_read_preimage(call->scope, &call->id), reply_with_preimage);
}

static bool write_node(struct buffer *out, struct row row)
{
    if (!row_text(row, "preimage"))
        return false;
    node_row_write(out, row);
    return true;
}

static bool read_lineage_filter(struct call *call, struct lineage_filter *filter, struct page *page,
                                struct error *err)
{
    *filter = (struct lineage_filter){request_argument(call->request, "kind"), INFINITY};
    if (!call_number(call, "depth", &filter->depth, err) || filter->depth != floor(filter->depth))
        return error_set(err, ERROR_INPUT, "'depth' must be a whole number, 0 or more");
    return list_open(call, write_node, page, err);
}

bool nodes_above(struct call *call, struct error *err)
{
    struct lineage_filter filter;
    struct page page;
    return read_lineage_filter(call, &filter, &page, err) &&
           call_await(call, nodes_ancestors(call->scope, &call->id, filter, page), list_reply);
}

bool nodes_beside(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_node, &page, err) &&
           call_await(call, nodes_equivalents(call->scope, &call->id, page), list_reply);
}

bool nodes_below(struct call *call, struct error *err)
{
    struct lineage_filter filter;
    struct page page;
    return read_lineage_filter(call, &filter, &page, err) &&
           call_await(call, nodes_descendants(call->scope, &call->id, filter, page), list_reply);
}
