#include "config/tree.h"

#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A sign and 21 digits. Beyond that, RFC 8785 prints an exponent. */
enum {
    LONGEST_EXACT = 22
};

bool tree_integer_is_exact(struct bytes literal)
{
    if (literal.size <= DBL_DIG)
        return true;
    if (literal.size > LONGEST_EXACT)
        return false;
    char text[LONGEST_EXACT + 1] = {0};
    memcpy(text, literal.data, literal.size);
    return strcmp(number_format(strtod(text, NULL)).text, text) == 0;
}

json_t *tree_integer(struct bytes literal)
{
    if (!tree_integer_is_exact(literal))
        return json_stringn(literal.data, literal.size);
    char text[LONGEST_EXACT + 1] = {0};
    memcpy(text, literal.data, literal.size);
    const double value = strtod(text, NULL);
    return fabs(value) < 0x1p63 ? json_integer(strtoll(text, NULL, 10)) : json_real(value);
}

json_t *tree_double(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

size_t tree_cost(const json_t *value)
{
    size_t cost = TREE_COST_VALUE + (json_is_object(value)   ? TREE_COST_OBJECT
                                     : json_is_array(value)  ? TREE_COST_ARRAY
                                     : json_is_string(value) ? TREE_COST_STRING
                                                             : 0);
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        cost += TREE_COST_VALUE + TREE_COST_MEMBER + tree_cost(member);
    for (size_t i = 0; i < json_array_size(value); i++)
        cost += tree_cost(json_array_get(value, i));
    return cost;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

size_t tree_depth(const json_t *value)
{
    size_t deepest = 0;
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        deepest = larger(deepest, tree_depth(member));
    for (size_t i = 0; i < json_array_size(value); i++)
        deepest = larger(deepest, tree_depth(json_array_get(value, i)));
    return deepest + tree_is_container(value);
}

static bool objects_equal(const json_t *a, const json_t *b)
{
    const char *key;
    json_t *value;
    if (json_object_size(a) != json_object_size(b))
        return false;
    json_object_foreach ((json_t *)a, key, value)
        if (!tree_equal(value, json_object_get(b, key)))
            return false;
    return true;
}

static bool arrays_equal(const json_t *a, const json_t *b)
{
    if (json_array_size(a) != json_array_size(b))
        return false;
    for (size_t i = 0; i < json_array_size(a); i++)
        if (!tree_equal(json_array_get(a, i), json_array_get(b, i)))
            return false;
    return true;
}

bool tree_equal(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    if (json_is_object(a) && json_is_object(b))
        return objects_equal(a, b);
    if (json_is_array(a) && json_is_array(b))
        return arrays_equal(a, b);
    return a == b || json_equal(a, b);
}

static bool container_holds(json_t *container, bool (*is_sought)(const json_t *scalar))
{
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at))
        if (tree_holds(json_object_iter_value(at), is_sought))
            return true;
    for (size_t i = 0, size = json_array_size(container); i < size; i++)
        if (tree_holds(json_array_get(container, i), is_sought))
            return true;
    return false;
}

bool tree_holds(const json_t *value, bool (*is_sought)(const json_t *scalar))
{
    return tree_is_container(value) ? container_holds((json_t *)value, is_sought)
                                    : is_sought(value);
}

const char *tree_type_name(const json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number",  [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "null",
    };
    return value ? names[json_typeof(value)] : "missing";
}

void tree_merge(json_t *base, json_t *over)
{
    const char *key;
    json_t *value;
    json_object_foreach (over, key, value) {
        json_t *under = json_object_get(base, key);
        if (json_is_object(under) && json_is_object(value))
            tree_merge(under, value);
        else
            json_object_set_nocheck(base, key, value);
    }
    if (json_object_size(base) != json_object_size(over))
        return;
    /* jansson keeps keys in the order of their insertion. */
    json_object_foreach (over, key, value) {
        json_t *merged = json_incref(json_object_get(base, key));
        json_object_del(base, key);
        json_object_set_new_nocheck(base, key, merged);
    }
}

void tree_visit_strings(json_t *value, void (*visit)(json_t *string, json_t *found), json_t *found)
{
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        tree_visit_strings(inner, visit, found);
    json_array_foreach (value, index, inner)
        tree_visit_strings(inner, visit, found);
    if (json_is_string(value))
        visit(value, found);
}
