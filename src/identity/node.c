#include "identity/node.h"

#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/label.h"

enum {
    SCHEME_VERSION = 1
};

/* The members are written in their canonical order. `check` is NULL unless the node is redacted. */
static struct bytes spell(struct scope *scope, const struct node *node, const struct id *check)
{
    struct buffer out = {.scope = scope};
    write_object(&out, NULL);
    write_tree(&out, "config", node->config);
    write_number(&out, "expid", SCHEME_VERSION);
    write_text(&out, "kind", node->kind);
    write_tree(&out, "parents", node->parents);
    if (check) {
        write_object(&out, "redacted");
        write_id(&out, "check", check);
        write_id(&out, "id", &node->id);
        write_object_end(&out);
    }
    write_text(&out, "rules", node->rules);
    write_object_end(&out);
    return buffer_bytes(&out);
}

void node_seal(struct scope *scope, struct node *node)
{
    node->preimage = spell(scope, node, NULL);
    node->id = id_of(node->preimage);
    node->is_redacted = false;
}

void node_seal_redacted(struct scope *scope, struct node *node)
{
    const struct id check = id_of(spell(scope, node, &(struct id){0}));
    node->preimage = spell(scope, node, &check);
    node->is_redacted = true;
}

bool node_open(struct scope *scope, struct bytes preimage, struct node *node, struct error *err)
{
    json_t *document;
    *node = (struct node){.id = id_of(preimage), .preimage = preimage};
    if (!json_read(scope, preimage, &document, err) ||
        json_unpack(document, "{s:o, s:s, s:o, s:s}", "config", &node->config, "kind", &node->kind,
                    "parents", &node->parents, "rules", &node->rules) != 0)
        return error_set(err, ERROR_SYSTEM, "the stored node %s is damaged",
                         id_short(&node->id).text);
    node->is_redacted = id_parse(
        tree_bytes(json_object_get(json_object_get(document, "redacted"), "id")), &node->id);
    return true;
}

bool node_check_parents(const json_t *parents, struct error *err)
{
    const char *role;
    const json_t *id;
    json_object_foreach ((json_t *)parents, role, id) {
        const struct place *place = PLACE_KEY(PLACE_KEY(NULL, "parents"), role);
        if (!label_check(role, "a role", place, err) || !member_check(id, MEMBER_ID, place, err))
            return false;
    }
    return true;
}

bool node_parent(const struct node *node, const char *role, struct id *parent)
{
    return id_parse(tree_bytes(json_object_get(node->parents, role)), parent);
}
