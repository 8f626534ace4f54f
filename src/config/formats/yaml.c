/* libyaml only turns the text into events. This file resolves types, aliases and merge keys, and
 * enforces the limits.
 *
 * An alias is expanded into a copy, so a short document could stand for a huge tree. Every value,
 * and every copy, is therefore charged to a memory budget before it is made. The copies are made
 * only once the whole document has been accepted, so that refusing one takes little time. */
#include "config/formats/yaml.h"

#include "config/canonical.h"
#include "config/formats/position.h"
#include "config/formats/yaml_scalar.h"
#include "config/place.h"
#include "config/tree.h"

#include <fnmatch.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"
#define TAG_KEY "<tag !"

/* The budget for a tree: this much, plus MEMORY_PER_BYTE for each byte of text. */
#define MEMORY_ALLOWANCE (8 * MIB)
enum {
    MEMORY_PER_BYTE = 80,
    MOST_TAG_DIRECTIVES = 1000,
};

struct node {
    json_t *value;
    enum scalar_type type; /* of a scalar */
    size_t cost;           /* set only if it has an anchor */
    int height;            /* 0 for a scalar */
};

struct reader {
    struct scope *scope;
    struct bytes text;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors;        /* each name, and the index of its node */
    struct buffer anchored; /* of struct node */
    size_t cost;
    size_t most_cost;
    bool is_pyyaml;
    struct error *err;
};

/* Where a node goes. */
struct slot {
    const struct place *place;
    int depth; /* how many containers are around it */
};

static bool read_node(struct reader *reader, struct slot slot, struct node *node);

static bool blame(struct reader *reader, yaml_mark_t mark, const struct place *place)
{
    place_blame(reader->err, place);
    return error_wrap(reader->err, "line %zu, column %zu", mark.line + 1, mark.column + 1);
}

static bool refuse(struct reader *reader, yaml_mark_t mark, const struct place *place,
                   const char *cause)
{
    return error_failed(error_set(reader->err, ERROR_INPUT, "%s", cause) ||
                        blame(reader, mark, place));
}

static bool refuse_offset(struct reader *reader, size_t offset, const char *cause)
{
    error_set(reader->err, ERROR_INPUT, "%s", cause);
    return error_failed(position_blame(reader->err, reader->text, offset));
}

/* Reports libyaml's error, replacing its unclear messages with our own. */
static bool refuse_syntax(struct reader *reader, const struct place *place)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_READER_ERROR)
        return refuse_offset(reader, parser->problem_offset,
                             "invalid UTF-8 or a control character; save the file as UTF-8");

    /* Text pasted from a web page may have no-break spaces. They are invisible, and the parser
     * fails only further on, so we point to the first one after a colon. */
    const char *pasted = memmem(reader->text.data, reader->text.size, ":\u00A0", 3);
    if (pasted)
        return refuse_offset(reader, (size_t)(pasted + 1 - reader->text.data),
                             "the YAML is invalid, probably because of this no-break space");

    const char *cause = parser->problem ? parser->problem : "invalid YAML";
    if (strstr(cause, "cannot start any token"))
        cause = "a tab, or a character that cannot start a value; indent with spaces, and quote "
                "text that starts with % @ or `";
    else if (strstr(cause, "invalid Unicode character escape"))
        cause = "invalid Unicode escape; write a surrogate pair as one \\U escape";
    error_set(reader->err, ERROR_INPUT, "%s", cause);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        error_set(reader->err, ERROR_INPUT, "%s, %s from line %zu", cause, parser->context,
                  parser->context_mark.line + 1);
    return error_failed(blame(reader, parser->problem_mark, place));
}

static bool advance(struct reader *reader, const struct place *place)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || refuse_syntax(reader, place);
}

/* Charges `cost` bytes to the budget, for a value nested `depth` deep. Fails past either limit. */
static bool charge(struct reader *reader, size_t cost, int depth)
{
    reader->cost += cost;
    if (depth > TREE_MAX_DEPTH)
        error_set(reader->err, ERROR_INPUT, "nested more than %d levels deep", TREE_MAX_DEPTH);
    else if (reader->cost > reader->most_cost)
        error_set(reader->err, ERROR_TOO_LARGE,
                  "too many values: with aliases expanded they would take more than %zu MiB of "
                  "memory",
                  reader->most_cost / MIB);
    else
        return true;
    return error_failed(blame(reader, reader->event.start_mark, NULL));
}

