#include "store/redaction/rewrite.h"

#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/secrets/leaks.h"
#include "reuse/location.h"
#include "reuse/schedule.h"

static struct redactor redactor_at(const struct rewrite *rewrite, const struct text_row *row,
                                   enum site site)
{
    return (struct redactor){row->scope, &rewrite->redactions, rewrite->hits[site], false};
}

bool rewrite_open_node(const struct text_row *row, struct node *node)
{
    struct error damage;
    const char *kind = row_text(row->row, "kind");
    const struct bytes taken = row_bytes(row->row, "taken");
    return strcmp(kind, "run") != 0 && strcmp(kind, "checkpoint") != 0 &&
           node_open(row->scope, row_bytes(row->row, "preimage"), node, &damage) &&
           strcmp(id_hex(&node->id).text, row_text(row->row, "id")) == 0 &&
           (!taken.data || json_read(row->scope, taken, &node->taken, &damage));
}

/* Most nodes hold nothing, and this tells so without parsing them. */
static bool may_change(const struct rewrite *rewrite, const struct text_row *row,
                       const char *column)
{
    struct redactor redactor = {row->scope, .all = &rewrite->redactions};
    const struct bytes json = row_bytes(row->row, column);
    return rewrite->cleans_all || (json.data && redact_json(&redactor, json).data != json.data);
}

/* The secrets rules come first, as they do for a request. So the node ends up with the config, and
 * hence the reuse key, that the same request would get today. */
static void rewrite_node(const struct rewrite *rewrite, struct text_row *row)
{
    struct node node;
    if ((!may_change(rewrite, row, "preimage") && !may_change(rewrite, row, "taken")) ||
        !rewrite_open_node(row, &node))
        return;
    const struct node stored = node;
    leaks_clean_node(row->scope, rewrite->catalog, &node, NULL);
    json_t *cleaned = node.config;
    struct redactor redactor = redactor_at(rewrite, row, SITE_RECORD);
    redact_node(&redactor, &node);

    const struct profile *profile = catalog_find(rewrite->catalog, node.rules);
    if (redactor.has_hit_plain && profile && strcmp(node.kind, "model") == 0 &&
        !schedule_is_alike(profile, cleaned, node.config)) {
        redactor = redactor_at(rewrite, row, SITE_SCHEDULE);
        redact_tree(&redactor, cleaned);
    }
    if (node.taken != stored.taken)
        texts_set(row, "taken", canonical_bytes(row->scope, node.taken));
    if (node.config != stored.config) {
        texts_set(row, "preimage", node.preimage);
        json_array_append_new(rewrite->nodes, json_string(id_hex(&node.id).text));
    }
}

/* A location is its uri in a normal form, in which the text may be spelt otherwise. */
static void rewrite_place(const struct rewrite *rewrite, struct text_row *row)
{
    struct redactor redactor = redactor_at(rewrite, row, SITE_LOCATION);
    const char *old_uri = row_text(row->row, "uri"), *old = row_text(row->row, "location");
    if (!old_uri || !old)
        return;
    const char *uri = redact_text(&redactor, bytes_of(old_uri)).data;
    const char *location = redact_text(&redactor, bytes_of(old)).data;
    if (uri == old_uri && location == old)
        return;
    struct error ignored;
    uri = uri == old_uri ? location : uri;
    location_of(row->scope, catalog_find(rewrite->catalog, DEFAULT_PROFILE), uri, NULL, &location,
                &ignored);
    texts_set(row, "uri", bytes_of(uri));
    texts_set(row, "location", bytes_of(location));
}

/* IDs depend on a profile's rules, so only the rest of its document can change. */
static void note_rules(const struct rewrite *rewrite, const struct text_row *row)
{
    struct redactor redactor = redactor_at(rewrite, row, SITE_FIXED);
    const struct profile *profile = catalog_find(rewrite->catalog, row_text(row->row, "name"));
    const char *key;
    json_t *value;
    json_object_foreach (profile ? (json_t *)profile_document(profile) : NULL, key, value)
        if (strcmp(key, "description") != 0)
            redact_tree(&redactor, value);
}

static bool has_column(const struct text_table *table, const char *name)
{
    for (size_t i = 0; i < table->width; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return true;
    return false;
}

bool rewrite_row(void *context, struct text_row *row, struct error *err)
{
    (void)err;
    const struct rewrite *rewrite = context;
    const struct text_table *table = row->table;
    const bool is_node = strcmp(table->name, "node") == 0;
    const bool is_place = has_column(table, "uri") && has_column(table, "location");
    if (is_node)
        rewrite_node(rewrite, row);
    if (is_place)
        rewrite_place(rewrite, row);
    if (strcmp(table->name, "profile") == 0)
        note_rules(rewrite, row);

    for (const struct text_column *it = table->columns; it < table->columns + table->width; it++) {
        const struct bytes old = row_bytes(row->row, it->name);
        const bool is_fixed = it->form == FORM_FIXED;
        if (!old.data || (is_node && !is_fixed) ||
            (is_place && (strcmp(it->name, "uri") == 0 || strcmp(it->name, "location") == 0)))
            continue;
        const enum site site = strcmp(it->name, "copies") == 0 ? SITE_LOCATION : SITE_RECORD;
        struct redactor redactor = redactor_at(rewrite, row, is_fixed ? SITE_FIXED : site);
        const struct bytes new = is_fixed || it->form == FORM_TEXT ? redact_text(&redactor, old)
                                                                   : redact_json(&redactor, old);
        if (new.data != old.data && !is_fixed)
            texts_set(row, it->name, new);
    }
    return true;
}
