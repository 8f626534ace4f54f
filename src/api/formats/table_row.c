#include "api/formats/table_row.h"

#include "base/builder.h"
#include "config/formats/json.h"
#include "config/tree.h"
#include "identity/rules/with_defaults.h"
#include "store/search/encoding.h"

/* Names fields as the index does: an array of plain values is one field, and any other is opened.
 */
static void add_fields(json_t *fields, struct buffer *name, const json_t *value)
{
    const size_t size = name->size;
    const char *key;
    json_t *member;
    if (size > TERM_MAX_NAME + 1)
        return;
    json_object_foreach ((json_t *)value, key, member) {
        name->size = size;
        buffer_format(name, "%s.", key);
        add_fields(fields, name, member);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        name->size = size;
        buffer_format(name, "%zu.", i);
        add_fields(fields, name, json_array_get(value, i));
    }
    if (size > 0 && term_is_flat(value))
        json_object_setn_nocheck(fields, name->data, size - 1, (json_t *)value);
}

static void add_config(json_t *fields, const struct catalog *catalog, const char *prefix,
                       const struct node *node)
{
    SCOPE(scope);
    struct buffer name = {.scope = &scope};
    const json_t *config = config_by_catalog(&scope, catalog, node);
    buffer_add(&name, prefix);
    if (json_object_size(config))
        add_fields(fields, &name, config);
}

bool row_source_open(struct call *call, const struct results_search *search,
                     const struct doubts *doubts, struct row_source *source, struct error *err)
{
    *source = (struct row_source){call->settings->catalog, doubts,
                                  scope_json(call->scratch, json_object())};
    for (size_t i = 0; i < search->stages.count; i++) {
        SCOPE(scope);
        const struct row row = rows_at(search->stages, i);
        const struct bytes stem = row_bytes(row, "stem");
        struct node stage;
        if (!node_open(&scope, row_bytes(row, "preimage"), &stage, err))
            return false;
        if (!json_object_getn(source->stages, stem.data, stem.size))
            json_object_setn_new_nocheck(source->stages, stem.data, stem.size, json_object());
        add_config(json_object_getn(source->stages, stem.data, stem.size), source->catalog,
                   "corpus.", &stage);
    }
    return true;
}

/* The model's extra parents, as "init=ID teacher=ID"; or null. */
static json_t *parents_of(const struct node *model)
{
    SCOPE(scope);
    struct buffer text = {.scope = &scope};
    const char *role;
    json_t *id;
    json_object_foreach (model->parents, role, id)
        if (strcmp(role, "encoded") != 0)
            buffer_format(&text, "%s%s=%s", text.size ? " " : "", role, json_string_value(id));
    return text.size ? json_string(buffer_text(&text)) : json_null();
}

static json_t *own_members(struct scope *scope, struct row row)
{
    struct builder builder = {.scope = scope};
    row_write(&(struct buffer){.scope = scope, .builder = &builder}, NULL, row, "run");
    return builder.root;
}

static bool read_optional(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    *value = NULL;
    return !text.data || json_read(scope, text, value, err);
}

bool table_row_read(struct scope *scope, const struct row_source *source, struct row row,
                    struct table_row *read, struct error *err)
{
    struct node run, model;
    json_t *scores, *evaluations;
    if (!node_open(scope, row_bytes(row, "preimage"), &run, err) ||
        !node_open(scope, row_bytes(row, "model_preimage"), &model, err) ||
        !read_optional(scope, row_bytes(row, "scores"), &scores, err) ||
        !read_optional(scope, row_bytes(row, "evaluations"), &evaluations, err))
        return false;

    const struct bytes stem = row_bytes(row, "stem");
    *read = (struct table_row){scope_json(scope, json_object()), own_members(scope, row)};
    json_object_update(read->config, json_object_getn(source->stages, stem.data, stem.size));
    add_config(read->config, source->catalog, "", &model);

    json_object_update(read->others, scores);
    json_object_set_new(read->others, "state", json_string(withheld_state(source->doubts, row)));
    json_object_set_new(read->others, "parents", parents_of(&model));
    json_object_set_new(read->others, "profile", json_string(model.rules));
    json_object_set(read->others, "budget.epochs", json_object_get(run.config, "epochs"));
    json_object_set(read->others, "budget.steps", json_object_get(run.config, "steps"));
    if (json_object_size(evaluations))
        json_object_set(read->others, "evaluations", evaluations);
    return true;
}

json_t *table_row_cells(const struct table_row *row, const json_t *columns)
{
    json_t *cells = json_object();
    const char *name;
    json_t *column;
    json_object_foreach ((json_t *)columns, name, column) {
        const char *subject = member_text(column, "subject");
        json_object_set(cells, name,
                        subject && *subject == SUBJECT_CONFIG
                            ? json_object_get(row->config, member_text(column, "field"))
                            : json_object_get(row->others, name));
    }
    return cells;
}