static void update_height(struct node *container, const struct node *part)
{
    if (part->height >= container->height)
        container->height = part->height + 1;
}

static bool read_alias(struct reader *reader, struct slot slot, struct node *node)
{
    const json_t *index = json_object_get(reader->anchors, (char *)reader->event.data.alias.anchor);
    if (!index)
        return refuse(reader, reader->event.start_mark, slot.place,
                      "an alias with no anchor before it, or inside its own anchor; if it is text "
                      "that starts with *, put it in quotes");

    const struct node *original = (struct node *)reader->anchored.data + json_integer_value(index);
    if (!charge(reader, original->cost, slot.depth + original->height))
        return false;
    *node = *original;
    node->value = json_incref(original->value);
    return true;
}

static struct bytes scalar_text(const yaml_event_t *event)
{
    return (struct bytes){(const char *)event->data.scalar.value, event->data.scalar.length};
}

static bool read_scalar(struct reader *reader, struct slot slot, struct node *node)
{
    const struct bytes text = scalar_text(&reader->event);
    return charge(reader, TREE_COST_VALUE + TREE_COST_STRING + text.size, 0) &&
           (yaml_scalar_value(node->type, text, &node->value, reader->err) ||
            blame(reader, reader->event.start_mark, slot.place));
}

/* Reads elements up to the event `end`. The array is the caller's even on failure. */
static bool read_list(struct reader *reader, struct slot slot, yaml_event_type_t end,
                      bool (*read)(struct reader *, struct slot, struct node *), struct node *list)
{
    if (!charge(reader, TREE_COST_VALUE + TREE_COST_ARRAY, slot.depth + 1))
        return false;
    *list = (struct node){.value = json_array(), .height = 1};
    for (size_t index = 0; advance(reader, slot.place); index++) {
        if (reader->event.type == end)
            return true;
        struct node element = {0};
        const bool ok =
            read(reader, (struct slot){PLACE_INDEX(slot.place, index), slot.depth + 1}, &element);
        json_array_append_new(list->value, element.value);
        if (!ok)
            break;
        update_height(list, &element);
    }
    return false;
}

/* An element of !!omap or !!pairs, `key: value`, is the list [key, value]. */
static bool read_pair(struct reader *reader, struct slot slot, struct node *pair)
{
    const yaml_mark_t mark = reader->event.start_mark;
    if (reader->event.type == YAML_MAPPING_START_EVENT &&
        !read_list(reader, slot, YAML_MAPPING_END_EVENT, read_node, pair))
        return false;
    return json_array_size(pair->value) == 2 ||
           refuse(reader, mark, slot.place, "expected one key with its value");
}

/* A mapping while it is being read. */
struct mapping {
    struct slot slot;
    struct node *node;
    json_t *merged;  /* what `<<` has brought in */
    json_t *numbers; /* the keys that are numbers, since 1, 1.0 and true are one key to Python */
};

static bool is_tagged(const json_t *value)
{
    const char *key = json_object_iter_key(json_object_iter((json_t *)value));
    return key && strncmp(key, TAG_KEY, strlen(TAG_KEY)) == 0;
}

/* Applies a `<<` key. A later `<<` overrides an earlier one, but within one's list the first
 * mapping wins. */
static bool merge(struct reader *reader, struct mapping *mapping, struct scope *scope)
{
    const struct place *place = PLACE_KEY(mapping->slot.place, "<<");
    const yaml_mark_t mark = reader->event.start_mark;
    struct node source = {0};
    const bool ok = advance(reader, place) &&
                    read_node(reader, (struct slot){place, mapping->slot.depth + 1}, &source);
    scope_json(scope, source.value);
    if (!ok)
        return false;

    const bool is_list = json_is_array(source.value);
    for (size_t i = is_list ? json_array_size(source.value) : 1; i-- > 0;) {
        json_t *other = is_list ? json_array_get(source.value, i) : source.value;
        if (!json_is_object(other) || is_tagged(other))
            return refuse(reader, mark, place, "only mappings without a tag can be merged");
        json_object_update(mapping->merged, other);
    }
    source.height -= 1 + is_list;
    update_height(mapping->node, &source);
    return true;
}

