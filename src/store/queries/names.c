#include "store/queries/names.h"

struct job *names_set(struct scope *scope, const char *name, const struct id *target,
                      const struct id *expected, const char *author)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT refusal, made, (shown).* FROM set_name($1, $2, $3, $4)"};
    return job_new(
        scope, &query,
        PARAMS(param_text(name), param_id(target), param_id(expected), param_text(author)));
}

struct job *names_get(struct scope *scope, const char *name)
{
    static const struct query query = {POOL_SLOW,
                                       .sql = "SELECT * FROM name_shown WHERE name = $1"};
    return job_new(scope, &query, PARAMS(param_text(name)));
}

struct job *names_list(struct scope *scope, const char *prefix, struct page page)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT * FROM name_shown WHERE ($1 IS NULL OR starts_with(name, $1)) "
                          "AND seq > $2 ORDER BY seq LIMIT $3"};
    return job_new(scope, &query, PARAMS(param_text(prefix), PAGE_PARAMS(page)));
}

struct job *names_annotate(struct scope *scope, const struct id *node, const json_t *changes,
                           const char *author)
{
    static const struct query query = {POOL_WRITE,
                                       .sql = "SELECT * FROM annotate($1, $2::jsonb, $3)"};
    return job_new(scope, &query,
                   PARAMS(param_id(node), param_tree(scope, changes), param_text(author)));
}
