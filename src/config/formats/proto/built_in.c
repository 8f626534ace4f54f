#include "config/formats/proto/built_in.h"

#include "base/asset.h"

#include <assert.h>
#include <pthread.h>

/* Open for as long as the process lives. */
static struct scope scope;
static const struct proto_set *set;

/* Concatenated descriptor sets form one valid set. */
static void open_set(void)
{
    struct buffer joined = {.scope = &scope};
    for (const struct asset *asset = NULL; (asset = asset_next("proto/", asset));)
        buffer_add_bytes(&joined, asset->content);
    struct error err;
    const bool is_open = proto_set_open(&scope, buffer_bytes(&joined), &set, &err);
    assert(is_open);
    (void)is_open;
}

const struct proto_message *proto_built_in(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_set);
    const struct proto_message *message = proto_message_named(set, name);
    assert(message);
    return message;
}
