#include "store/queries/scan.h"

#include "config/formats/json.h"

static bool visit_row(const struct scan *scan, struct row row, struct error *err)
{
    SCOPE(scratch);
    struct node node;
    return node_open(&scratch, row_bytes(row, "preimage"), &node, err) &&
           json_read(&scratch, row_bytes(row, "taken"), &node.taken, err) &&
           scan->visit(scan->context, &scratch, &node, err);
}

bool scan_nodes(struct session *session, struct scan *scan, int64_t until, struct error *err)
{
    static const char sql[] =
        "SELECT seq, preimage, coalesce(taken, '{}') AS taken FROM ("
        "    SELECT *, sum(length(preimage)) OVER (ORDER BY seq) - length(preimage) AS before"
        "    FROM node WHERE seq > $after AND seq <= $until AND $profiles ? rules"
        "                AND ($kind IS NULL OR kind = $kind) ORDER BY seq LIMIT 2000) page "
        "WHERE before < 4 << 20 ORDER BY seq";

    for (size_t count = json_array_size(scan->profiles); count;) {
        SCOPE(scope);
        struct rows rows;
        if (!session_query(session, &scope, sql,
                           PARAMS({"after", param_integer(scan->after)},
                                  {"until", param_integer(until)},
                                  {"profiles", param_jsonb(&scope, scan->profiles)},
                                  {"kind", param_text(scan->kind)}),
                           &rows, err))
            return false;
        count = rows.count;
        for (size_t i = 0; i < count; i++) {
            scan->after = row_integer(rows_at(rows, i), "seq");
            if (!visit_row(scan, rows_at(rows, i), err))
                return false;
        }
    }
    scan->after = until;
    return true;
}
