/* Use OpenSSL's older SHA-1 interface. The newer one loads providers first, which takes as long as
 * computing 100 chains of IDs. */
#define OPENSSL_API_COMPAT 10101

#include "compat/clgen.h"

#include "base/digest.h"
#include "compat/order.h"
#include "compat/python.h"
#include "compat/schemes.h"
#include "config/formats/proto/built_in.h"
#include "config/formats/proto/wrapper.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/schema/request.h"
#include "identity/warnings.h"

#include <openssl/sha.h>

#define CORPUS proto_built_in("clgen.Corpus")
#define MODEL proto_built_in("clgen.Model")
#define SAMPLER proto_built_in("clgen.Sampler")

static struct clgen_id sha1(struct bytes bytes)
{
    SHA_CTX context;
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1_Init(&context);
    SHA1_Update(&context, bytes.data, bytes.size);
    SHA1_Final(digest, &context);
    struct clgen_id id = {0};
    hex_encode((struct bytes){(const char *)digest, sizeof digest}, id.text);
    return id;
}

struct clgen_id clgen_list_hash(struct bytes *items, size_t count)
{
    SCOPE(scratch);
    struct buffer joined = {.scope = &scratch};
    order_sort(items, count);
    for (size_t i = 0; i < count; i++)
        buffer_add_bytes(&joined, items[i]);
    return sha1(buffer_bytes(&joined));
}

void clgen_warn(const json_t *content_id, json_t *reply)
{
    if (bytes_are(tree_bytes(content_id), NO_FILES_CONTENT_ID))
        json_object_set_new(reply, "warning", json_string(NO_FILES_WARNING));
}

static struct bytes serialize(struct scope *scope, const struct proto_message *type,
                              const json_t *tree)
{
    struct buffer wire = {.scope = scope};
    proto_write_binary(&wire, type, tree);
    return buffer_bytes(&wire);
}

/* CLgen hashes a message as Python prints its bytes. */
static struct clgen_id chain(struct bytes parent, const struct proto_message *type,
                             const json_t *tree)
{
    SCOPE(scratch);
    struct buffer printed = {.scope = &scratch};
    python_repr_bytes(&printed, serialize(&scratch, type, tree));
    return clgen_list_hash((struct bytes[]){parent, buffer_bytes(&printed)}, 2);
}

static struct clgen_id preprocessed_id(struct bytes content_id, const json_t *corpus)
{
    if (json_string_length(json_object_get(corpus, "pre_encoded_corpus_url")))
        return (struct clgen_id){"null"};
    SCOPE(scratch);
    const json_t *steps = json_object_get(corpus, "preprocessor");
    const size_t count = json_array_size(steps);
    struct bytes *items = SCOPE_ARRAY(&scratch, struct bytes, count + 1);
    for (size_t i = 0; i < count; i++)
        items[i] = tree_bytes(json_array_get(steps, i));
    items[count] = content_id;
    return clgen_list_hash(items, count + 1);
}

static void add_id(json_t *reply, const char *name, struct clgen_id id)
{
    json_object_set_new_nocheck(reply, name, json_string_nocheck(id.text));
}

/* The corpus's own content ID if it has one, and otherwise `given`, which may be NULL. */
static json_t *content_id_of(struct scope *scope, const json_t *corpus, const json_t *given)
{
    const json_t *url = json_object_get(corpus, "pre_encoded_corpus_url");
    const json_t *own = json_object_get(corpus, "content_id");
    return scope_json(scope, url ? json_string(sha1(tree_bytes(url)).text)
                                 : json_copy((json_t *)(own ? own : given)));
}

/* Adds the chain of IDs, from the content to the model. Modifies `corpus` and `model`; either may
 * be NULL. */
static void add_chain(json_t *content_id, json_t *corpus, json_t *model, json_t *reply)
{
    json_object_set_nocheck(reply, "content_id", content_id);
    add_id(reply, "preprocessed_id", preprocessed_id(tree_bytes(content_id), corpus));

    const struct proto_message *type = CORPUS;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].oneof && strcmp(type->fields[i].oneof, "contentfiles") == 0)
            json_object_del(corpus, type->fields[i].name);
    const struct clgen_id encoded = chain(tree_bytes(content_id), type, corpus);
    add_id(reply, "encoded_id", encoded);
    if (!model)
        return;

    /* Clearing the epochs leaves `training` present in CLgen, even if it was not. */
    if (!json_object_get(model, "training"))
        json_object_set_new(model, "training", json_object());
    json_object_del(json_object_get(model, "training"), "num_epochs");
    json_object_del(model, "corpus");
    add_id(reply, "model_id", chain(bytes_of(encoded.text), MODEL, model));
}

