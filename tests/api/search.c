#include "api/fixture.h"

#include <curl/curl.h>
#include <stdlib.h>

static const char *escaped(const char *text)
{
    return scope_adopt(test_scope(), curl_easy_escape(NULL, text, 0), curl_free);
}

static const char *corpus_id(void)
{
    return text_at(ask(api, "POST /v1/ids {%s}", corpus()), "/ids/corpus");
}

/* The field `n` of each model of the current corpus that meets a condition. */
static json_t *where(const char *condition)
{
    return listed("config/n", "/v1/nodes?kind=model&under=%s&where=%s", corpus_id(),
                  escaped(test_quoted("%s", condition)));
}

static json_t *found(const char *query)
{
    return listed("id", "/v1/nodes?under=%s&limit=2&%s", corpus_id(), query);
}

/* A model for each value of `x`, which is numbered as `n`. */
static void models_with(const char *const *values)
{
    for (size_t i = 0; values[i]; i++)
        experiment("'n': %zu, 'x': %s", i, values[i]);
}

TEST(numbers_compare_as_numbers)
{
    models_with(WORDS("-Infinity", "-9007199254740993", "-10", "-9.5", "-9", "0", "5e-324",
                      "0.0001", "0.001", "0.0011", "9", "10", "9007199254740992",
                      "9007199254740993", "1e308", "Infinity", "NaN", "'9'", "true"));
    static const char *const cases[][2] = {
        {"x=1e-3", "[8]"},
        {"x = .001", "[8]"},
        {"x==10.0", "[11]"},
        {"x=-0", "[5]"},
        {"x<-9", "[0, 1, 2, 3]"},
        {"x<=-9.5", "[0, 1, 2, 3]"},
        {"x<-9007199254740992", "[0, 1]"},
        {"x<0.001", "[0, 1, 2, 3, 4, 5, 6, 7]"},
        {"x<=0", "[0, 1, 2, 3, 4, 5]"},
        {"x>0.001", "[9, 10, 11, 12, 13, 14, 15]"},
        {"x>=10", "[11, 12, 13, 14, 15]"},
        {"x>9007199254740992", "[13, 14, 15]"},
        {"x=9007199254740993", "[13]"},
        {"x>1e308", "[15]"},
        {"x>=Infinity", "[15]"},
        {"x=NaN", "[16]"},
        {"x<=-inf", "[0]"},
        {"x=9", "[10, 17]"},
        {"x='9'", "[17]"},
        {"x=1", "[]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_json(where(cases[i][0]), cases[i][1]);
}

TEST(other_values_compare_as_what_they_are)
{
    const char *long_text = scope_format(test_scope(), "%03000d", 0);
    models_with(WORDS("'adam'", "'adamw'", "''", "'a\\u0000b'", "true", "'true'", "null", "[]",
                      "[0.9, 'adam']", "{'y': [{'z': 1}], 'a/b': 2}",
                      test_quoted("'%sa'", long_text), test_quoted("'%sb'", long_text),
                      "'x=1; DROP TABLE node --'"));
    experiment("'n': 99");
    static const char *const cases[][2] = {
        {"x=adam", "[0, 8]"},
        {"x!=adam", "[1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12]"},
        {"x>adam", "[1, 5, 12]"},
        {"x<=a", "[2, 10, 11]"},
        {"x=''", "[2]"},
        {"x='a\\u0000b'", "[3]"},
        {"x=true", "[4, 5]"},
        {"x=True", "[4]"},
        {"x=null", "[6]"},
        {"x=[]", "[7]"},
        {"x=[9e-1, 'adam']", "[8]"},
        {"x.0>0.5", "[8]"},
        {"x.y.0.z=1", "[9]"},
        {"/x/a~1b=2", "[9]"},
        {"x=x=1; DROP TABLE node --", "[12]"},
        {"nothing!=1", "[]"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_json(where(cases[i][0]), cases[i][1]);
    assert_json(where(test_quoted("x=%sb", long_text)), "[11]");
}

TEST(a_proto3_field_is_found_by_its_zero)
{
    /* message M { int32 n = 1; int32 x = 2; } */
    static const char descriptors[] =
        "CjIKB20ucHJvdG8iHwoBTRIMCgFuGAEgASgFUgFuEgwKAXgYAiABKAVSAXhiBnByb3RvMw==";
    expect_status(ask(api,
                      "PUT /v1/profiles/zeros {'descriptors': 'base64:%s', 'kinds': {'model': "
                      "{'schema': 'M'}}}",
                      descriptors),
                  201);
    experiment_with("'profile': 'zeros'", "'n': 1, 'x': 0");
    experiment_with("'profile': 'zeros'", "'n': 2, 'x': 5");
    assert_json(where("x=0"), "[1]");
}

TEST(a_huge_array_does_not_hide_the_fields_beside_it)
{
    struct buffer items = {.scope = test_scope()};
    for (int i = 0; i < 20000; i++)
        buffer_format(&items, "%d,", i);
    experiment("'n': 0, 'a': [%s 0], 'z': {'deep': {'lr': 2}}", buffer_text(&items));
    assert_json(where("z.deep.lr=2"), "[0]");
}

/* Stores what no call could. `parent` is SQL. */
static void plant(const char *kind, const char *parent, const char *preimage)
{
    test_sql(api->database,
             scope_format(test_scope(),
                          "SELECT code.lock_for_writing();"
                          "INSERT INTO node (id, parent, kind, rules, author, preimage) "
                          "SELECT sha256(text), %s, '%s', 'default', 'planter', text "
                          "FROM convert_to('%s', 'UTF8') text",
                          parent, kind, test_quoted("%s", preimage)));
}

static void uproot(void)
{
    test_sql(api->database, "DELETE FROM node WHERE author = 'planter'");
}

TEST(a_damaged_node_does_not_stop_the_search_of_its_neighbours)
{
    plant("torn", "sha256('a parent that is lost')", "{'config':{}}");
    expect_status(ask(api, "POST /v1/nodes {'kind': 'torn', 'config': {'n': 1}}"), 201);
    assert_json(listed("config/n", "/v1/nodes?kind=torn&where=n=1"), "[1]");
    uproot();

    plant("torn", "NULL", "{'config':{}}");
    expect(ask(api, "GET /v1/nodes?kind=absent"), 200,
           "{'items': []}"); /* This puts it in a block. */
    uproot();
    assert_json(listed("config/n", "/v1/nodes?kind=torn&where=n=1"), "[1]");
}

/* As when an older server indexes what a newer one has stored. */
TEST(a_node_is_indexed_again_once_its_profile_is_known)
{
    plant("early", "NULL",
          "{'config':{'n':1},'expid':1,'kind':'early','parents':{},'rules':'late'}");
    assert_json(listed("config/n", "/v1/nodes?kind=early&where=n=1"), "[1]");
    expect_status(ask(api, "PUT /v1/profiles/late {'kinds': {'early': {'defaults': {'/x': 2}}}}"),
                  201);
    assert_json(listed("config/n", "/v1/nodes?kind=early&where=x=2"), "[1]");
    uproot();
}

TEST(bad_searches_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"where=lr", "a condition is a field"},
        {"where=a=1&where=%3D1", "condition 2"},
        {"where=lr%3D%3E1", "a condition is a field"},
        {"where=lr%3D", "no value"},
        {"where=lr%3D%22open", "read as JSON"},
        {"where=lr%3Ctrue", "only a number"},
        {"where=a%3D%5B%5B1%5D%5D", "field by field"},
        {"where=metrics.loss%3Dlow", "with a number"},
        {"since=yesterday", "since"},
        {"until=2027-02-30", "until"},
        {"since=2027-01-01T10:00:00X", "since"},
        {"state=lost", "state"},
        {"kind=model&state=done", "state"},
        {"kind=model&sort=metrics.loss", "for checkpoints"},
        {"order=random", "order"},
        {"sort=metrics.loss&cursor=5", "cursor"},
        {"sort=metrics.loss&cursor=1e999999_5", "cursor"},
        {"cursor=1_5", "cursor"},
        {"cursor=", "cursor"},
        {"ids=abcd", "whole IDs"},
        {"format=xml", "json, csv or dot"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect(ask(api, "GET /v1/nodes?%s", cases[i][0]), 400, "{'detail': '~%s'}", cases[i][1]);
    struct buffer tags = {.scope = test_scope()};
    for (int i = 0; i < 33; i++)
        buffer_add(&tags, "&tag=a");
    expect(ask(api, "GET /v1/nodes?kind=run%s", buffer_text(&tags)), 400, "{'detail': '~32 tags'}");
    expect_status(ask(api, "GET /v1/nodes?under=" UNKNOWN_ID), 404);
    expect(ask(api, "GET /v1/claims?format=dot"), 400, "{'detail': '~json or csv'}");
}

TEST(a_default_is_found_whether_it_was_cleared_never_sent_or_declared_later)
{
    static const char under[] = "'profile': 'searched'";
    expect_status(put_profile("searched", "'defaults': {'/opt/beta': 0.9}"), 201);
    experiment_with(under, "'n': 0, 'opt': {'beta': 0.9}");
    experiment_with(under, "'n': 1");
    experiment_with(under, "'n': 2, 'opt': {'beta': 0.5}");
    experiment("'n': 3");
    assert_json(where("opt.beta=0.9"), "[0, 1]");
    assert_json(where("opt.beta<1"), "[0, 1, 2]");
    assert_json(where("opt.beta!=0.9"), "[2]");
    assert_json(where("ema=false"), "[]");

    expect_status(put_profile("searched", "'defaults': {'/opt/beta': 0.9, '/ema': false}"), 200);
    expect(ask(server(1), "GET /v1/nodes?under=%s&where=ema=false&count=true", corpus_id()), 200,
           "{'total': 3}");
    assert_json(where("opt.beta=0.5"), "[2]");
    assert_json(listed("config/n", "/v1/nodes?profile=searched&under=%s", corpus_id()),
                "[0, 1, 2]");
}

TEST(models_are_found_by_their_corpus_and_each_stage_has_only_its_own_defaults)
{
    const char *content = fresh_corpus();
    expect_status(ask(api, "PUT /v1/profiles/worded {'kinds': {'corpus': {'defaults': "
                           "{'/tokenizer': 'word', '/lower': true}}}}"),
                  201);
    static const char *const corpora[] = {"", ", 'tokenizer': 'char', 'lower': false",
                                          ", 'preprocessor': ['dedupe', 'format']"};
    for (size_t i = 0; i < ARRAY_LEN(corpora); i++)
        expect_status(ask(api,
                          "POST /v1/experiments {'profile': 'worded', 'corpus': {'content_id': "
                          "'%s'%s}, 'model': {'n': %zu}}",
                          content, corpora[i], i),
                      201);
    assert_json(where(test_quoted("corpus.content_id=%s", content)), "[0, 1, 2]");
    assert_json(where("corpus.tokenizer=word"), "[0, 2]");
    assert_json(where("corpus.lower=true"), "[0, 2]");
    assert_json(where("corpus.preprocessor=dedupe"), "[2]");
    assert_json(where("corpus.preprocessor=[]"), "[0, 1]");
    assert_json(where("/tokenizer=char"), "[]");
    assert_json(where("tokenizer=char"), "[1]"); /* the end of corpus.tokenizer */
    assert_int_equal(json_array_size(found("kind=encoded&where=tokenizer=char")), 1);
}

TEST(runs_are_found_by_state_and_by_their_models)
{
    struct answer *fresh = experiment("'epochs': 2, 'n': 0");
    struct answer *running = claimed("a", "'epochs': 2, 'n': 1");
    struct answer *failed = claimed("a", "'epochs': 2, 'n': 2");
    struct answer *done = claimed("a", "'epochs': 3, 'n': 3");
    struct answer *stopped = experiment("'epochs': 2, 'n': 4");
    struct answer *invalid = claimed("a", "'epochs': 2, 'n': 5");
    saved(failed, "'epoch': 1");
    expect_status(end_claim(claim_in(failed), "failed"), 200);
    saved(done, "'epoch': 3");
    expect_status(end_claim(claim_in(done), "finished"), 200);
    const char *lost = saved(stopped, "'epoch': 2");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': true}", lost), 200);
    const char *spoilt = saved(invalid, "'epoch': 2");
    expect_status(end_claim(claim_in(invalid), "finished"), 200);
    expect_status(invalidate(id_in(invalid, "model")), 201);

    assert_set(found("state=new"), id_in(fresh, "run"));
    assert_set(found("state=running"), id_in(running, "run"));
    assert_set(found("state=failed"), id_in(failed, "run"));
    assert_set(found("state=done"), id_in(done, "run"));
    assert_set(found("state=stopped"), id_in(stopped, "run"));
    assert_set(found("state=invalid"), id_in(invalid, "run"), spoilt);
    assert_set(found("state=missing"), lost);
    assert_int_equal(json_array_size(found("state=available")), 2);
    assert_set(found("state=missing&where=epoch=2"), lost);

    assert_set(found("where=n=3"), id_in(done, "model"));
    assert_set(found("where=budget.epochs>2&kind=run"), id_in(done, "run"));
    expect(ask(api, "GET /v1/nodes?kind=run&where=n=2&under=%s", corpus_id()), 200,
           "{'items': [{'state': 'failed', 'model': '%s'}]}", id_in(failed, "model"));
    claimed("b", "'epochs': 2, 'n': 2");
    assert_json(found("state=failed"), "[]");
}

static json_t *epochs(const char *query)
{
    return listed("checkpoint/epoch", "/v1/nodes?under=%s&limit=1&%s", corpus_id(), query);
}

TEST(checkpoints_sort_by_a_metric_and_nan_is_never_best)
{
    static const char *const losses[] = {"NaN", "2", "-Infinity", "10", "2", "Infinity", "1e-7"};
    struct answer *models[] = {experiment("'epochs': 9, 'n': 0"),
                               experiment("'epochs': 9, 'n': 1")};
    const char *last = NULL;
    for (size_t i = 0; i < ARRAY_LEN(losses); i++)
        last = saved(models[i % 2], "'epoch': %zu, 'metrics': {'val/loss': %s}", i, losses[i]);
    saved(models[0], "'epoch': 8");

    assert_json(epochs("sort=metrics.val/loss"), "[2, 6, 1, 4, 3, 5, 0]");
    assert_json(epochs("sort=-metrics.val/loss"), "[5, 3, 1, 4, 6, 2, 0]");
    assert_json(epochs("sort=metrics.val/loss&where=n=1"), "[1, 3, 5]");
    assert_json(epochs("where=metrics.val/loss>2"), "[3, 5]");
    assert_json(epochs("where=metrics.val/loss<=2&where=epoch>1"), "[2, 4, 6]");
    assert_json(epochs("where=metrics.val/loss!=2"), "[0, 2, 3, 5, 6]");
    assert_json(epochs("where=metrics.val/loss=NaN"), "[0]");

    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'metrics': {'val/loss': 3}}", last), 200);
    assert_json(epochs("where=metrics.val/loss>2&order=newest"), "[6, 5, 3]");
}

TEST(nodes_are_found_by_lineage_tag_author_and_time)
{
    struct answer *base = experiment("'epochs': 1");
    const char *model = id_in(base, "model");
    const char *weights = saved(base, "'epoch': 1");
    clock_sleep(0.002);
    const char *tuned = id_in(fine_tune(weights, "'epochs': 1, 'lr': 1"), "model");
    const char *judged = text_at(
        ask(api, "POST /v1/nodes {'kind': 'judged', 'config': {}, 'parents': {'of': '%s'}}", tuned),
        "/id");
    assert_true(json_equal(listed("id", "/v1/nodes?under=%s", model),
                           listed("id", "/v1/nodes/%s/descendants", model)));
    assert_set(listed("id", "/v1/nodes?built_on=%s", model), tuned);
    assert_set(listed("id", "/v1/nodes?ids=%s,%s," UNKNOWN_ID, judged, weights), judged, weights);

    expect_status(ask(api, "PATCH /v1/nodes/%s {'add_tags': ['paper', 'old']}", model), 200);
    expect_status(ask(api, "PATCH /v1/nodes/%s {'add_tags': ['paper']}", tuned), 200);
    assert_set(found("tag=paper"), model, tuned);
    assert_set(found("tag=paper&tag=old"), model);
    assert_set(found("tag=old&kind=checkpoint"), weights);
    assert_json(found("tag=none"), "[]");

    assert_set(found("kind=model&author=admin&since=2001-01-01"), model, tuned);
    assert_json(found("author=nobody"), "[]");
    const char *moment = text_at(ask(api, "GET /v1/nodes/%s", tuned), "/created");
    assert_set(found(test_quoted("kind=model&since=%s", moment)), tuned);
    assert_set(found(test_quoted("kind=model&until=%s", moment)), model);
    assert_set(found(test_quoted("kind=model&since=%.23s+01:00", moment)), model, tuned);
    assert_json(found(test_quoted("kind=model&since=%.23s-01:00", moment)), "[]");
}

enum {
    MANY = 4400 /* more than a block holds */
};

static void sweep(const double *xs, size_t from, size_t to)
{
    struct buffer overrides = {.scope = test_scope()};
    for (size_t n = from; n < to; n++)
        buffer_format(&overrides, "%s{'model': {'n': %zu, 'x': %g}}", n > from ? "," : "", n,
                      xs[n]);
    expect_status(ask(api, "POST /v1/sweeps {'base': {%s}, 'overrides': [%s]}", corpus(),
                      buffer_text(&overrides)),
                  201);
}

static int by_number(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

TEST(ranges_agree_with_a_plain_scan_however_the_nodes_arrived)
{
    static double xs[MANY];
    static double sorted[MANY];
    uint64_t seed = 6;
    for (size_t n = 0; n < MANY; n++)
        sorted[n] = xs[n] = ((double)test_random(&seed, 4000) - 2000) / 8;
    qsort(sorted, MANY, sizeof *sorted, by_number);

    /* Each search indexes what has come, so postings are extended at odd places. */
    static const size_t arrivals[] = {0, 1, 4, 13, 300, MANY};
    const char *all = test_quoted("/v1/nodes?kind=model&count=true&under=%s", corpus_id());
    for (size_t i = 1; i < ARRAY_LEN(arrivals); i++) {
        sweep(xs, arrivals[i - 1], arrivals[i]);
        expect(ask(server(i), "GET %s&limit=1", all), 200, "{'total': %zu}", arrivals[i]);
    }

    for (size_t round = 0; round < 12; round++) {
        const size_t from = test_random(&seed, MANY - 40);
        const double low = sorted[from];
        const double high = sorted[from + 39];
        const char *query = test_quoted("%s&where=x>%g&where=x<=%g&limit=15", all, low, high);
        json_t *oldest = listed("config/x", "%s", query);
        json_t *newest = listed("config/x", "%s&order=newest", query);
        size_t count = 0;
        for (size_t n = 0; n < MANY; n++)
            count += xs[n] > low && xs[n] <= high;

        expect(ask(api, "GET %s", query), 200, "{'total': %zu}", count);
        assert_int_equal(json_array_size(oldest), count);
        assert_int_equal(json_array_size(newest), count);
        for (size_t i = 0; i < count; i++) {
            const double x = json_number_value(json_array_get(oldest, i));
            assert_true(x > low && x <= high);
            assert_true(
                json_equal(json_array_get(oldest, i), json_array_get(newest, count - 1 - i)));
        }
    }
}

TEST(a_cursor_holds_its_place_while_others_write)
{
    models_with(WORDS("1", "1", "1"));
    const char *path = test_quoted("/v1/nodes?under=%s&where=x=1&limit=2", corpus_id());
    const char *up = text_at(ask(api, "GET %s", path), "/next");
    const char *down = text_at(ask(api, "GET %s&order=newest", path), "/next");
    experiment("'n': 3, 'x': 1");
    expect(ask(server(1), "GET %s&cursor=%s", path, up), 200,
           "{'items': [{'config': {'n': 2}}, {'config': {'n': 3}}], 'next': null}");
    expect(ask(server(2), "GET %s&order=newest&cursor=%s", path, down), 200,
           "{'items': [{'config': {'n': 0}}], 'next': null}");
}

TEST(the_index_fills_by_itself)
{
    experiment("'n': 0");
    static const char sql[] = "SELECT through >= (SELECT max(seq) FROM node) AND NOT EXISTS "
                              "(SELECT FROM block WHERE indexed < last) FROM index_watermark";
    for (const double began = clock_now(); strcmp(test_sql(api->database, sql), "t") != 0;) {
        assert_true(clock_now() - began < 60);
        clock_sleep(0.1);
    }
}

TEST(any_list_can_be_had_as_csv_in_which_text_is_no_formula)
{
    experiment("'a': '=1+1', 'b': -2, 'c': {'d': 'say \\'x\\',\\n\\u001b'}, 'c.d': ' @SUM'");
    experiment("'e': [1, null]");
    const char *path = test_quoted("/v1/nodes?kind=model&format=csv&under=%s", corpus_id());
    struct answer *all = expect_status(ask(api, "GET %s", path), 200);
    assert_string_equal(answer_header(all, "content-type"), "text/csv; charset=utf-8");
    assert_null(answer_header(all, "x-next-cursor"));
    assert_contains(all->text,
                    "\"id\",\"config.a\",\"config.b\",\"config.c.d\",\"config.c.d (4)\",");
    assert_contains(all->text, ",\"'=1+1\",-2,\"say \"\"x\"\",\n\\u001b\",\"' @SUM\",");
    assert_contains(all->text, "\",,,,,1,\"model\",");
    assert_contains(all->text, ",\"[1,null]\"\r\n");

    const char *cursor = answer_header(ask(api, "GET %s&limit=1", path), "x-next-cursor");
    assert_contains(ask(api, "GET %s&cursor=%s", path, cursor)->text, "\"id\",\"config.e\",");
    assert_contains(ask(api, "GET /v1/profiles?format=csv&limit=1")->text, "\"name\",\"built_in\"");
    assert_contains(ask(api, "GET /v1/events?format=csv&limit=1")->text, "\"action\"");
}

TEST(csv_holds_what_each_kind_of_list_adds_to_its_rows)
{
    struct answer *made = experiment("'epochs': 3");
    expect_status(record(made, "'epoch': 1, 'uri': 's3://csv/1', 'metrics': {'huge': 1e300}"), 201);
    const char *const paths[] = {
        test_quoted("/v1/runs/%s/checkpoints?format=csv", id_in(made, "run")),
        test_quoted("/v1/nodes?kind=checkpoint&under=%s&format=csv", id_in(made, "model")),
    };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        const char *csv = expect_status(ask(api, "GET %s", paths[i]), 200)->text;
        assert_contains(csv, "budget.epochs\",");
        assert_contains(csv, ",\"s3://csv/1\",");
        assert_contains(csv, ",1e+300,");
    }
    expect(ask(api, "GET /v1/events?format=csv&cursor=9007199254740992"), 409,
           "{'detail': '~past the end of the history'}");
}

TEST(lineage_can_be_had_as_a_graph)
{
    struct answer *made = experiment("'epochs': 1");
    const char *model = id_in(made, "model");
    expect_status(ask(api, "PUT /v1/names/drawn@prod {'id': '%s'}", model), 201);
    const char *graph =
        expect_status(ask(api, "GET /v1/nodes/drawn@prod/ancestors?format=dot"), 200)->text;
    assert_contains(graph, "digraph lineage {");
    assert_contains(graph, test_quoted("'%s' [label='model\\n%.12s\\ndrawn@prod'", model, model));
    assert_contains(graph, test_quoted("'%s' -> '%s'", id_in(made, "encoded"), model));
    assert_contains(ask(api, "GET /v1/nodes/%s/descendants?format=dot", model)->text,
                    test_quoted("'%s' -> '%s'", model, id_in(made, "run")));
}

static const char *run_search(const char *const *words)
{
    struct test_process *process = test_cli(api, words);
    assert_exit(process, 0);
    return process->out;
}

TEST(the_command_line_searches)
{
    struct answer *slow = experiment("'epochs': 2, 'lr': 0.0001, 'opt': 'a&b'");
    const char *best = saved(slow, "'epoch': 1, 'metrics': {'acc': 0.75}");
    saved(experiment("'epochs': 2, 'lr': 0.1"), "'epoch': 1, 'metrics': {'acc': 0.5}");
    const char *under = test_quoted("--under=%s", corpus_id());

    assert_contains(run_search(WORDS("search", under, "lr<1e-3", "opt=a&b")),
                    test_quoted("%.12s", id_in(slow, "model")));
    assert_string_equal(run_search(WORDS("search", under, "lr>0", "--count")), "2\n");
    const char *table = run_search(WORDS("search", under, "--sort", "-metrics.acc", "--limit=1"));
    assert_contains(table, test_quoted("%.12s", best));
    assert_contains(table, "acc=0.75");
    assert_contains(run_search(WORDS("search", under, "lr>0", "--csv")), "\"config.lr\"");
    assert_contains(run_search(WORDS("search", under, "--dot")), test_quoted("-> '%s'", best));
    assert_contains(run_search(WORDS("lineage", id_in(slow, "model"), "--dot")),
                    test_quoted("-> '%s'", best));
    assert_contains(run_search(WORDS("checkpoints", id_in(slow, "model"), "--csv")),
                    "\"metrics.acc\"");
    assert_exit(test_cli(api, WORDS("search", "lr")), 2);
}
