/* The service's log: one JSON object on a line of standard error for each event. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR,
};

/* Leaves out what is below the level of that name. Call it before any thread starts. */
bool log_set_level(const char *name, struct error *err);

/* Starts a line in an empty buffer, unless its level is left out. The caller then adds members with
 * base/writer.h. */
bool log_begin(struct buffer *line, enum log_level level, const char *event);
void log_end(struct buffer *line);

/* Like log_end, but may keep the line in a buffer until the next log_flush, so that several lines
 * share one system call. */
void log_end_later(struct buffer *line);
void log_flush(void);

/* A line whose only detail is a message. */
void log_event(enum log_level level, const char *event, const char *format, ...) PRINTF_LIKE(3);
