#include "store/redaction/known.h"

#include "config/members.h"
#include "config/tree.h"

bool redactions_read(struct session *session, struct scope *scope, struct redactions *all,
                     struct error *err)
{
    SCOPE(scratch);
    struct rows rows;
    if (!session_query(session, &scratch, "SELECT * FROM redaction ORDER BY seq", NO_PARAMS, &rows,
                       err))
        return false;
    struct redaction *items = SCOPE_ARRAY(scope, struct redaction, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        const struct row row = rows_at(rows, i);
        items[i] = (struct redaction){.size = (size_t)row_integer(row, "size"),
                                      .tail = (unsigned)row_integer(row, "tail"),
                                      .is_plain = row_bool(row, "plain")};
        row_id(row, "digest", &items[i].digest);
    }
    *all = redactions_open(scope, items, rows.count);
    return true;
}

bool redactions_parse(struct scope *scope, const json_t *list, struct redactions *all,
                      struct error *err)
{
    static const struct member members[] = {
        {"digest", MEMBER_ID | MEMBER_REQUIRED},
        {"size", MEMBER_COUNT | MEMBER_REQUIRED},
        {"tail", MEMBER_COUNT | MEMBER_REQUIRED},
        {"plain", MEMBER_BOOLEAN | MEMBER_REQUIRED},
        {0},
    };
    const struct place *place = PLACE_KEY(NULL, "redactions");
    if (json_array_size(list) > REDACTIONS_MAX)
        return error_at(err, place, "may have at most %d items", REDACTIONS_MAX);
    struct redaction *items = SCOPE_ARRAY(scope, struct redaction, json_array_size(list));
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        if (!members_check(item, members, PLACE_INDEX(place, i), err))
            return false;
        const double size = member_number(item, "size", 0), tail = member_number(item, "tail", 0);
        if (size < REDACTION_MIN_SIZE || size > MEMBER_MAX_TEXT || tail > UINT16_MAX)
            return error_at(err, PLACE_INDEX(place, i), "has a size or a tail that no text has");
        items[i] = (struct redaction){.size = (size_t)size,
                                      .tail = (unsigned)tail,
                                      .is_plain = member_bool(item, "plain", false)};
        id_parse(tree_bytes(member_get(item, "digest")), &items[i].digest);
    }
    *all = redactions_open(scope, items, json_array_size(list));
    return true;
}

json_t *redactions_list(struct scope *scope, const struct redaction *items, size_t count)
{
    json_t *list = scope_json(scope, json_array());
    for (const struct redaction *it = items; it < items + count; it++)
        json_array_append_new(list, json_pack("{s:s, s:i, s:i, s:b}", "digest",
                                              id_hex(&it->digest).text, "size", (int)it->size,
                                              "tail", (int)it->tail, "plain", it->is_plain));
    return list;
}
