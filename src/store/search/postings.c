#include "store/search/postings.h"

enum {
    BITMAP_SIZE = POSTINGS_MAX_NODES / 8
};

struct postings postings_new(struct scope *scope)
{
    return (struct postings){scope_json(scope, json_object()), {.scope = scope}};
}

size_t postings_count(const struct postings *postings)
{
    return postings->bitmaps.size / BITMAP_SIZE;
}

uint32_t postings_number(struct postings *postings, struct bytes term)
{
    const json_t *known = json_object_getn(postings->numbers, term.data, term.size);
    if (known)
        return (uint32_t)json_integer_value(known);

    const uint32_t number = (uint32_t)postings_count(postings);
    json_object_setn_new_nocheck(postings->numbers, term.data, term.size, json_integer(number));
    memset(buffer_reserve(&postings->bitmaps, BITMAP_SIZE), 0, BITMAP_SIZE);
    postings->bitmaps.size += BITMAP_SIZE;
    return number;
}

static unsigned char *bitmap_of(const struct postings *postings, size_t number)
{
    return (unsigned char *)postings->bitmaps.data + number * BITMAP_SIZE;
}

void postings_mark(struct postings *postings, uint32_t number, size_t nth)
{
    bitmap_of(postings, number)[nth / 8] |= (unsigned char)(0x80U >> nth % 8);
}

/* A term may have a number and no mark, if it belongs only to an ancestor of the nodes. */
static bool is_marked(const unsigned char *bitmap)
{
    static const unsigned char blank[BITMAP_SIZE];
    return memcmp(bitmap, blank, BITMAP_SIZE) != 0;
}

/* Only the bytes from the first mark to the last are kept, since most terms have one node. */
static void encode_one(struct buffer columns[3], struct bytes term, const unsigned char *bitmap,
                       int64_t place)
{
    size_t first = 0;
    size_t end = BITMAP_SIZE;
    while (!bitmap[first])
        first++;
    while (!bitmap[end - 1])
        end--;
    const struct param values[] = {
        param_bytes(term), param_integer(place + 8 * (int64_t)first),
        param_bits((struct bytes){(const char *)bitmap + first, end - first})};
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        param_append(&columns[i], &values[i]);
}

void postings_encode(const struct postings *postings, struct scope *scope, int64_t place,
                     struct param arrays[3])
{
    static const enum sql_type elements[] = {SQL_BYTEA, SQL_BIGINT, SQL_BITS};
    size_t count = 0;
    for (size_t i = 0; i < postings_count(postings); i++)
        count += is_marked(bitmap_of(postings, i));
    struct buffer columns[3];
    for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
        columns[i] = (struct buffer){.scope = scope};
        param_append_array(&columns[i], elements[i], count);
    }

    struct bytes term;
    const json_t *number;
    json_object_keylen_foreach (postings->numbers, term.data, term.size, number) {
        const unsigned char *bitmap = bitmap_of(postings, (size_t)json_integer_value(number));
        if (is_marked(bitmap))
            encode_one(columns, term, bitmap, place);
    }

    /* The arrays are sent without a type, so PostgreSQL takes it from the function. */
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        arrays[i] = (struct param){.bytes = buffer_bytes(&columns[i])};
}
