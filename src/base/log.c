#include "base/log.h"

#include "base/clock.h"
#include "base/writer.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

/* Lines not yet written. A write of up to PIPE_BUF bytes to a pipe is atomic, so these lines do not
 * interleave with those of other processes. */
static struct {
    pthread_mutex_t lock;
    char text[PIPE_BUF];
    size_t size;
} waiting = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static enum log_level lowest_level = LOG_INFO;

bool log_set_level(const char *name, struct error *err)
{
    for (enum log_level level = 0; level < ARRAY_LEN(level_names); level++)
        if (strcasecmp(name, level_names[level]) == 0) {
            lowest_level = level;
            return true;
        }
    return error_set(err, ERROR_INPUT, "the log level must be debug, info, warning or error");
}

bool log_begin(struct buffer *line, enum log_level level, const char *event)
{
    if (level < lowest_level)
        return false;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);

    write_object(line, NULL);
    write_text(line, "time", clock_timestamp(now).text);
    write_text(line, "level", level_names[level]);
    write_text(line, "event", event);
    return true;
}

/* Called with the lock held. */
static void write_waiting(void)
{
    fwrite(waiting.text, 1, waiting.size, stderr);
    waiting.size = 0;
}

void log_flush(void)
{
    pthread_mutex_lock(&waiting.lock);
    write_waiting();
    pthread_mutex_unlock(&waiting.lock);
}

void log_end_later(struct buffer *line)
{
    write_object_end(line);
    buffer_add_char(line, '\n');
    pthread_mutex_lock(&waiting.lock);
    if (line->size > sizeof waiting.text - waiting.size)
        write_waiting();
    if (line->size > sizeof waiting.text) {
        fwrite(line->data, 1, line->size, stderr);
    } else {
        memcpy(waiting.text + waiting.size, line->data, line->size);
        waiting.size += line->size;
    }
    pthread_mutex_unlock(&waiting.lock);
}

void log_end(struct buffer *line)
{
    log_end_later(line);
    log_flush();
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
    if (!log_begin(&line, level, event))
        return;
    write_text(&line, "message", message);
    log_end(&line);
}
