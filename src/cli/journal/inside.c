#include "cli/journal/inside.h"

#include "cli/launch/location.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "content/content.h"

bool inside_open(const struct invocation *call, struct remote *remote, struct error *err)
{
    return journal_is_offline() && variable_text("EXPID_JOURNAL")
               ? remote_open_offline(call, remote, err)
               : remote_open(call, remote, err);
}

bool inside_find_journal(struct scope *scope, const char *claim, struct journal *journal)
{
    return claim && journal_at(scope, variable_text("EXPID_JOURNAL"), journal) &&
           strcmp(claim, journal->claim) == 0;
}

/* Offline, no service notices that another launch has written over a place that both use. */
static void add_digest(struct scope *scope, json_t *body)
{
    const char *uri = member_text(body, "uri"), *own = variable_text("EXPID_OUTPUT_DIR");
    struct content content;
    struct error ignored;
    if (location_is_local(uri) && !member_get(body, "digest") &&
        !(own && path_is_within(uri, own)) &&
        content_identify(scope, uri, &(struct content_options){0}, &content, &ignored))
        json_object_set_new(body, "digest", json_string(content.id));
}

bool inside_write(struct remote *remote, const struct journal *journal, struct journal_write write,
                  bool is_supervised, struct error *err)
{
    const bool is_offline = client_is_offline(&remote->client);
    struct client once = client_for_one_try(&remote->client, JOURNAL_PATIENCE);
    struct error ignored;
    json_t *receipt;
    if (!is_offline && !is_supervised &&
        !journal_send(&once, remote->scope, journal, &receipt, &ignored))
        write.path = NULL;
    if (is_offline) {
        write.path = NULL;
        if (!write.of)
            add_digest(remote->scope, remote->body);
    }
    bool is_kept;
    write.body = remote->body;
    return journal_write(&remote->client, remote->scope, journal, write, &remote->reply, &is_kept,
                         err);
}
