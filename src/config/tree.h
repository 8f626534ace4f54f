/* The tree that every reader makes. It consists of jansson's values, with these rules:
 *
 *   - Numbers are finite. NaN and the infinities are the strings "NaN", "Infinity", "-Infinity".
 *   - An integer literal whose digits RFC 8785 would change becomes a string of those digits.
 *     Otherwise two large seeds could round to one double, and share an ID.
 *   - Any other integer literal is a JSON_INTEGER if it fits one. This matters only to the rules
 *     that tell a count (1) from a fraction (1.0).
 *   - Strings are UTF-8 and may hold NULs. Keys may not. */
#pragma once

#include "base/bytes.h"

#include <jansson.h>

#define TREE_MAX_TEXT (16 * MIB)    /* of a document */
#define TREE_MAX_MEMORY (384 * MIB) /* of the tree made from one */
enum {
    TREE_MAX_DEPTH = 128
};

/* About how many bytes jansson takes for each part of a tree, apart from its text. */
#define TREE_COST_VALUE 44U
#define TREE_COST_STRING 48U
#define TREE_COST_MEMBER 48U
#define TREE_COST_ARRAY 96U
#define TREE_COST_OBJECT 192U

/* The estimated memory of a whole tree, by those costs. */
size_t tree_cost(const json_t *value);

/* How many levels of containers it has. */
size_t tree_depth(const json_t *value);

/* Whether an integer literal, with no `+` or leading zeros, stays a number. */
bool tree_integer_is_exact(struct bytes literal);

/* New references to what such a literal, and any double, become. */
json_t *tree_integer(struct bytes literal);
json_t *tree_double(double value);

/* Whether the two have the same canonical form. Unlike in json_equal, 5 equals 5.0, and NULL equals
 * NULL. */
bool tree_equal(const json_t *a, const json_t *b);

/* Whether `is_sought` is true of any scalar in `value`. Much faster than patterns_walk. */
bool tree_holds(const json_t *value, bool (*is_sought)(const json_t *scalar));

/* Lays `over` on `base`, merging the objects that both have. An object of `over` that names every
 * key of the base's also gives their order. Otherwise new keys go last. */
void tree_merge(json_t *base, json_t *over);

/* Calls `visit` with each string at any depth, and with `found`, in which it collects. */
void tree_visit_strings(json_t *value, void (*visit)(json_t *string, json_t *found), json_t *found);

/* "an object", "a number", ...: for messages. */
const char *tree_type_name(const json_t *value);

static inline bool tree_is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

/* The text of a string. For any other value, `data` is NULL. */
static inline struct bytes tree_bytes(const json_t *value)
{
    return (struct bytes){json_string_value(value), json_string_length(value)};
}

/* The array under `key`, which is made if there is none. */
static inline json_t *tree_array_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}
