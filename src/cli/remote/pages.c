#include "cli/remote/pages.h"

#include "config/members.h"

enum {
    MAX_PAGE_SIZE = 1000
};

struct pages pages_open(struct client *client, struct scope *scope, const char *path)
{
    return (struct pages){
        .client = client, .path = path, .longest = MAX_PAGE_SIZE, .cursor.scope = scope};
}

bool pages_next(struct pages *pages, struct scope *scope, size_t limit, json_t **page,
                struct error *err)
{
    const char *path = pages->path;
    if (limit)
        path = client_query(
            scope, path, "limit",
            scope_format(scope, "%zu", limit < pages->longest ? limit : pages->longest));
    if (pages->cursor.size)
        path = client_query(scope, path, "cursor", buffer_text(&pages->cursor));
    if (!client_call(pages->client, scope, "GET", path, NULL, page, err))
        return false;
    if (!json_is_array(member_get(*page, "items")))
        return error_set(err, ERROR_SYSTEM, "%s answered, but not as expid does",
                         client_url(pages->client));

    pages->cursor.size = 0;
    if (member_text(*page, "next"))
        buffer_add(&pages->cursor, member_text(*page, "next"));
    pages->is_over = pages->cursor.size == 0;
    return true;
}

bool pages_gather(struct client *client, struct scope *scope, const char *path, size_t most,
                  json_t **reply, struct error *err)
{
    return pages_gather_from(pages_open(client, scope, path), scope, most, reply, err);
}

bool pages_gather_from(struct pages pages, struct scope *scope, size_t most, json_t **reply,
                       struct error *err)
{
    if (!pages_next(&pages, scope, most, reply, err))
        return false;

    json_t *items = member_get(*reply, "items"), *page;
    while (!pages.is_over && json_array_size(items) < most) {
        if (!pages_next(&pages, scope, most - json_array_size(items), &page, err))
            return false;
        json_array_extend(items, member_get(page, "items"));
        json_object_set(*reply, "next", json_object_get(page, "next"));
    }
    return true;
}
