#include "store/engine/in_force.h"

#include "config/formats/json.h"
#include "config/members.h"

struct bytes in_force_take_line(struct bytes *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    const struct bytes line = bytes_take(text, (size_t)(end - text->data));
    bytes_take(text, 1);
    return line;
}

bool in_force_open_chain(struct scope *scope, struct bytes text, struct chain *chain,
                         struct error *err)
{
    *chain = (struct chain){0};
    while (text.size > 0) {
        struct node *node = SCOPE_NEW(scope, struct node);
        if (!node_open(scope, in_force_take_line(&text), node, err) ||
            !json_read(scope, in_force_take_line(&text), &node->taken, err))
            return false;
        chain_add(chain, node);
    }
    return true;
}

static bool read_row(struct scope *scope, struct row row, struct equivalence *it, struct error *err)
{
    json_t *terms;
    if (!json_read(scope, row_bytes(row, "terms"), &terms, err))
        return false;
    *it = (struct equivalence){
        .author = row_text(row, "author"),
        .reason = row_text(row, "reason"),
        .any_value = member_get(terms, "any_value"),
        .files = member_get(terms, "files"),
        .inputs = member_get(terms, "inputs"),
        .adopts = row_bool(row, "adopts"),
        .profiles = {row_text(row, "from_profile"), row_text(row, "to_profile")},
    };
    row_id(row, "id", &it->id);
    return in_force_open_chain(scope, row_bytes(row, "from_chain"), &it->sides[0], err) &&
           in_force_open_chain(scope, row_bytes(row, "to_chain"), &it->sides[1], err);
}

bool in_force_read(struct session *session, struct scope *scope, const struct catalog *catalog,
                   struct equivalences *all, struct error *err)
{
    struct rows rows;
    if (!session_query(session, scope, "SELECT * FROM code.equivalences_in_force()", NO_PARAMS,
                       &rows, err))
        return false;
    *all = (struct equivalences){catalog, row_integer(rows_at(rows, 0), "revision"),
                                 .items = SCOPE_ARRAY(scope, struct equivalence, rows.count)};
    for (size_t i = 1; i < rows.count; i++) {
        /* One whose models are damaged is for `verify` to report. The server must still start. */
        struct equivalence *it = &all->items[all->count];
        struct error ignored;
        if (read_row(scope, rows_at(rows, i), it, &ignored) &&
            (it->profiles[0] ||
             (chain_reaches_model(&it->sides[0]) && chain_reaches_model(&it->sides[1]))))
            all->count++;
    }
    equivalences_compile(scope, all);
    return true;
}
