#include "store/queries/names.h"

struct job *names_set(struct scope *scope, const char *name, const struct id *target,
                      const struct id *expected, const char *author)
{
    static const struct query query = {
        POOL_WRITE, .sql = "SELECT refusal, made, (shown).* FROM code.set_name($*)"};
    return job_new(scope, &query,
                   PARAMS({"its_name", param_text(name)}, {"target", param_id(target)},
                          {"expected", param_id(expected)}, {"who", param_text(author)}));
}

struct job *names_get(struct scope *scope, const char *name)
{
    static const struct query query = {POOL_SLOW,
                                       .sql = "SELECT * FROM code.name_shown WHERE name = $name"};
    return job_new(scope, &query, PARAMS({"name", param_text(name)}));
}

struct job *names_list(struct scope *scope, const char *prefix, struct page page)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT * FROM code.name_shown "
                          "WHERE ($prefix IS NULL OR starts_with(name, $prefix)) "
                          "AND seq > $after ORDER BY seq LIMIT $most"};
    return job_new(scope, &query, PARAMS({"prefix", param_text(prefix)}, PAGE_PARAMS(page)));
}

struct job *names_annotate(struct scope *scope, const struct id *node, const json_t *changes,
                           const char *expected_note, const char *author)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT * FROM code.annotate($*)"};
    return job_new(scope, &query,
                   PARAMS({"target", param_id(node)}, {"changes", param_jsonb(scope, changes)},
                          {"expected_note", param_text(expected_note)},
                          {"who", param_text(author)}));
}
