#include "api/core/access.h"

#include "base/clock.h"

#include <math.h>
#include <openssl/crypto.h>
#include <strings.h>

#define SECRET_PREFIX "expid_"

enum {
    BURST_SECONDS = 10 /* a token that has been idle may make this many seconds' calls at once */
};

const char *role_name(enum role role)
{
    static const char *const names[] = {NULL, "reader", "job", "writer", "admin"};
    return names[role];
}

enum role role_named(const char *name)
{
    enum role role = ROLE_ADMIN;
    while (role > ROLE_ANYONE && strcmp(name, role_name(role)) != 0)
        role--;
    return role;
}

static struct bytes token_of(const struct request *req)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(req, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return (struct bytes){0};
    const char *token = header + strlen(scheme);
    token += strspn(token, " ");
    return (struct bytes){token, strcspn(token, " \t")};
}

static bool authenticate(struct call *call, struct error *err)
{
    const struct bytes token = token_of(call->request);
    if (!token.data)
        return error_set(err, ERROR_UNAUTHORIZED,
                         "send 'Authorization: Bearer TOKEN'; 'expid token' prints the first one");

    const struct id digest = id_of(token);
    const bool is_first = CRYPTO_memcmp(&digest, &call->service->admin_token, sizeof digest) == 0;
    call->token = is_first ? NULL : settings_find_token(call->settings, &digest);
    if (!is_first && !call->token)
        return error_set(err, ERROR_UNAUTHORIZED, "the token is unknown, expired or revoked");
    call->request->author = is_first ? "admin" : call->token->name;
    call->role = is_first ? ROLE_ADMIN : role_named(call->token->role);
    return true;
}

bool access_check(struct call *call, struct error *err)
{
    const enum role needed = call->request->route->role;
    if (needed == ROLE_ANYONE)
        return true;
    if (!authenticate(call, err))
        return false;
    if (call->role < needed)
        return error_set(err, ERROR_FORBIDDEN,
                         "this call needs the role %s, and the token '%s' has %s",
                         role_name(needed), call->request->author, role_name(call->role));
    return store_is_answering(call->service->store, err);
}

/*
 * Each call moves the token's `paid_until` on by one call's share of a second, and is refused if
 * that would put it too far ahead of the clock. The first admin token has no limit: a registry
 * without other tokens does all its work with it, and it must be able to revoke a runaway one.
 */
bool access_charge(const struct call *call, struct error *err)
{
    const double rate = call->service->rate_limit;
    if (!call->token || rate == 0 || call->request->route->is_unlimited)
        return true;

    const double now = clock_now();
    double paid = *call->token->paid_until, next;
    do {
        next = fmax(paid, now) + 1 / rate;
        if (next > now + BURST_SECONDS)
            return error_set(err, ERROR_RATE_LIMIT,
                             "the token '%s' is past its limit of %g calls a second",
                             call->token->name, rate);
    } while (!atomic_compare_exchange_weak(call->token->paid_until, &paid, next));
    return true;
}

bool access_may_be_new(const struct call *call)
{
    struct bytes token = token_of(call->request);
    return !call->request->author && bytes_skip(&token, SECRET_PREFIX) && token.size == ID_DIGITS;
}

const char *access_new_secret(struct scope *scope, struct id *digest)
{
    const struct id random = id_random();
    const char *secret = scope_format(scope, SECRET_PREFIX "%s", id_hex(&random).text);
    *digest = id_of(bytes_of(secret));
    return secret;
}

static bool is_listed(const char *origins, const char *origin)
{
    while (*origins) {
        const struct bytes listed = {origins, strcspn(origins, ", ")};
        if (listed.size && bytes_are(listed, origin))
            return true;
        origins += listed.size + (origins[listed.size] != '\0');
    }
    return false;
}

bool access_allow_origin(const struct service *service, struct request *req)
{
    if (!service->origins)
        return false;
    request_add_header(req, "Vary", "Origin");
    const char *origin = request_header(req, "Origin");
    if (!origin || !is_listed(service->origins, origin))
        return false;

    request_add_header(req, "Access-Control-Allow-Origin", origin);
    if (strcmp(req->method, "OPTIONS") != 0) {
        request_add_header(req, "Access-Control-Expose-Headers",
                           "X-Request-Id, X-Next-Cursor, Retry-After");
        return false;
    }
    request_add_header(req, "Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE");
    request_add_header(req, "Access-Control-Allow-Headers", "Authorization, Content-Type");
    request_add_header(req, "Access-Control-Max-Age", "600");
    return true;
}
