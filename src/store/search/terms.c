#include "store/search/terms.h"

#include "store/search/encoding.h"

#include <stdio.h>

struct nest {
    const json_t *value;
    const char *prefix;
};

struct filing {
    struct term_sink sink;
    enum subject subject;
    struct buffer name;
    struct buffer term;
    struct buffer nests; /* a queue, so that shallow fields come first */
    size_t room;         /* how many more fields may be filed */
};

static void give(struct filing *filing, char as, const json_t *value)
{
    term_make(&filing->term, filing->subject, buffer_bytes(&filing->name), as, value);
    filing->sink.take(filing->sink.context, buffer_bytes(&filing->term));
}

static void give_value(struct filing *filing, const json_t *value)
{
    if (terms_is_number(value)) {
        give(filing, AS_NUMBER, value);
        term_roughen(&filing->term, buffer_bytes(&filing->name));
        filing->sink.take(filing->sink.context, buffer_bytes(&filing->term));
    }
    if (!json_is_number(value) && term_is_flat(value))
        give(filing, json_is_string(value) ? AS_TEXT : AS_JSON, value);
}

static void give_field(struct filing *filing, const char *prefix, const char *key,
                       const json_t *value)
{
    filing->name.size = 0;
    buffer_add(&filing->name, prefix);
    buffer_add(&filing->name, key);
    if (filing->name.size > TERM_MAX_NAME)
        return;
    give(filing, 0, NULL);
    give_value(filing, value);

    const size_t count = json_object_size(value) + json_array_size(value);
    if (count == 0 || count > filing->room)
        return;
    filing->room -= count;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!term_is_container(json_array_get(value, i)))
            give_value(filing, json_array_get(value, i));
    const struct nest nest = {value,
                              scope_format(filing->name.scope, "%s.", buffer_text(&filing->name))};
    buffer_append(&filing->nests, &nest, sizeof nest);
}

static void give_nest(struct filing *filing, struct nest nest)
{
    size_t given = 0;
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)nest.value, key, value)
        if (given++ < TERM_MAX_FIELDS)
            give_field(filing, nest.prefix, key, value);
    for (size_t i = 0; i < json_array_size(nest.value); i++) {
        char index[24];
        snprintf(index, sizeof index, "%zu", i);
        give_field(filing, nest.prefix, index, json_array_get(nest.value, i));
    }
}

void terms_of_config(struct term_sink sink, enum subject subject, const char *prefix,
                     const json_t *config)
{
    SCOPE(scope);
    const struct buffer empty = {.scope = &scope};
    const size_t count = json_object_size(config);
    struct filing filing = {sink,  subject, empty,
                            empty, empty,   count < TERM_MAX_FIELDS ? TERM_MAX_FIELDS - count : 0};
    struct nest nest = {config, prefix};
    give_nest(&filing, nest);
    for (size_t at = 0; at < filing.nests.size; at += sizeof nest) {
        memcpy(&nest, filing.nests.data + at, sizeof nest);
        give_nest(&filing, nest);
    }
}

void terms_of_fact(struct term_sink sink, const char *name, struct bytes value)
{
    SCOPE(scope);
    struct buffer term = {.scope = &scope};
    term_make_fact(&term, name, value);
    sink.take(sink.context, buffer_bytes(&term));
}
