/* The values of params.txt, which are mostly Python's literals. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The text ends in a NUL. On an error, `at` is left at the fault. */
struct literal_reader {
    const char *at;
    const char *end;
    size_t values;
    struct buffer string;
    struct error *err;
};

/*
 * Reads the value of the parameter `name`, `depth` levels down, and stops at the end of its last
 * line. Gives a new reference, or NULL after an error.
 */
json_t *literal_read(struct literal_reader *reader, const char *name, int depth);

/* What is left of the line, without white space at its end. */
struct bytes literal_line(const struct literal_reader *reader);

bool literal_is_identifier(struct bytes word);
bool literal_is_dtype(struct bytes word);

/* Whether it is None, a bool or a number. */
bool literal_is_plain(struct bytes word);
