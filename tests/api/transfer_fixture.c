#include "api/transfer.h"

#include "base/digest.h"

struct test_service *new_registry(const char *name)
{
    test_sql(api->database, test_quoted("CREATE DATABASE %s", name));
    return test_serve_on(scope_format(test_scope(), "%s&dbname=%s", api->database, name));
}

const char *exported(const struct test_service *service, const char *node)
{
    const struct test_process *process = test_cli(service, WORDS("export", node));
    assert_exit(process, 0);
    return process->out;
}

struct test_process *import_file(const struct test_service *service, const char *text)
{
    return test_cli(service, WORDS("import", test_write("export.jsonl", text)));
}

struct answer *import_body(const struct test_service *service, const char *query, const char *text)
{
    return answer_await(
        ask_exactly(service, (struct question){"POST", test_quoted("/v1/import%s", query),
                                               .body = bytes_of(text)}));
}

struct test_service *here, *there;

void empty(const struct test_service *service)
{
    struct buffer sql = {.scope = test_scope()};
    for (const char *const *table =
             WORDS("name", "tag", "remark", "node", "link", "model", "fingerprint", "event",
                   "profile", "claim", "result", "invalidation", "reuse", "input_set", "provenance",
                   "provenance_part", "equivalence", "reuse_key", "lender", "code_read",
                   "redaction", "block", "posting", "block_field", "summary", "score", "activity");
         *table; table++)
        buffer_format(&sql, "DELETE FROM %s;", *table);
    buffer_add(&sql, "UPDATE key_state SET revision = revision + 1");
    test_sql(service->database, buffer_text(&sql));
}

void begin(void)
{
    here = api = here ? here : api;
    there = there ? there : new_registry("there");
    empty(here);
    empty(there);
}

struct answer *import_hashed(const char *members, const char *more)
{
    const struct id id = id_of(bytes_of(test_quoted("{%s}", members)));
    return import_body(
        here, "?offset=0",
        test_quoted(
            "{'type':'expid-export','version':1,'profiles':{}}\n{'type':'node','id':'%s',%s%s,"
            "'author':'a','created':'2027-01-02T10:00:00Z'}\n",
            id_hex(&id).text, members, more));
}

struct answer *merge(const struct test_service *from, const struct test_service *to)
{
    return expect_status(import_body(to, "", exported(from, NULL)), 200);
}

const char *replaced(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, test_quoted("%s", old));
    assert_non_null(at);
    return scope_format(test_scope(), "%.*s%s%s", (int)(at - text), text, test_quoted("%s", new),
                        at + strlen(old));
}

const char *first_lines(const char *text, size_t count)
{
    const char *end = text;
    while (count-- && *end)
        end = strchr(end, '\n') + 1;
    return scope_text(test_scope(), (struct bytes){text, (size_t)(end - text)});
}

size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *saved_at(const struct answer *made, int epoch, const char *more)
{
    return text_at(expect_status(ask(api, "POST /v1/runs/%s/checkpoints {'epoch': %d, %s}",
                                     id_in(made, "run"), epoch, more),
                                 201),
                   "/id");
}

struct story tell_story(void)
{
    struct story story;
    expect_status(put_profile("parent", "'clear': ['/who']"), 201);
    expect_status(ask(api, "PUT /v1/profiles/child {'extends': 'parent', 'kinds': {'model': "
                           "{'facets': {'size': ['/width']}}}}"),
                  201);
    story.spoilt = saved(experiment("'epochs': 9, 'seed': 9007199254740993"), "'epoch': 2");
    const struct answer *first = experiment("'epochs': 9, 'seed': 9007199254740993");
    expect_status(invalidate(id_in(first, "model")), 201);
    story.base = claimed("gpu1", "'epochs': 9, 'seed': 9007199254740993");
    story.good = saved(story.base, "'epoch': 4, 'bytes': 7, 'digest': 'sha256:1', 'layout': 'ddp'");
    expect_status(ask(api, "POST /v1/claims/%s/end {'outcome': 'failed', 'detail': 'no memory'}",
                      claim_in(story.base)),
                  200);
    story.claim = claim_in(claimed("gpu2", "'epochs': 12, 'seed': 9007199254740993"));
    story.tuned = experiment_with(
        test_quoted("'profile': 'child', 'parents': {'init': '%s'}, 'claim': {'holder': 'gpu3'}",
                    story.good),
        "'epochs': 1, 'who': 'me', 'width': 1e21, 'text': 'a\\u0000\\n\u00e9'");
    saved(story.tuned, "'epoch': 0, 'uri': '/last'");
    saved(story.tuned, "'epoch': 1, 'uri': '/last/'");
    expect_status(
        ask(api,
            "POST /v1/nodes {'kind': 'evaluation', 'config': {}, 'parents': {'of': '%s'}, "
            "'fingerprints': {'other': 'f00'}}",
            id_in(story.tuned, "model")),
        201);
    expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': 's3://data/encoded'}",
                      id_in(experiment("'epochs': 1"), "encoded")),
                  201);
    expect_status(ask(api, "PUT /v1/names/best {'id': '%s'}", story.good), 201);
    expect_status(ask(api, "PATCH /v1/nodes/best {'add_tags': ['b', 'a'], 'note': 'two\\nlines'}"),
                  200);
    return story;
}
