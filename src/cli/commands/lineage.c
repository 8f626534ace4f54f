/* Draws a node's lineage as a tree. All ancestors are fetched first. Descendants are fetched as
 * they are drawn, since there may be very many and only a few are shown. */
#include "api/formats/dot.h"
#include "base/buffer.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

enum {
    DEFAULT_CHILDREN = 10,
    MANY_CHILDREN = 100,     /* above this, fetch all descendants in one list */
    COUNTED_CHILDREN = 1000, /* extra children fetched only to count them in "and N more" */
};

struct drawing {
    struct remote *remote;
    const json_t *subject;
    json_t *above; /* each ancestor's ID, and its children on the way to the subject */
    json_t *below; /* the same for the subject and its descendants, if all were fetched */
    json_t *drawn; /* the IDs so far */
    size_t most_children;
    size_t most_depth;
    struct buffer indent;
};

/* Where a node is drawn. */
struct branch {
    const json_t *parent; /* NULL for a root */
    const json_t *siblings;
    bool is_last;
    size_t depth; /* below the subject */
};

static bool draw(struct drawing *drawing, const json_t *node, struct branch branch,
                 struct error *err);

/* The role that `parent` plays for `node`, unless it is the usual one, which is its kind. */
static const char *unusual_role(const json_t *node, const json_t *parent)
{
    const char *role;
    const json_t *id;
    json_object_foreach (json_object_get(node, "parents"), role, id)
        if (json_equal(id, json_object_get(parent, "id")))
            return strcmp(role, member_text(parent, "kind")) == 0 ? NULL : role;
    return NULL;
}

static void print_node(struct drawing *drawing, const json_t *node, struct branch branch,
                       bool is_repeat)
{
    SCOPE(scope);
    struct buffer line = {.scope = &scope};
    const char *id = describe_id(&scope, json_object_get(node, "id"));
    const char *role = unusual_role(node, branch.parent);
    const char *label = is_repeat ? "(drawn above)" : describe_node(&scope, node, branch.siblings);

    if (branch.parent)
        buffer_format(&line, "%s%s─ ", buffer_text(&drawing->indent), branch.is_last ? "└" : "├");
    if (role)
        buffer_format(&line, "%s of ", role);
    buffer_format(&line, "%s %s", member_text(node, "kind"),
                  describe_named(&scope, id, json_object_get(node, "names")));
    if (label)
        buffer_format(&line, "  %s", label);
    if (member_get(node, "invalidation") || member_bool(node, "invalid", false))
        buffer_add(&line, "  [invalidated]");
    if (node == drawing->subject)
        buffer_add(&line, "  ◀");
    print_line("%s", buffer_text(&line));
}

static bool draw_each(struct drawing *drawing, const json_t *parent, const json_t *children,
                      size_t most, size_t depth, struct error *err)
{
    const size_t count = json_array_size(children);
    for (size_t i = 0; i < count && i < most; i++)
        if (!draw(drawing, json_array_get(children, i),
                  (struct branch){parent, children, i + 1 == count, depth}, err))
            return false;
    return true;
}

static bool draw_descendants(struct drawing *drawing, const json_t *node, size_t depth,
                             struct error *err)
{
    SCOPE(scope);
    const size_t most = drawing->most_children;
    const char *path =
        client_path(&scope, "/v1/nodes/{}/descendants?depth=1", member_text(node, "id"));
    json_t *page = NULL;
    if (!drawing->below &&
        !pages_gather(&drawing->remote->client, &scope, path, most + COUNTED_CHILDREN, &page, err))
        return false;

    const json_t *children = page ? json_object_get(page, "items")
                                  : json_object_get(drawing->below, member_text(node, "id"));
    if (!draw_each(drawing, node, children, most, depth + 1, err))
        return false;
    if (json_array_size(children) > most)
        print_line("%s└─ and %s%zu more; --children draws them", buffer_text(&drawing->indent),
                   member_get(page, "next") ? "over " : "", json_array_size(children) - most);
    return true;
}

static bool draw(struct drawing *drawing, const json_t *node, struct branch branch,
                 struct error *err)
{
    const char *id = member_text(node, "id");
    const bool is_repeat = json_object_get(drawing->drawn, id) != NULL;
    print_node(drawing, node, branch, is_repeat);
    json_object_set_new(drawing->drawn, id, json_true());
    if (is_repeat || branch.depth == drawing->most_depth)
        return true;

    const size_t outer = drawing->indent.size;
    if (branch.parent)
        buffer_add(&drawing->indent, branch.is_last ? "   " : "│  ");
    const json_t *on_the_way = json_object_get(drawing->above, id);
    const bool ok = on_the_way ? draw_each(drawing, node, on_the_way, SIZE_MAX, 0, err)
                               : draw_descendants(drawing, node, branch.depth, err);
    drawing->indent.size = outer;
    return ok;
}