static void add_sampler(struct scope *scope, const json_t *sampler, json_t *reply)
{
    add_id(reply, "sampler_id", sha1(serialize(scope, SAMPLER, sampler)));
}

static bool add_ids(struct scope *scope, const struct proto_message *type, json_t *tree,
                    const json_t *given, json_t *reply, struct error *err)
{
    json_t *corpus = NULL;
    json_t *model = NULL;
    json_t *sampler = NULL;
    if (proto_find(type, tree, MODEL, &model) + proto_find(type, tree, CORPUS, &corpus)) {
        json_t *content_id = content_id_of(scope, corpus, given);
        if (!content_id)
            return error_at(err, PLACE_KEY(NULL, "content_id"),
                            "is missing; 'expid hash --scheme clgen PATH' gives it for a directory "
                            "or an archive");
        if (given && !json_equal(given, content_id))
            return error_at(err, PLACE_KEY(NULL, "content_id"),
                            "differs from the one that the corpus itself gives; leave it out");
        add_chain(content_id, corpus, model, reply);
        clgen_warn(content_id, reply);
    }
    if (proto_find(type, tree, SAMPLER, &sampler))
        add_sampler(scope, sampler, reply);
    return json_object_size(reply) ||
           error_set(err, ERROR_INPUT, "this %s has no model and no sampler", type->name);
}

bool clgen_answer(struct scope *scope, const json_t *request, json_t *reply, struct error *err)
{
    static const struct member members[] = {
        {"corpus", MEMBER_OBJECT | MEMBER_STRING},
        {"model", MEMBER_OBJECT | MEMBER_STRING},
        {"sampler", MEMBER_OBJECT | MEMBER_STRING},
        {"content_id", MEMBER_STRING},
        {0},
    };
    if (!members_check(request, members, NULL, err))
        return false;

    const struct proto_message *const types[] = {CORPUS, MODEL, SAMPLER};
    size_t chosen = 0;
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (member_get(request, members[i].name)) {
            chosen = i;
            count++;
        }
    if (count != 1)
        return error_set(err, ERROR_INPUT, "give exactly one of corpus, model and sampler");

    const char *name = members[chosen].name;
    json_t *tree;
    return proto_read(scope, types[chosen], member_get(request, name), PLACE_KEY(NULL, name), &tree,
                      err) &&
           add_ids(scope, types[chosen], tree, member_get(request, "content_id"), reply, err);
}

bool clgen_describe(struct scope *scope, const json_t *config, const json_t *content_id,
                    json_t *reply, struct error *err)
{
    const struct proto_message *const types[] = {
        MODEL, proto_built_in("clgen.Instance"), proto_built_in("clgen.Generator"), CORPUS, SAMPLER,
        NULL};
    const struct proto_message *type;
    json_t *tree;
    return proto_read_one_of(scope, types, config, NULL, &type, &tree, err) &&
           add_ids(scope, type, tree, content_id, reply, err);
}

/* Leaves `tree` NULL if there is no config. False if there is one, but not CLgen's. */
static bool read_part(struct scope *scope, const struct proto_message *type, const json_t *config,
                      json_t **tree)
{
    struct error unused;
    *tree = NULL;
    return !config || proto_read_json(scope, type, config, NULL, tree, &unused);
}

void clgen_describe_request(struct scope *scope, json_t *request, json_t *reply)
{
    json_t *sampler;
    if (bytes_are(tree_bytes(member_get(request, "kind")), "sampler") &&
        read_part(scope, SAMPLER, member_get(request, "config"), &sampler))
        add_sampler(scope, sampler, reply);

    json_t *model = member_get(request, "model");
    json_t *corpus = scope_json(scope, json_object());
    json_object_update(corpus, member_get(request, "corpus"));
    json_object_update(corpus, member_get(model, "corpus"));
    json_t *content_id = content_id_of(scope, corpus, NULL);
    json_object_del(corpus, "content_id");

    /* What a launcher has added is no part of CLgen's message. */
    for (const char *const *name = schema_launcher_fields; *name; name++)
        json_object_del(model, *name);
    if (json_is_string(content_id) && read_part(scope, CORPUS, corpus, &corpus) &&
        read_part(scope, MODEL, model, &model))
        add_chain(content_id, corpus, model, reply);
}