static bool repeats_number(struct mapping *mapping, const json_t *key, struct scope *scope)
{
    if (!json_is_number(key) && !json_is_boolean(key))
        return false;
    const char *number = json_is_number(key) ? canonical_bytes(scope, key).data
                         : json_is_true(key) ? "1"
                                             : "0";
    const bool repeats = json_object_get(mapping->numbers, number);
    json_object_set(mapping->numbers, number, json_null());
    return repeats;
}

static bool read_member(struct reader *reader, struct mapping *mapping)
{
    SCOPE(scope);
    const struct slot slot = mapping->slot;
    const yaml_mark_t mark = reader->event.start_mark;
    struct node key = {0};
    const bool has_key = read_node(reader, (struct slot){slot.place, slot.depth + 1}, &key);
    scope_json(&scope, key.value);
    if (!has_key)
        return false;
    if (key.height > 0)
        return refuse(reader, mark, slot.place,
                      "a key must be plain text or a number; if this is a {{template}}, fill it in "
                      "first");
    if (key.type == SCALAR_MERGE)
        return merge(reader, mapping, &scope);

    struct bytes name = yaml_scalar_key(&scope, key.type, key.value);
    if (reader->is_pyyaml && key.type != SCALAR_STR)
        name = bytes_of(scope_format(&scope, "<key %s>", name.data));
    const struct place *place = PLACE_KEY(slot.place, name.data);
    if (strlen(name.data) != name.size)
        return refuse(reader, mark, slot.place, "a key may not hold a NUL character");
    if (json_object_get(mapping->node->value, name.data) ||
        repeats_number(mapping, key.value, &scope))
        return refuse(reader, mark, place, "duplicate key");
    if (bytes_skip(&name, TAG_KEY))
        return refuse(reader, mark, place, "keys of this form are kept for tagged values");

    struct node member = {0};
    const bool ok =
        advance(reader, place) && read_node(reader, (struct slot){place, slot.depth + 1}, &member);
    json_object_set_new_nocheck(mapping->node->value, place->key, member.value);
    update_height(mapping->node, &member);
    return ok;
}

/* A mapping's own values win, but the merged keys come first, as they do in PyYAML. Under a
 * profile's `ordered` rule, the order of the keys is part of the ID. */
static bool finish_mapping(struct mapping *mapping)
{
    json_t *own = mapping->node->value;
    return json_object_size(mapping->merged) == 0 ||
           (json_object_update(mapping->merged, own) == 0 && json_object_clear(own) == 0 &&
            json_object_update(own, mapping->merged) == 0);
}

static bool read_mapping(struct reader *reader, struct slot slot, struct node *node)
{
    if (!charge(reader, TREE_COST_VALUE + TREE_COST_OBJECT, slot.depth + 1))
        return false;
    SCOPE(scope);
    *node = (struct node){.value = json_object(), .height = 1};
    struct mapping mapping = {slot, node, .merged = scope_json(&scope, json_object()),
                              .numbers = scope_json(&scope, json_object())};

    while (advance(reader, slot.place)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return finish_mapping(&mapping);
        if (!read_member(reader, &mapping))
            break;
    }
    return false;
}

static const struct known_tag {
    const char *name; /* after "!!" */
    yaml_event_type_t event;
    enum scalar_type type;
    bool has_pairs;
} known_tags[] = {
    {"str", .event = YAML_SCALAR_EVENT, .type = SCALAR_STR},
    {"null", .event = YAML_SCALAR_EVENT, .type = SCALAR_NULL},
    {"bool", .event = YAML_SCALAR_EVENT, .type = SCALAR_BOOL},
    {"int", .event = YAML_SCALAR_EVENT, .type = SCALAR_INT},
    {"float", .event = YAML_SCALAR_EVENT, .type = SCALAR_FLOAT},
    {"merge", .event = YAML_SCALAR_EVENT, .type = SCALAR_MERGE},
    {"map", .event = YAML_MAPPING_START_EVENT},
    {"seq", .event = YAML_SEQUENCE_START_EVENT},
    {"python/tuple", .event = YAML_SEQUENCE_START_EVENT},
    {"omap", .event = YAML_SEQUENCE_START_EVENT, .has_pairs = true},
    {"pairs", .event = YAML_SEQUENCE_START_EVENT, .has_pairs = true},
};

