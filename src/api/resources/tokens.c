/* Tokens, and signing in to the dashboard. */
#include "api/routes.h"

#include "api/core/access.h"
#include "api/core/list.h"
#include "api/core/reference.h"
#include "config/tree.h"
#include "store/queries/tokens.h"

#include <math.h>

static const double max_life = 100 * 365 * 24 * 3600.0;

static bool read_life(const json_t *body, double *seconds, struct error *err)
{
    *seconds = member_number(body, "expires_in", NAN);
    return !(*seconds > max_life) ||
           error_at(err, PLACE_KEY(NULL, "expires_in"), "may be at most 100 years, in seconds");
}

/* The call's state is the secret. */
static bool reply_with_secret(struct call *call)
{
    call_made(call, true);
    request_add_header(call->request, "Cache-Control", "no-store");
    write_object(call->reply, NULL);
    write_text(call->reply, "token", call->state);
    row_write_members(call->reply, rows_at(call->rows, 0), "name", NULL);
    write_object_end(call->reply);
    return true;
}

static bool on_made(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && reply_with_secret(call);
}

bool tokens_create(struct call *call, struct error *err)
{
    static const struct member members[] = {{"name", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"role", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"expires_in", MEMBER_AMOUNT},
                                            {0}};
    json_t *body;
    double seconds;
    if (!call_read(call, call->scratch, members, &body, err) || !read_life(body, &seconds, err) ||
        !reference_check_word(member_text(body, "name"), PLACE_KEY(NULL, "name"), err))
        return false;
    if (role_named(member_text(body, "role")) == ROLE_ANYONE)
        return error_at(err, PLACE_KEY(NULL, "role"), "must be reader, job, writer or admin");

    struct id digest;
    call->state = (void *)access_new_secret(call->scope, &digest);
    return call_await(call,
                      tokens_make(call->scope, &digest, member_text(body, "name"),
                                  member_text(body, "role"), seconds, call->request->author),
                      on_made);
}

static bool write_token(struct buffer *out, struct row row)
{
    row_write(out, NULL, row, "name");
    return true;
}

bool tokens_search(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_token, &page, err) &&
           call_await(call, tokens_list(call->scope, page), list_reply);
}

static bool on_changed(struct call *call, struct error *err)
{
    if (call->rows.count > 0)
        return write_token(call->reply, rows_at(call->rows, 0));
    if (strcmp(call->request->path_argument, "admin") == 0)
        return error_set(err, ERROR_NOT_FOUND,
                         "only the sessions of 'admin' are stored, and they have been changed; the "
                         "token itself is set by EXPID_ADMIN_TOKEN or the data directory");
    return error_set(err, ERROR_NOT_FOUND, "no token has that name");
}

static bool change(struct call *call, double seconds)
{
    return call_await(
        call,
        tokens_change(call->scope, call->request->path_argument, seconds, call->request->author),
        on_changed);
}

bool tokens_expire(struct call *call, struct error *err)
{
    static const struct member members[] = {{"expires_in", MEMBER_AMOUNT | MEMBER_REQUIRED}, {0}};
    json_t *body;
    double seconds;
    return call_read(call, call->scratch, members, &body, err) && read_life(body, &seconds, err) &&
           change(call, seconds);
}

bool tokens_revoke(struct call *call, struct error *err)
{
    (void)err;
    return change(call, NAN);
}

bool tokens_whoami(struct call *call, struct error *err)
{
    (void)err;
    write_object(call->reply, NULL);
    write_text(call->reply, "name", call->request->author);
    write_text(call->reply, "role", role_name(call->role));
    write_object_end(call->reply);
    return true;
}

static const struct id *bearer_of(const struct call *call)
{
    return call->token ? &call->token->digest : NULL;
}

static bool on_ticket(struct call *call, struct error *err)
{
    if (!row_bool(rows_at(call->rows, 0), "made"))
        return error_set(err, ERROR_UNAUTHORIZED, "the token has expired or been revoked");
    call_made(call, true);
    request_add_header(call->request, "Cache-Control", "no-store");
    write_object(call->reply, NULL);
    write_text(call->reply, "ticket", call->state);
    write_object_end(call->reply);
    return true;
}

bool tickets_create(struct call *call, struct error *err)
{
    (void)err;
    struct id ticket;
    call->state = (void *)access_new_secret(call->scope, &ticket);
    return call_await(call,
                      tokens_make_ticket(call->scope, &ticket, bearer_of(call),
                                         call->request->author, role_name(call->role)),
                      on_ticket);
}

static bool on_redeemed(struct call *call, struct error *err)
{
    if (call->rows.count == 0)
        return error_set(
            err, ERROR_UNAUTHORIZED,
            "the ticket has been used or is over a minute old; 'expid open' gives another");
    return reply_with_secret(call);
}

bool sessions_create(struct call *call, struct error *err)
{
    static const struct member members[] = {{"ticket", MEMBER_TEXT | MEMBER_REQUIRED}, {0}};
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err))
        return false;

    const struct id ticket = id_of(tree_bytes(json_object_get(body, "ticket")));
    struct id session;
    call->state = (void *)access_new_secret(call->scope, &session);
    return call_await(call, tokens_redeem(call->scope, &ticket, &session), on_redeemed);
}

static bool on_ended(struct call *call, struct error *err)
{
    (void)err;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "ended");
    return true;
}

bool sessions_end(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, tokens_end_session(call->scope, bearer_of(call)), on_ended);
}
