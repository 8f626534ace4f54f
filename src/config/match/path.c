#include "config/match/path.h"

#include "config/tree.h"

#include <stdio.h>
#include <stdlib.h>

/* `~0` stands for the first of these, `~1` for the second, and so on. */
static const char escaped[] = "~/*[{,=";

/* What the escape at `tilde` stands for, or NUL if it is none. */
static char unescape(const char *tilde)
{
    const size_t digit = (size_t)(tilde[1] - '0');
    return (char)(digit < sizeof escaped ? escaped[digit] : 0);
}

static size_t occurrences(struct bytes text, char c)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == c;
    return count;
}

/* Cuts `text` at each `separator`, and undoes the escapes. */
static void split(struct scope *scope, struct bytes text, char separator, struct segment *segment)
{
    const size_t count = occurrences(text, separator) + 1;
    segment->parts = scope_alloc(scope, count * sizeof(char *) + text.size + 1);
    segment->count = 0;

    char *out = (char *)(segment->parts + count);
    segment->parts[segment->count++] = out;
    for (size_t i = 0; i < text.size; i++, out++) {
        if (text.data[i] == separator)
            segment->parts[segment->count++] = out + 1;
        else if (text.data[i] == '~' && unescape(text.data + i))
            *out = unescape(text.data + i++);
        else
            *out = text.data[i];
    }
}

/* Each of these returns what is wrong, or NULL. */

static const char *parse_element(struct scope *scope, struct bytes text, struct segment *segment)
{
    const char *equals = memchr(text.data, '=', text.size);
    const char *last = text.data + text.size - 1;
    if (!equals || *last != ']')
        return "elements are picked by [member=value]; write ~3 for a key that begins with [";
    split(scope, (struct bytes){text.data + 1, (size_t)(equals - text.data) - 1}, '=', segment);
    segment->member = segment->parts[0];
    segment->kind = SEGMENT_ELEMENT;
    split(scope, (struct bytes){equals + 1, (size_t)(last - equals) - 1}, '*', segment);
    return NULL;
}

static const char *parse_choice(struct scope *scope, struct bytes text, struct segment *segment)
{
    if (text.data[text.size - 1] != '}' || occurrences(text, '*') || occurrences(text, ' '))
        return "a choice is {one,other}, with no * or space; write ~4 for a key that begins with {";
    split(scope, (struct bytes){text.data + 1, text.size - 2}, ',', segment);
    return NULL;
}

static const char *parse_segment(struct scope *scope, struct bytes text, struct segment *segment)
{
    segment->text = text;
    if (text.size == 0)
        return "a segment is empty; write {} for the key \"\"";
    if (text.data[0] == '[')
        return parse_element(scope, text, segment);
    if (text.data[0] == '{')
        return parse_choice(scope, text, segment);
    if (occurrences(text, '[') || occurrences(text, '{'))
        return "[...] and {...} take a whole segment; in a key, write ~3 for [ and ~4 for {";
    if (text.size > 2 && memmem(text.data, text.size, "**", 2))
        return "** takes a whole segment";
    split(scope, text, '*', segment);
    if (segment->count > 1)
        segment->kind = bytes_are(text, "**") ? SEGMENT_DEEP : SEGMENT_GLOB;
    return NULL;
}

static const char *parse_segments(struct scope *scope, struct path *path)
{
    for (const char *c = path->text; (c = strchr(c, '~')); c++)
        if (!unescape(c))
            return "~ needs a digit from 0 to 6 after it; write ~0 for ~ and ~1 for /";

    size_t deep_count = 0;
    const char *at = path->text;
    path->segments = SCOPE_ARRAY(scope, struct segment, path->count);
    for (size_t i = 0; i < path->count; i++) {
        const struct bytes text = {at + 1, strcspn(at + 1, "/")};
        const char *fault = parse_segment(scope, text, &path->segments[i]);
        if (fault)
            return fault;
        deep_count += path->segments[i].kind == SEGMENT_DEEP;
        at = text.data + text.size;
    }
    if (path->segments[path->count - 1].kind == SEGMENT_DEEP)
        return "a path cannot end in **; naming a field covers all that is in it";
    return deep_count > 1 ? "a path may hold ** only once" : NULL;
}

bool path_parse(struct scope *scope, const char *text, const struct place *place, struct path *path,
                struct error *err)
{
    *path = (struct path){.text = text, .count = occurrences(bytes_of(text), '/')};
    if (text[0] != '/')
        return error_at(err, place, "a path begins with / and has / between keys, as /training/lr");
    if (strlen(text) > PATH_MAX_TEXT || path->count > PATH_MAX_SEGMENTS)
        return error_at(err, place, "a path may have at most %d bytes and %d segments",
                        PATH_MAX_TEXT, PATH_MAX_SEGMENTS);
    const char *fault = parse_segments(scope, path);
    return !fault || error_at(err, place, "%s", fault);
}