static const struct known_tag *find_tag(struct bytes tag)
{
    if (bytes_skip(&tag, STANDARD_TAG))
        for (size_t i = 0; i < ARRAY_LEN(known_tags); i++)
            if (bytes_are(tag, known_tags[i].name))
                return &known_tags[i];
    return NULL;
}

static bool read_content(struct reader *reader, struct slot slot, const struct known_tag *tag,
                         struct node *node)
{
    if (reader->event.type != tag->event)
        return refuse(reader, reader->event.start_mark, slot.place,
                      "the value is not of the kind that its tag names");
    node->type = tag->type;
    if (tag->event == YAML_SCALAR_EVENT)
        return read_scalar(reader, slot, node);
    if (tag->event == YAML_MAPPING_START_EVENT)
        return read_mapping(reader, slot, node);
    return read_list(reader, slot, YAML_SEQUENCE_END_EVENT, tag->has_pairs ? read_pair : read_node,
                     node);
}

/* The tag as it would be written, whatever %TAG says: !name, !!name or !<uri>. */
static const char *tag_key(struct scope *scope, struct bytes tag)
{
    if (bytes_skip(&tag, STANDARD_TAG))
        return scope_format(scope, TAG_KEY "!%s>", tag.data);
    if (tag.data[0] == '!' && tag.data[1] != '!' && tag.data[1] != '<')
        return scope_format(scope, TAG_KEY "%s>", tag.data + 1);
    return scope_format(scope, TAG_KEY "<%s>>", tag.data);
}

/* Reads a value with a custom tag. A scalar stays text, since only the application knows what it
 * means. */
static bool read_tagged(struct reader *reader, struct slot slot, const char *tag, struct node *node)
{
    SCOPE(scope);
    const yaml_mark_t mark = reader->event.start_mark;
    const char *key = tag_key(&scope, bytes_of(tag));
    const size_t cost = 2 * TREE_COST_VALUE + TREE_COST_OBJECT + TREE_COST_MEMBER + strlen(key);
    if (!charge(reader, cost, slot.depth + 1))
        return false;

    struct node content = {0};
    const bool ok = read_content(reader, (struct slot){PLACE_KEY(slot.place, key), slot.depth + 1},
                                 &(struct known_tag){.event = reader->event.type}, &content);
    *node = (struct node){.value = json_object(), .height = content.height + 1};
    const bool is_set = json_object_set_new(node->value, key, content.value) == 0;
    return ok && (is_set || refuse(reader, mark, slot.place, "invalid Unicode in a tag"));
}

static bool is_timestamp(const char *text)
{
    return fnmatch("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]", text, 0) == 0 ||
           fnmatch("[0-9][0-9][0-9][0-9]-[0-9]*-[0-9]*:*:*", text, 0) == 0;
}

static bool read_value(struct reader *reader, struct slot slot, const char *tag, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    if (tag && strcmp(tag, "!") != 0) {
        const struct known_tag *known = find_tag(bytes_of(tag));
        return known ? read_content(reader, slot, known, node)
                     : read_tagged(reader, slot, tag, node);
    }
    struct known_tag implied = {.event = event->type};
    if (event->type == YAML_SCALAR_EVENT &&
        (tag || event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)) {
        const char *text = scalar_text(event).data;
        implied.type = yaml_scalar_type(scalar_text(event));
        if (reader->is_pyyaml && implied.type == SCALAR_FLOAT && strpbrk(text, "eE") &&
            fnmatch("*.*[eE][-+]*", text, 0) != 0)
            implied.type = SCALAR_STR;
        else if (reader->is_pyyaml && is_timestamp(text))
            return read_tagged(reader, slot, STANDARD_TAG "timestamp", node);
    }
    return read_content(reader, slot, &implied, node);
}

/*
 * Reads the node that starts at the current event, and stops on its last. `node` starts zeroed,
 * and its value is the caller's to release even on failure.
 */
