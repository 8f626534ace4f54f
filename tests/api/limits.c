/* Input up to each stated limit, and past it. */
#include "api/fixture.h"

static const char *repeated(const char *text, size_t count)
{
    struct buffer out = {.scope = test_scope()};
    while (count--)
        buffer_add(&out, text);
    return buffer_text(&out);
}

/* Text that does not compress, as an index would need of a long one. */
static const char *noise(size_t size)
{
    uint64_t seed = size;
    char *text = scope_alloc(test_scope(), size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)((test_random(&seed, 2) ? 'a' : 'A') + test_random(&seed, 26));
    return text;
}

TEST(text_is_taken_up_to_its_limit)
{
    struct answer *run = claimed(noise(4096), "'epochs': 9, '%s': '%s'", noise(5000), noise(9000));
    saved(run, "'epoch': 1, 'uri': '/%s', 'digest': '%s'", noise(4095), noise(4096));
    expect_refusal(record(run, "'epoch': 1, 'uri': '/%s'", noise(4096)), "/uri");
    expect_refusal(
        ask(api, "POST /v1/nodes/%s/invalidate {'reason': '%s'}", id_in(run, "run"), noise(4097)),
        "/reason");
    expect_status(
        ask(api, "POST /v1/nodes/%s/fingerprints {'own': '%s'}", id_in(run, "run"), noise(1024)),
        200);
}

TEST(metrics_are_taken_up_to_their_limit)
{
    struct answer *run = claimed("a", "'epochs': 9");
    struct buffer metrics = {.scope = test_scope()};
    for (int i = 0; i < 999; i++)
        buffer_format(&metrics, "'m%d': %d, ", i, i);
    const char *full = saved(run, "'epoch': 2, 'metrics': {%s 'a': 1}", buffer_text(&metrics));
    expect_refusal(record(run, "'epoch': 3, 'metrics': {%s 'a': 1, 'b': 1}", buffer_text(&metrics)),
                   "/metrics");
    expect_refusal(ask(api, "PATCH /v1/checkpoints/%s {'metrics': {'b': 1}, 'claim': '%s'}", full,
                       claim_in(run)),
                   "/metrics");
}

TEST(nesting_is_taken_up_to_its_limit)
{
    struct answer *deep =
        experiment("'epochs': 1, 'a': %s%s", repeated("[", 126), repeated("]", 126));
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(deep, "model")), 200);
    expect_status(ask(api, "POST /v1/explain %s", deep->sent.data), 200);
    expect(ask(api, "POST /v1/ids {%s, 'model': {'a': %s%s}}", corpus(), repeated("[", 127),
               repeated("]", 127)),
           400, "{'detail': '~128'}");
    expect_status(ask(api, "POST /v1/ids %s", repeated("[", MIB)), 400);
    expect_status(post_as("/v1/ids", "application/yaml", repeated("[", MIB)), 400);
}

/* A good request, padded with white space. */
static struct bytes body_of_size(size_t size)
{
    const struct bytes request = bytes_of(test_quoted("{%s}", corpus()));
    char *body = memset(scope_alloc(test_scope(), size), ' ', size);
    memcpy(body + size - request.size, request.data, request.size);
    return (struct bytes){body, size};
}

TEST(a_body_is_taken_up_to_its_limit)
{
    const struct bytes over = body_of_size(16 * MIB + 1), most = {over.data + 1, over.size - 1};
    expect(answer_await(post_later("/v1/experiments", NULL, over)), 413, "{'detail': '~16 MiB'}");
    expect_status(answer_await(post_later("/v1/experiments", "Transfer-Encoding: chunked", over)),
                  413);
    assert_corpus_is_not_stored();
    expect_status(answer_await(post_later("/v1/ids", "Transfer-Encoding: chunked", most)), 200);
    expect_status(ask(api, "POST /v1/parse [%s{}]", repeated("{},", 3 * MIB)), 413);
}

TEST(a_large_config_is_stored_whole)
{
    struct answer *run = experiment("'epochs': 1, 'weights': [%s1]", repeated("0.5,", 100000));
    assert_int_equal(count_at(ask(api, "GET /v1/nodes/%s", id_in(run, "model")), "/config/weights"),
                     100001);
}

TEST(what_could_not_be_exported_and_imported_again_is_refused)
{
    const char *open = repeated("[", 124), *close = repeated("]", 124);
    expect(put_profile("deep", test_quoted("'defaults': {'/a': %s%s}", open, close)), 400,
           "{'detail': '~more than 64 levels'}");

    /* Each number takes 21 digits. Half of them are cleared, and so are kept beside the node. */
    const char *numbers = repeated("1e20,", 1000000);
    expect(ask(api, "POST /v1/experiments {%s, 'model': {'a': [%s 0], 'log_dir': [%s 0]}}",
               corpus(), numbers, numbers),
           413, "{'detail': '~limit of 40 MiB'}");
    assert_corpus_is_not_stored();
}

TEST(large_bodies_share_one_memory_budget)
{
    /* The budget has room for four of these. They are sent slowly, so that they overlap. */
    const struct question large = {.method = "POST",
                                   .path = "/v1/ids",
                                   .body = body_of_size(15 * MIB),
                                   .bytes_a_second = 12 * MIB};
    struct answer *answers[8];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = ask_exactly(api, large);
    answer_arrives(answers[0], 0.3);
    experiment("'epochs': 1");

    size_t refused = 0;
    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        const bool is_full = answer_await(answers[i])->status == 503;
        expect_status(answers[i], is_full ? 503 : 200);
        refused += is_full;
    }
    assert_in_range(refused, 1, ARRAY_LEN(answers) - 1);
    expect_status(answer_await(post_later("/v1/ids", NULL, large.body)), 200);
}
