#include "base/log.h"

#include "base/clock.h"
#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>

void log_begin(struct buffer *line, enum log_level level, const char *event)
{
    static const char *const level_names[] = {"info", "warning", "error"};
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);

    write_object(line, NULL);
    write_text(line, "time", clock_timestamp(now).text);
    write_text(line, "level", level_names[level]);
    write_text(line, "event", event);
}

void log_end(struct buffer *line)
{
    write_object_end(line);
    buffer_add_char(line, '\n');
    fwrite(line->data, 1, line->size, stderr);
}

void log_event(enum log_level level, const char *event, const char *format, ...)
{
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    SCOPE(scope);
    struct buffer line = {.scope = &scope};
    log_begin(&line, level, event);
    write_text(&line, "message", message);
    log_end(&line);
}
