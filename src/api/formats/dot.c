#include "api/formats/dot.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "config/members.h"

#include <ctype.h>

/* Replaces with ? any character that an ID, kind, role or name cannot hold, so that no text can
 * inject Graphviz syntax or terminal escapes. */
static const char *word(struct scope *scope, const char *text)
{
    char *plain = scope_text(scope, bytes_of(text ? text : ""));
    for (char *c = plain; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_.@:+-", *c))
            *c = '?';
    return plain;
}

static void write_node(struct buffer *out, const json_t *node, const char *style)
{
    SCOPE(scope);
    const char *id = word(&scope, member_text(node, "id"));
    const char *name = json_string_value(json_array_get(member_get(node, "names"), 0));
    buffer_format(out, "  \"%s\" [label=\"%s\\n%.*s%s%s\", style=%s%s];\n", id,
                  word(&scope, member_text(node, "kind")), ID_SHORT_DIGITS, id, name ? "\\n" : "",
                  word(&scope, name), style,
                  member_bool(node, "invalid", false) ? ", color=red" : "");
}

static void write_edges(struct buffer *out, const json_t *node, json_t *drawn)
{
    SCOPE(scope);
    const char *id = word(&scope, member_text(node, "id"));
    const char *role;
    const json_t *value;
    json_object_foreach (member_get(node, "parents"), role, value) {
        const char *parent = word(&scope, json_string_value(value));
        if (!json_object_get(drawn, parent))
            buffer_format(out, "  \"%s\" [label=\"%.*s\", style=dashed];\n", parent,
                          ID_SHORT_DIGITS, parent);
        json_object_set_new(drawn, parent, json_true());
        buffer_format(out, "  \"%s\" -> \"%s\" [label=\"%s\"];\n", parent, id, word(&scope, role));
    }
}

const char *dot_of(struct scope *scope, const json_t *nodes, const json_t *subject)
{
    struct buffer out = {.scope = scope};
    json_t *all = scope_json(scope, json_copy((json_t *)nodes));
    json_t *drawn = scope_json(scope, json_object());
    json_array_append(all, (json_t *)subject);

    size_t index;
    const json_t *node;
    buffer_add(&out, "digraph lineage {\n  rankdir=LR;\n  node [shape=box];\n");
    json_array_foreach (all, index, node) {
        write_node(&out, node, node == subject ? "bold" : "solid");
        json_object_set_new(drawn, member_text(node, "id"), json_true());
    }
    json_array_foreach (all, index, node)
        write_edges(&out, node, drawn);
    buffer_add(&out, "}\n");
    return buffer_text(&out);
}
