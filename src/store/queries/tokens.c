#include "store/queries/tokens.h"

struct job *tokens_make(struct scope *scope, const struct id *digest, const char *name,
                        const char *role, double seconds, const char *author)
{
    static const struct query query = {POOL_WRITE,
                                       .sql = "SELECT refusal, (shown).* FROM code.make_token($*)"};
    return job_new(scope, &query,
                   PARAMS({"its_digest", param_id(digest)}, {"its_name", param_text(name)},
                          {"its_role", param_text(role)}, {"seconds", param_number(seconds)},
                          {"who", param_text(author)}));
}

struct job *tokens_change(struct scope *scope, const char *name, double seconds, const char *author)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM code.change_token($*)"};
    return job_new(scope, &query,
                   PARAMS({"its_name", param_text(name)}, {"seconds", param_number(seconds)},
                          {"who", param_text(author)}));
}

struct job *tokens_list(struct scope *scope, struct page page)
{
    static const struct query query = {POOL_SLOW,
                                       .sql = "SELECT * FROM code.token_shown WHERE kind = 'token' "
                                              "AND seq > $after ORDER BY seq LIMIT $most"};
    return job_new(scope, &query, PARAMS(PAGE_PARAMS(page)));
}

struct job *tokens_make_ticket(struct scope *scope, const struct id *ticket,
                               const struct id *bearer, const char *name, const char *role)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT code.make_ticket($*) AS made"};
    return job_new(scope, &query,
                   PARAMS({"its_digest", param_id(ticket)}, {"bearer", param_id(bearer)},
                          {"who", param_text(name)}, {"its_role", param_text(role)}));
}

struct job *tokens_redeem(struct scope *scope, const struct id *ticket, const struct id *session)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT name, role, expires FROM code.redeem_ticket($*)"};
    return job_new(scope, &query,
                   PARAMS({"ticket", param_id(ticket)}, {"session", param_id(session)}));
}

struct job *tokens_end_session(struct scope *scope, const struct id *bearer)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM code.end_session($*)"};
    return job_new(scope, &query, PARAMS({"session", param_id(bearer)}));
}
