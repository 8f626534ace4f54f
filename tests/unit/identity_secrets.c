/* Values that may be secrets: which are digested, and which keep their place in the ID. */
#include "unit/identity.h"

#include "config/members.h"
#include "identity/profile/revision.h"
#include "identity/secrets/leaks.h"
#include "support/process.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const char *random_text(uint64_t *seed, const char *alphabet, size_t size)
{
    char *text = SCOPE_ARRAY(test_scope(), char, size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[test_random(seed, strlen(alphabet))];
    return text;
}

/* The model of a config in JSON, with `value` in place of each @, and an @ in place of each ^. */
static const struct node *model_with(const char *config, const char *value)
{
    struct buffer text = {.scope = test_scope()};
    for (const char *c = config; *c; c++)
        if (*c == '@')
            buffer_add(&text, value);
        else
            buffer_add_char(&text, (char)(*c == '^' ? '@' : *c));
    return model_of(catalog_with(NULL), "default", test_json("%s", buffer_text(&text)));
}

static bool shows(const struct node *node, const char *value)
{
    return strstr(test_text(node->config), value) ||
           (node->taken && strstr(test_text(node->taken), value));
}

static void check_row(const char *config, bool is_secret, const char *value, const char *other)
{
    const struct node *node = model_with(config, value);
    if (shows(node, value) != (!is_secret && strchr(config, '@')))
        fail_msg("%s with %s became %s", config, value, test_text(node->config));
    if (strchr(config, '@') && id_equal(&node->id, &model_with(config, other)->id))
        fail_msg("the value does not count in %s", config);
    if (!is_secret)
        assert_null(strstr(test_text(node->config), "sha256:"));

    /* An import must take it as it is. */
    struct error err;
    struct node imported = *node;
    assert_ok(leaks_check_node(catalog_with(NULL), node, &err), err);
    leaks_clean_node(test_scope(), catalog_with(NULL), &imported, NULL);
    assert_false(imported.is_redacted);
}

static void the_vectors_hold(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t index;
    const json_t *row, *rows = test_json_lines(test_source("tests/vectors/secrets.jsonl"));
    json_array_foreach (rows, index, row)
        for (int round = 0; round < 50; round++)
            check_row(test_text(member_get(row, "model")), member_bool(row, "secret", false),
                      random_text(&seed, ALPHANUMERIC, 40), random_text(&seed, ALPHANUMERIC, 40));
}

static void suspects_count_and_are_not_stored(void **state)
{
    (void)state;
    static const char *const configs[] = {
        "{'anthropicKey': '@'}",
        "{'COMET-TOKEN': 'v1.@'}",
        "{'token_2': '@'}",
        "{'api_keys': {'openai': '@'}}",
        "{'tokens': ['a', '@']}",
        "{'headers': {'X-Custom': 'Bearer @'}}",
        "{'key': {'<tag !vault>': '@'}}",
        "{'code': {'$API_KEY': '@'}}",
        "{'code': {'$SLACK_TOKEN': '@', '--token': '@'}}",
        "{'db': 'Server=a;Uid=b;Pwd=@;'}",
        "{'bus': 'Endpoint=sb://a/;SharedKeyName=b;SharedKey=@='}",
        "{'dsn': 'me:@^tcp(db)/runs'}",
        "{'db': 'jdbc:a://host:1;key=@/b;user=me^corp'}",
        "{'cache': 'redis://@^host'}",
        "{'data': 'https://host/a?v=1&key=@'}",
        "{'notify': 'https://hooks.slack.com/services/T0/B0/@'}",
        "{'notify': ['https://discord.com/api/webhooks/1/@']}",
        "{'notify': 'https://api.telegram.org/bot1:@/sendMessage'}",
        "{'env': [{'Key': 'OPENAI_KEY', 'Value': '@'}]}",
        "{'env': [['HF_TOKEN', '@']]}",
        "{'env': ['SLACK_TOKEN=@']}",
        "{'overrides': ['+comet.key=@']}",
        "{'command': ['train', '--token', '@', '--lr', '1']}",
        "{'command': 'python a.py --api-key @ --lr 1'}",
        "{'command': ['sh', '-c', 'curl -H \\'Authorization: Bearer @\\' host']}",
        "{'extra': '{\\'api_key\\': \\'@\\'}'}",
        "{'anything': 'use sk-proj-@ here'}",
        "{'anything': '-----BEGIN RSA PRIVATE KEY-----\\n@\\n-----END RSA PRIVATE KEY-----'}",
    };
    uint64_t seed = 2;
    for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
        for (int round = 0; round < 20; round++) {
            const char *value = round % 2 ? random_text(&seed, "0123456789abcdef", 32)
                                          : random_text(&seed, ALPHANUMERIC, 24);
            check_row(test_quoted("%s", configs[i]), true, value, "other");
        }
    }
}

