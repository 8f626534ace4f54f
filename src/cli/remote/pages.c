#include "cli/remote/pages.h"

#include "base/buffer.h"
#include "config/members.h"

bool pages_visit(struct client *client, const char *path, page_visitor *visit, void *context,
                 struct error *err)
{
    SCOPE(scope);
    struct buffer next = {.scope = &scope};
    buffer_add(&next, path);
    while (next.size) {
        SCOPE(scratch);
        json_t *page;
        if (!client_call(client, &scratch, "GET", buffer_text(&next), NULL, &page, err))
            return false;
        if (!json_is_array(member_get(page, "items")))
            return error_set(err, ERROR_SYSTEM, "the service answered, but not as expid does");
        if (!visit(context, page, err))
            return false;
        next.size = 0;
        if (member_text(page, "next"))
            buffer_add(&next, client_query(&scratch, path, "cursor", member_text(page, "next")));
    }
    return true;
}