const char *pointer_next_key(struct scope *scope, const char **pointer)
{
    const struct bytes text = {*pointer + 1, strcspn(*pointer + 1, "/")};
    struct segment segment;
    split(scope, text, '/', &segment);
    *pointer = text.data + text.size;
    return segment.parts[0];
}

bool path_is_plain(const struct path *path)
{
    for (size_t i = 0; i < path->count; i++)
        if (path->segments[i].kind != SEGMENT_KEYS || path->segments[i].count > 1)
            return false;
    return true;
}

bool path_key_is_position(const char *key)
{
    return *key && key[strspn(key, "0123456789")] == '\0';
}

json_t *path_get(const struct path *path, const json_t *root)
{
    json_t *value = (json_t *)root;
    for (size_t i = 0; value && i < path->count; i++) {
        const char *key = path->segments[i].parts[0];
        if (json_is_array(value) && path_key_is_position(key))
            value = json_array_get(value, strtoul(key, NULL, 10));
        else
            value = json_object_get(value, key);
    }
    return value;
}

/* Taking each piece at its first occurrence is always right, so there is no backtracking. */
static bool pieces_match(const struct segment *segment, struct bytes text)
{
    if (segment->count == 1)
        return bytes_are(text, segment->parts[0]);
    if (!bytes_skip(&text, segment->parts[0]))
        return false;
    for (size_t i = 1; i + 1 < segment->count; i++) {
        const struct bytes piece = bytes_of(segment->parts[i]);
        const char *found = memmem(text.data, text.size, piece.data, piece.size);
        if (!found)
            return false;
        const size_t passed = (size_t)(found - text.data) + piece.size;
        text = (struct bytes){text.data + passed, text.size - passed};
    }
    const struct bytes last = bytes_of(segment->parts[segment->count - 1]);
    return text.size >= last.size &&
           memcmp(text.data + text.size - last.size, last.data, last.size) == 0;
}

static bool has_key(const struct segment *segment, const char *key)
{
    for (size_t i = 0; i < segment->count; i++)
        if (strcmp(segment->parts[i], key) == 0)
            return true;
    return false;
}

bool segment_matches(const struct segment *segment, const struct place *place, const json_t *value)
{
    if (segment->kind == SEGMENT_ELEMENT) {
        const json_t *member = place->key ? NULL : json_object_get(value, segment->member);
        return json_is_string(member) && pieces_match(segment, tree_bytes(member));
    }
    if (segment->kind != SEGMENT_KEYS)
        return place->key ? pieces_match(segment, bytes_of(place->key)) : segment->text.size == 1;
    if (place->key)
        return has_key(segment, place->key);
    char position[24];
    snprintf(position, sizeof position, "%zu", place->index);
    return has_key(segment, position);
}

static bool segments_may_overlap(const struct segment *a, const struct segment *b)
{
    if (a->kind == SEGMENT_ELEMENT && b->kind == SEGMENT_ELEMENT && b->count == 1)
        return strcmp(a->member, b->member) != 0 || pieces_match(a, bytes_of(b->parts[0]));
    if (a->kind != SEGMENT_KEYS)
        return b->kind != SEGMENT_KEYS || segments_may_overlap(b, a);
    for (size_t i = 0; i < a->count; i++)
        if (b->kind == SEGMENT_ELEMENT ? path_key_is_position(a->parts[i])
                                       : segment_matches(b, PLACE_KEY(NULL, a->parts[i]), NULL))
            return true;
    return false;
}

enum agreement {
    PATHS_DIFFER,
    PATHS_AGREE,   /* for the length of the shorter */
    PATHS_UNKNOWN, /* they agree up to a `**` */
};

static enum agreement compare_beginnings(const struct path *a, const struct path *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        if (a->segments[i].kind == SEGMENT_DEEP || b->segments[i].kind == SEGMENT_DEEP)
            return PATHS_UNKNOWN;
        if (!segments_may_overlap(&a->segments[i], &b->segments[i]))
            return PATHS_DIFFER;
    }
    return PATHS_AGREE;
}

bool path_may_overlap(const struct path *a, const struct path *b)
{
    const enum agreement agreement = compare_beginnings(a, b);
    if (agreement == PATHS_UNKNOWN)
        return segments_may_overlap(&a->segments[a->count - 1], &b->segments[b->count - 1]);
    return agreement == PATHS_AGREE && a->count == b->count;
}

bool path_may_enter(const struct path *a, const struct path *b)
{
    const enum agreement agreement = compare_beginnings(a, b);
    return agreement == PATHS_UNKNOWN || (agreement == PATHS_AGREE && a->count > b->count);
}
