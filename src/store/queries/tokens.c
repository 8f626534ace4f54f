#include "store/queries/tokens.h"

struct job *tokens_make(struct scope *scope, const struct id *digest, const char *name,
                        const char *role, double seconds, const char *author)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT refusal, (shown).* FROM make_token($1, $2, $3, $4, $5)"};
    return job_new(scope, &query,
                   PARAMS(param_id(digest), param_text(name), param_text(role),
                          param_number(seconds), param_text(author)));
}

struct job *tokens_change(struct scope *scope, const char *name, double seconds, const char *author)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM change_token($1, $2, $3)"};
    return job_new(scope, &query,
                   PARAMS(param_text(name), param_number(seconds), param_text(author)));
}

struct job *tokens_list(struct scope *scope, struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        .sql = "SELECT * FROM token_shown WHERE kind = 'token' AND seq > $1 ORDER BY seq LIMIT $2"};
    return job_new(scope, &query, PARAMS(PAGE_PARAMS(page)));
}

struct job *tokens_make_ticket(struct scope *scope, const struct id *ticket,
                               const struct id *bearer, const char *name, const char *role)
{
    static const struct query query = {POOL_WRITE,
                                       .sql = "SELECT make_ticket($1, $2, $3, $4) AS made"};
    return job_new(scope, &query,
                   PARAMS(param_id(ticket), param_id(bearer), param_text(name), param_text(role)));
}

struct job *tokens_redeem(struct scope *scope, const struct id *ticket, const struct id *session)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT name, role, expires FROM redeem_ticket($1, $2)"};
    return job_new(scope, &query, PARAMS(param_id(ticket), param_id(session)));
}

struct job *tokens_end_session(struct scope *scope, const struct id *bearer)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM end_session($1)"};
    return job_new(scope, &query, PARAMS(param_id(bearer)));
}