static bool read_node(struct reader *reader, struct slot slot, struct node *node)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, slot, node);

    /* The events for scalars, sequences and mappings all begin with these two members, so `scalar`
     * serves for each. */
    const char *anchor = (const char *)reader->event.data.scalar.anchor;
    const char *tag = (const char *)reader->event.data.scalar.tag;
    if (!anchor)
        return read_value(reader, slot, tag, node);

    anchor = scope_text(reader->scope, bytes_of(anchor));
    json_object_del(reader->anchors, anchor);
    const size_t cost_before = reader->cost;
    if (!read_value(reader, slot, tag, node))
        return false;
    node->cost = reader->cost - cost_before;
    scope_json(reader->scope, json_incref(node->value));

    /* If the same anchor was defined again inside this node, that later definition wins. */
    if (!json_object_get(reader->anchors, anchor))
        json_object_set_new(reader->anchors, anchor,
                            json_integer((json_int_t)(reader->anchored.size / sizeof *node)));
    buffer_append(&reader->anchored, node, sizeof *node);
    return charge(reader, sizeof *node + 3 * (size_t)TREE_COST_VALUE + TREE_COST_MEMBER, 0);
}

static bool skip_events(struct reader *reader, int count)
{
    while (count-- > 0)
        if (!advance(reader, NULL))
            return false;
    return true;
}

static bool read_stream(struct reader *reader, struct node *root)
{
    /* The stream's start, and then the document's. */
    if (!skip_events(reader, 2))
        return false;
    if (reader->event.type == YAML_STREAM_END_EVENT) {
        root->value = json_null();
        return true;
    }
    if (!skip_events(reader, 1) || !read_node(reader, (struct slot){0}, root) ||
        !skip_events(reader, 2))
        return false;
    return reader->event.type == YAML_STREAM_END_EVENT ||
           refuse(reader, reader->event.start_mark, NULL,
                  "a second document starts here; send one at a time");
}

/* libyaml takes quadratic time in the number of %TAG directives, so we count them first. NULs are
 * skipped, so that this works for UTF-16 too. */
static bool has_too_many_directives(struct bytes text)
{
    size_t count = 0;
    uint32_t last_four = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i]) {
            last_four = last_four << 8 | (unsigned char)text.data[i];
            count += last_four == ('%' << 24 | 'T' << 16 | 'A' << 8 | 'G');
        }
    }
    return count > MOST_TAG_DIRECTIVES;
}

static bool read_text(struct scope *scope, struct bytes text, bool is_pyyaml, json_t **value,
                      struct error *err)
{
    if (has_too_many_directives(text))
        return error_set(err, ERROR_TOO_LARGE, "more than %d %%TAG directives",
                         MOST_TAG_DIRECTIVES);

    SCOPE(scratch);
    const size_t allowed = MEMORY_ALLOWANCE + MEMORY_PER_BYTE * text.size;
    struct reader reader = {.scope = &scratch,
                            .text = text,
                            .anchors = scope_json(&scratch, json_object()),
                            .anchored.scope = &scratch,
                            .most_cost = allowed < TREE_MAX_MEMORY ? allowed : TREE_MAX_MEMORY,
                            .is_pyyaml = is_pyyaml,
                            .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        return error_set(err, ERROR_SYSTEM, "cannot start the YAML parser");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text.data, text.size);

    struct node root = {0};
    const bool ok = read_stream(&reader, &root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    scope_json(ok ? scope : &scratch, root.value);
    *value = ok ? root.value : NULL;
    return ok;
}

bool yaml_read_shared(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    return read_text(scope, text, false, value, err);
}

bool yaml_read_as_pyyaml(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    return read_text(scope, text, true, value, err);
}

/* Copies each value that lies in several places, so that changing one does not change another. */
static void copy_shared(json_t *container)
{
    size_t index;
    json_t *part;
    json_array_foreach (container, index, part) {
        if (part->refcount > 1)
            json_array_set_new(container, index, json_deep_copy(part));
        else
            copy_shared(part);
    }
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at)) {
        part = json_object_iter_value(at);
        if (part->refcount > 1)
            json_object_iter_set_new(container, at, json_deep_copy(part));
        else
            copy_shared(part);
    }
}

bool yaml_read(struct scope *scope, struct bytes text, json_t **value, struct error *err)
{
    if (!yaml_read_shared(scope, text, value, err))
        return false;
    copy_shared(*value);
    return true;
}
