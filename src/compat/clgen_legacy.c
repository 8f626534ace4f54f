/* CLgen 0.3 and 0.4, which hashed the values of a Python dict as Python prints them. */
#include "compat/clgen.h"
#include "compat/python.h"
#include "compat/schemes.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"

#include <ctype.h>
#include <stdlib.h>

static const char *skip_digits(const char *c)
{
    return c + strspn(c, "0123456789");
}

/* The end of the number that Python's json would read at `c`, or NULL. */
static const char *number_end(const char *c)
{
    if (strncmp(c, "NaN", 3) == 0)
        return c + 3;
    c += *c == '-';
    if (strncmp(c, "Infinity", 8) == 0)
        return c + 8;
    if (!isdigit((unsigned char)*c))
        return NULL;
    c = *c == '0' ? c + 1 : skip_digits(c);
    if (*c == '.' && isdigit((unsigned char)c[1]))
        c = skip_digits(c + 1);
    if (*c != 'e' && *c != 'E')
        return c;
    const char *exponent = c + 1 + (c[1] == '+' || c[1] == '-');
    return isdigit((unsigned char)*exponent) ? skip_digits(exponent) : c;
}

/* These versions hashed how a number was spelt, which a tree forgets; a tree also refuses numbers
 * that overflow. So each number's text is saved in `numbers`, and replaced with a zero. The zero is
 * padded with spaces, to keep the columns in error messages right. */
static struct bytes set_numbers_aside(struct scope *scope, struct bytes text,
                                      struct buffer *numbers)
{
    char *copy = scope_text(scope, text);
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        /* Leave digits after a sign, a point or an exponent alone: replacing them could make a
         * malformed number valid. */
        const bool is_inside = in_string || (i > 0 && strchr("+-.eE", copy[i - 1]));
        const char *end = is_inside ? NULL : number_end(copy + i);
        if (end) {
            const struct bytes number = {text.data + i, (size_t)(end - copy) - i};
            buffer_append(numbers, &number, sizeof number);
            memset(copy + i, ' ', number.size);
            copy[i] = '0';
            i += number.size - 1;
        } else if (copy[i] == '"') {
            in_string = !in_string;
        } else if (in_string && copy[i] == '\\') {
            i++;
        }
    }
    return (struct bytes){copy, text.size};
}

/* Replaces each of those zeros with the index of its number's saved text. */
static void count_numbers(json_t *value, json_int_t *next)
{
    size_t index;
    const char *key;
    json_t *child;
    if (json_is_integer(value))
        json_integer_set(value, (*next)++);
    json_array_foreach (value, index, child)
        count_numbers(child, next);
    json_object_foreach (value, key, child)
        count_numbers(child, next);
}

static void add_number(struct buffer *out, struct bytes spelling)
{
    SCOPE(scratch);
    const char *text = scope_text(&scratch, spelling);
    if (*skip_digits(text + (*text == '-')))
        python_repr_float(out, strtod(text, NULL));
    else
        buffer_add(out, strcmp(text, "-0") == 0 ? "0" : text);
}

static void add_repr(struct buffer *out, json_t *value, const struct bytes *numbers)
{
    size_t index = 0;
    const char *key;
    json_t *child;
    if (json_is_array(value)) {
        buffer_add(out, "[");
        json_array_foreach (value, index, child) {
            buffer_add(out, index ? ", " : "");
            add_repr(out, child, numbers);
        }
        buffer_add(out, "]");
    } else if (json_is_object(value)) {
        buffer_add(out, "{");
        json_object_foreach (value, key, child) {
            buffer_add(out, index++ ? ", " : "");
            python_repr_text(out, bytes_of(key));
            buffer_add(out, ": ");
            add_repr(out, child, numbers);
        }
        buffer_add(out, "}");
    } else if (json_is_string(value)) {
        python_repr_text(out, tree_bytes(value));
    } else if (json_is_integer(value)) {
        add_number(out, numbers[json_integer_value(value)]);
    } else {
        buffer_add(out, json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
    }
}

static void add_leaves(struct buffer *leaves, json_t *value, const struct bytes *numbers)
{
    if (json_is_object(value)) {
        const char *key;
        json_t *child;
        json_object_foreach (value, key, child)
            add_leaves(leaves, child, numbers);
        return;
    }
    SCOPE(scratch);
    struct bytes leaf = tree_bytes(value);
    if (!leaf.data) {
        struct buffer printed = {.scope = &scratch};
        add_repr(&printed, value, numbers);
        leaf = (struct bytes){scope_text(leaves->scope, buffer_bytes(&printed)), printed.size};
    }
    buffer_append(leaves, &leaf, sizeof leaf);
}

static bool remove_member(json_t *object, const struct place *place, struct error *err)
{
    return json_object_del(object, place->key) == 0 ||
           error_at(err, place, "is missing; send the options with CLgen's defaults filled in");
}

bool clgen_legacy_answer(struct scope *scope, struct bytes text, json_t *reply, struct error *err)
{
    static const struct member of_corpus[] = {{"corpus", MEMBER_OBJECT | MEMBER_REQUIRED},
                                              {"content_id", MEMBER_STRING | MEMBER_REQUIRED},
                                              {0}};
    static const struct member of_model[] = {{"model", MEMBER_OBJECT | MEMBER_REQUIRED},
                                             {"corpus_id", MEMBER_STRING | MEMBER_REQUIRED},
                                             {0}};
    struct buffer numbers = {.scope = scope};
    json_t *request;
    if (!json_read(scope, set_numbers_aside(scope, text, &numbers), &request, err))
        return false;
    count_numbers(request, &(json_int_t){0});

    const bool is_model = member_get(request, "model") || member_get(request, "corpus_id");
    const struct member *members = is_model ? of_model : of_corpus;
    const struct place *place = PLACE_KEY(NULL, members[0].name);
    json_t *options = member_get(request, members[0].name);
    if (!members_check(request, members, NULL, err) ||
        !remove_member(options, PLACE_KEY(place, "created"), err) ||
        (is_model && !remove_member(json_object_get(options, "train_opts"),
                                    PLACE_KEY(PLACE_KEY(place, "train_opts"), "epochs"), err)))
        return false;

    /* The ID of the parent is one more leaf. */
    struct buffer leaves = {.scope = scope};
    add_leaves(&leaves, request, (const struct bytes *)buffer_bytes(&numbers).data);
    const struct clgen_id id =
        clgen_list_hash((struct bytes *)leaves.data, leaves.size / sizeof(struct bytes));
    json_object_set_new(reply, is_model ? "model_id" : "corpus_id", json_string(id.text));
    clgen_warn(member_get(request, "content_id"), reply);
    return true;
}
