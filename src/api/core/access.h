/* Authentication, roles, rate limits and CORS. */
#pragma once

#include "api/core/call.h"

/* Checks the request's token and its route's role against the call's settings. */
bool access_check(struct call *call, struct error *err);

/* Counts a call that has passed access_check against its token's rate limit. */
bool access_charge(const struct call *call, struct error *err);

/* Whether a token that was refused looks like one that another server has only just made. */
bool access_may_be_new(const struct call *call);

/* Generates a token's secret, owned by the scope, and the digest under which it is stored. */
const char *access_new_secret(struct scope *scope, struct id *digest);

/* Adds the CORS headers if the request's origin is allowed. Returns true only for a preflight
 * request from such an origin. */
bool access_allow_origin(const struct service *service, struct request *req);

const char *role_name(enum role role);

/* ROLE_ANYONE for an unknown name. */
enum role role_named(const char *name);
