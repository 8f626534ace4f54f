/* Output in which nobody's text can drive the terminal or pass for another line. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* `text` with controls and reordering marks as \uXXXX, and bytes that are not UTF-8 as U+FFFD. */
const char *print_safe(struct scope *scope, struct bytes text);

/* One line of standard output, made safe as a whole. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* The same on standard error, after "expid: ". */
void print_note(const char *format, ...) PRINTF_LIKE(1);

/* Lines that a file or a pipe must get byte for byte. Only for a terminal are they made safe. */
void print_verbatim(struct bytes text);

/* Fails if anything so far could not be written to standard output. */
bool print_flush(struct error *err);

/* One line of JSON. */
void print_json(const json_t *value);

/* The same for people to read and edit: what is too long for a line is spread over several. */
void print_json_indented(const json_t *value);

/* A note for each of a reply's `warnings`. */
void print_warnings(const json_t *warnings);
