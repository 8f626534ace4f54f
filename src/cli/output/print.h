/* Safe output for the terminal.
 *
 * Names, notes and configs are written by other users. Printed as they are, their control
 * characters could drive the terminal or forge a line of output. So all such text must go through
 * these functions, which escape it. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* `text` with controls and reordering marks as \uXXXX, and bytes that are not UTF-8 as U+FFFD. */
const char *print_safe(struct scope *scope, struct bytes text);

/* One line of standard output, made safe as a whole. */
void print_line(const char *format, ...) PRINTF_LIKE(1);

/* The same on standard error, after "expid: ". */
void print_note(const char *format, ...) PRINTF_LIKE(1);

/* Writes the bytes unchanged to a file or a pipe. They are escaped only on a terminal. */
void print_verbatim(struct bytes text);

/* Fails if anything so far could not be written to standard output. */
bool print_flush(struct error *err);

/* Asks whether to go ahead, and reads the answer from standard input. */
bool print_confirm(void);

/* One line of JSON. */
void print_json(const json_t *value);

/* Indented JSON, for people to read and edit. A value that fits on a line stays on one. */
void print_json_indented(const json_t *value);

/* A note for each of a reply's `warnings`. */
void print_warnings(const json_t *warnings);
