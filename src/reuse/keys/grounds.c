#include "reuse/keys/grounds.h"

#include "base/writer.h"
#include "reuse/keys/conditions.h"
#include "reuse/reason.h"

static void add_peer(const struct equivalences *all, const struct peer *peer, bool *is_ground)
{
    SCOPE(scope);
    bool *is_used = SCOPE_ARRAY(&scope, bool, all->count);
    conditions_mark_used(all, peer, is_used);
    for (size_t i = 0; i < all->count; i++)
        is_ground[i] |= is_used[i];
}

struct grounds grounds_of(struct scope *scope, const struct equivalences *all,
                          const struct verdict *verdict)
{
    const struct checkpoint *offer = verdict->checkpoint;
    if (all->count == 0 || !(offer || verdict->hold))
        return (struct grounds){0};

    bool *is_ground = SCOPE_ARRAY(scope, bool, all->count);
    if (verdict->hold && peer_is_other(verdict->hold->peer))
        add_peer(all, verdict->hold->peer, is_ground);
    for (const struct checkpoint *link = offer; link; link = link->from)
        if (peer_is_other(link->peer))
            add_peer(all, link->peer, is_ground);

    const json_t *edits = offer && offer->inputs ? offer->inputs->rests_on : NULL;
    struct grounds grounds = {SCOPE_ARRAY(scope, const struct equivalence *, all->count), 0};
    for (size_t i = 0; i < all->count; i++)
        if (is_ground[i] || (edits && json_object_get(edits, id_hex(&all->items[i].id).text)))
            grounds.items[grounds.count++] = &all->items[i];
    return grounds;
}

const char *grounds_explain(struct scope *scope, const struct grounds *grounds,
                            const struct verdict *verdict, const char *reason)
{
    if (grounds->count == 0) {
        const bool is_borrowed =
            verdict->hold ? peer_is_other(verdict->hold->peer)
                          : verdict->checkpoint && peer_is_other(verdict->checkpoint->peer);
        return is_borrowed
                   ? scope_format(scope, "%s, under an ID that differs only in incidental fields",
                                  reason)
                   : reason;
    }
    const struct equivalence *newest = grounds->items[grounds->count - 1];
    return scope_format(
        scope, "%s; this rests on the equivalence %.*s (%s: %s)%s", reason, REASON_ID_DIGITS,
        id_hex(&newest->id).text, newest->author, newest->reason,
        grounds->count > 1 ? scope_format(scope, " and %zu more", grounds->count - 1) : "");
}

void grounds_write(struct buffer *out, const struct grounds *grounds)
{
    if (grounds->count == 0)
        return;
    write_array(out, "equivalences");
    for (size_t i = 0; i < grounds->count; i++) {
        write_object(out, NULL);
        write_id(out, "id", &grounds->items[i]->id);
        write_text(out, "author", grounds->items[i]->author);
        write_text(out, "reason", grounds->items[i]->reason);
        write_object_end(out);
    }
    write_array_end(out);
}