/* Each node's ID, and its children among `nodes`. Those with no parent there go to `roots`. */
static json_t *link_nodes(struct scope *scope, const json_t *nodes, json_t *roots)
{
    json_t *links = scope_json(scope, json_object());
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node)
        json_object_set_new(links, member_text(node, "id"), json_array());

    json_array_foreach (nodes, index, node) {
        bool is_root = true;
        const char *role;
        const json_t *parent;
        json_object_foreach (json_object_get(node, "parents"), role, parent) {
            json_t *children = json_object_get(links, json_string_value(parent));
            json_array_append(children, node);
            is_root = is_root && !children;
        }
        if (is_root)
            json_array_append(roots, node);
    }
    return links;
}

static bool draw_tree(struct drawing *drawing, json_t *subject, json_t *ancestors,
                      json_t *descendants, struct error *err)
{
    struct scope *scope = drawing->remote->scope;
    json_t *roots = scope_json(scope, json_array());
    drawing->subject = subject;
    json_array_append(ancestors, subject);
    drawing->above = link_nodes(scope, ancestors, roots);
    json_object_del(drawing->above, member_text(subject, "id"));
    if (descendants) {
        json_array_append(descendants, subject);
        drawing->below = link_nodes(scope, descendants, NULL);
    }
    return draw_each(drawing, NULL, roots, SIZE_MAX, 0, err);
}

static bool fetch_relatives(struct remote *remote, const json_t *node, const char *pattern,
                            json_t **relatives, struct error *err)
{
    const char *path = client_path(remote->scope, pattern, member_text(node, "id"));
    if (!remote_list(remote, remote_with_query(remote, path), err))
        return false;
    *relatives = json_object_get(remote->reply, "items");
    return true;
}

/* The results of an equivalent model serve this one too, though they are not drawn below it. */
static bool print_equivalents(struct remote *remote, const json_t *nodes, size_t most,
                              struct error *err)
{
    size_t index, at;
    const json_t *node, *other;
    json_array_foreach (nodes, index, node) {
        json_t *page = NULL;
        const char *path =
            client_path(remote->scope, "/v1/nodes/{}/equivalents", member_text(node, "id"));
        if (reply_says(node, "kind", "model") &&
            !pages_gather(&remote->client, remote->scope, path, most, &page, err))
            return false;
        struct buffer line = {.scope = remote->scope};
        json_array_foreach (member_get(page, "items"), at, other)
            buffer_format(&line, "%s%s", at ? ", " : "",
                          describe_named(remote->scope,
                                         describe_id(remote->scope, member_get(other, "id")),
                                         member_get(other, "names")));
        if (line.size)
            print_line("model %s is equivalent to %s%s",
                       describe_id(remote->scope, member_get(node, "id")), buffer_text(&line),
                       member_get(page, "next") ? " and more" : "");
    }
    return true;
}

static bool lineage(struct invocation *call, struct error *err)
{
    struct remote remote;
    struct drawing drawing = {.remote = &remote,
                              .drawn = scope_json(call->scope, json_object()),
                              .most_children = DEFAULT_CHILDREN,
                              .most_depth = SIZE_MAX,
                              .indent.scope = call->scope};
    if (!option_count(call, "children", &drawing.most_children, err) ||
        !option_count(call, "depth", &drawing.most_depth, err) ||
        !remote_open(call, &remote, err) ||
        !remote_call(&remote, "GET", "/v1/nodes/{}", call->operands[0], err))
        return false;

    json_t *subject = remote.reply;
    json_t *ancestors, *descendants = NULL;
    const bool wants_all = option_flag(call, "json") || option_flag(call, "dot") ||
                           drawing.most_children > MANY_CHILDREN;
    if (!fetch_relatives(&remote, subject, "/v1/nodes/{}/ancestors", &ancestors, err) ||
        (wants_all &&
         !fetch_relatives(&remote, subject, "/v1/nodes/{}/descendants", &descendants, err)))
        return false;
    if (option_flag(call, "dot")) {
        json_array_extend(ancestors, descendants);
        fputs(dot_of(call->scope, ancestors, subject), stdout);
        return true;
    }
    if (!option_flag(call, "json"))
        return draw_tree(&drawing, subject, ancestors, descendants, err) &&
               print_equivalents(&remote, ancestors, drawing.most_children, err);
    print_json(scope_json(call->scope, json_pack("{s:O, s:O, s:O}", "node", subject, "ancestors",
                                                 ancestors, "descendants", descendants)));
    return true;
}

static const struct command_option options[] = {
    {"depth", "N", "go no more than N levels up or down", FIELD_NUMBER},
    {"children", "N", "draw up to N children of each node (10)"},
    {"dot", NULL, "print them all as a graph for Graphviz"},
    {"json", NULL, "print the node, all its ancestors and all its descendants as JSON"},
    {0},
};

const struct command lineage_command = {
    .name = "lineage",
    .operands = "ID",
    .summary = "Draw what a node was made from, and what was made from it",
    .details = "Siblings are labelled by the fields in which they differ.",
    .example = "expid lineage a3a6e9",
    .options = {options, client_options},
    .run = lineage,
};
