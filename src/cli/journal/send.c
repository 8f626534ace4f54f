#include "cli/journal/send.h"

#include "cli/output/print.h"
#include "config/members.h"
#include "config/tree.h"

enum {
    MOST_ENTRIES = 100 /* in one call */
};
#define LARGEST_BATCH (4 * MIB)

bool journal_is_outage(const struct error *err)
{
    return err->code == ERROR_UNAVAILABLE || err->code == ERROR_SYSTEM ||
           err->code == ERROR_TIMEOUT || err->code == ERROR_UNAUTHORIZED;
}

static bool keep(struct scope *scope, const struct journal *journal, struct journal_write write,
                 json_t **reply, struct error *err)
{
    json_t *body = journal_masked(scope, write.body);
    if (!tree_equal(member_get(body, "uri"), member_get(write.body, "uri")))
        return error_set(err, ERROR_INPUT, "/uri: must not carry a credential");
    json_object_del(body, "claim");
    const json_t *entry = journal_entry(scope, write.type, write.of, body);
    *reply = scope_json(scope, json_copy(body));
    json_object_set(*reply, "id", member_get(entry, write.of ? "of" : "id"));
    return journal_append(journal, entry, err);
}

bool journal_write(struct client *client, struct scope *scope, const struct journal *journal,
                   struct journal_write write, json_t **reply, bool *is_kept, struct error *err)
{
    *is_kept = false;
    if (write.path && !journal_exists(journal)) {
        struct client once = client_for_one_try(client, JOURNAL_PATIENCE);
        if (client_call(&once, scope, write.method, write.path, write.body, reply, err))
            return true;
        if (!journal_is_outage(err))
            return false;
        print_note("%s", err->message);
        print_note("the job goes on, and keeps its records in %s", journal->path);
    }
    *is_kept = true;
    return keep(scope, journal, write, reply, err);
}

/* The entries from `*next` on that fit in one call. It moves `next` past them. */
static json_t *take_batch(struct scope *scope, const json_t *entries, size_t *next)
{
    json_t *batch = scope_json(scope, json_array()), *entry;
    for (size_t size = 0; (entry = json_array_get(entries, *next)); ++*next) {
        size += tree_cost(entry);
        if (json_array_size(batch) == MOST_ENTRIES ||
            (json_array_size(batch) && size > LARGEST_BATCH))
            break;
        json_array_append(batch, entry);
    }
    return batch;
}

bool journal_post(struct client *client, struct scope *scope, const struct journal *journal,
                  const json_t *launch, const json_t *entries, json_t **receipt, struct error *err)
{
    const char *path = client_path(scope, "/v1/nodes/{}/journal", journal->node);
    size_t next = 0, index;
    json_int_t refused = 0;
    do {
        const json_t *outcome,
            *body =
                scope_json(scope, json_pack("{s:s, s:O*, s:O}", "claim", journal->claim, "launch",
                                            launch, "entries", take_batch(scope, entries, &next)));
        if (!client_call(client, scope, "POST", path, body, receipt, err))
            return false;
        json_array_foreach (member_get(*receipt, "entries"), index, outcome) {
            if (member_text(outcome, "refusal")) {
                print_note("an entry of the journal is refused: %s",
                           member_text(outcome, "refusal"));
                refused++;
            }
        }
    } while (next < json_array_size(entries));
    json_object_set_new(*receipt, "refused", json_integer(refused));
    return true;
}

bool journal_send(struct client *client, struct scope *scope, const struct journal *journal,
                  json_t **receipt, struct error *err)
{
    struct journal_content content;
    *receipt = NULL;
    if (!journal_read(scope, journal, &content, err) ||
        (json_array_size(content.entries) > 0 &&
         !journal_post(client, scope, journal, NULL, content.entries, receipt, err)))
        return false;
    journal_delete(journal, &content);
    return true;
}

void journal_send_leftovers(struct client *client)
{
    SCOPE(scope);
    struct client once = client_for_one_try(client, JOURNAL_SEND_PATIENCE);
    json_t *paths = scope_json(&scope, json_array()), *path, *receipt;
    size_t index;
    journal_list(journal_directory(&scope, false), "", paths);
    json_array_foreach (paths, index, path) {
        SCOPE(scratch);
        struct journal journal;
        struct error err;
        if (journal_at(&scratch, json_string_value(path), &journal) &&
            !journal_send(&once, &scratch, &journal, &receipt, &err) &&
            err.code == ERROR_UNAVAILABLE)
            return;
    }
}
