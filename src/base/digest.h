/* SHA-256 digests, which is what IDs are, and their hexadecimal form. Thread-safe. */
#pragma once

#include "base/bytes.h"

enum {
    ID_SIZE = 32,
    ID_DIGITS = 2 * ID_SIZE,
    ID_SHORT_DIGITS = 12, /* how much of an ID a message shows */
};

struct id {
    unsigned char digest[ID_SIZE];
};

/* A struct, so that it can be returned by value and `id_hex(&id).text` used as an argument. */
struct id_hex {
    char text[ID_DIGITS + 1];
};

struct id id_of(struct bytes bytes);
struct id id_random(void);
struct id_hex id_hex(const struct id *id);
struct id_hex id_short(const struct id *id);

/* False unless `text` is 64 lower-case hex digits. */
bool id_parse(struct bytes text, struct id *id);

static inline bool id_equal(const struct id *a, const struct id *b)
{
    return memcmp(a->digest, b->digest, ID_SIZE) == 0;
}

static inline struct bytes id_bytes(const struct id *id)
{
    return (struct bytes){(const char *)id->digest, ID_SIZE};
}

/* Writes two lower-case digits for each byte, and no NUL. */
void hex_encode(struct bytes bytes, char *digits);

/* The value of a hex digit in either case, or -1. */
int hex_value(char digit);