static void under_some_names_even_a_weak_secret_is_digested(void **state)
{
    (void)state;
    for (const char *const *config =
             WORDS("{'args': ['--password', '@']}", "{'code': {'$PASSWORD': '@'}}",
                   "{'env': [{'name': 'PASSWORD', 'value': '@'}]}", "{'passphrase': '@'}",
                   "{'db_pass': '@'}");
         *config; config++)
        check_row(test_quoted("%s", *config), true, "hunter2", "hunter3");
}

static void parameters_keep_their_ids(void **state)
{
    (void)state;
    static const char *const configs[] = {
        "{'metric_key': 'validation_accuracy_top5', 'text_key': 'ProblemStatement'}",
        "{'s3_key': 'datasets/c4/2024-01-01/shard-00001.tar', 'keys': ['input_ids', 'label2id']}",
        "{'token': '<|reserved_special_token_250|>', 'mask_token': '[MASK]', 'token_type': 'bpe'}",
        "{'pad_token': '@', 'tokenizer': '@', 'monkey': '@', 'commit': '@'}",
        "{'key_file': '/tmp/@/id', 'pwd': '/home/me', 'forward_pass': 'full'}",
        "{'model_key': 'meta-llama/Llama-3.1-70B-Instruct', 'key': 'sk-learn-random-forest-v2'}",
        "{'args': ['--use-auth-token', 'small.txt', '--max-tokens', '512', '--password', '--lr']}",
        "{'args': ['--api-key', '$KEY', '--password', '***', '--seed', '@', '--token', '{steps}']}",
        "{'prompt': 'The password is wrong. Password: required, key = value'}",
        "{'env': [{'name': 'SEED', 'value': '@'}], 'url': 'https://host/data/@'}",
        "{'git': 'ssh://git^host/@', 'hook': 'EMAHook'}",
    };
    uint64_t seed = 3;
    for (size_t i = 0; i < ARRAY_LEN(configs); i++)
        check_row(test_quoted("%s", configs[i]), false, random_text(&seed, ALPHANUMERIC, 40), "b");
}

static void a_profile_may_always_gain_a_secrets_rule(void **state)
{
    (void)state;
    static const char *const revisions[][2] = {
        {"{'model': {'clear': ['/a']}}", "{'model': {'clear': ['/a'], 'secrets': ['pin']}}"},
        {"{'model': {'clear': ['/a']}}", "{'model': {'clear': ['/a']}, '*': {'secrets': ['pin']}}"},
        {"{}", "{'model': {'secrets': ['pin']}, 'corpus': {'secrets': ['pin']}}"},
        {"{'*': {'secrets': [{'fields': ['a']}]}}",
         "{'*': {'secrets': [{'fields': ['a', 'pin']}]}}"},
        {"{'*': {'secrets': ['a'], 'keeps_ids': true}}", "{'*': {'secrets': ['pin', 'a']}}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(revisions); i++) {
        json_t *old = quoted("{'kinds': %s}", revisions[i][0]);
        json_t *new =
            revision_keep_ids(test_scope(), old, quoted("{'kinds': %s}", revisions[i][1]));
        const struct catalog *before = catalog_with(quoted("{'team': %s}", test_text(old)));
        const struct catalog *after = catalog_with(quoted("{'team': %s}", test_text(new)));
        struct error err;
        assert_ok(revision_check(catalog_find(before, "team"), catalog_find(after, "team"), &err),
                  err);
        assert_false(
            revision_check(catalog_find(after, "team"), catalog_find(before, "team"), &err));
        assert_true(id_equal(&model_of(before, "team", quoted("{'lr': 1}"))->id,
                             &model_of(after, "team", quoted("{'lr': 1, 'pin': 'x'}"))->id));
    }
}

int run_secret_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vectors_hold),
        cmocka_unit_test(suspects_count_and_are_not_stored),
        cmocka_unit_test(under_some_names_even_a_weak_secret_is_digested),
        cmocka_unit_test(parameters_keep_their_ids),
        cmocka_unit_test(a_profile_may_always_gain_a_secrets_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
