/* The hook for getenv, which shows the variables that a program or a library asks for by name. */
#include "watch/report.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    REMEMBERED = 512
};

static bool is_listening;

void variables_listen(void)
{
    is_listening = true;
}

/* Some libraries ask in their inner loops. A name that is forgotten is only reported again. */
static bool is_news(const char *name)
{
    static _Atomic uint64_t reported[REMEMBERED];
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3U;
    return atomic_exchange(&reported[hash % REMEMBERED], hash) != hash;
}

/* Allocators call getenv as they start, when looking up the real one would call them in turn. */
char *variables_find(const char *name)
{
    const size_t size = strlen(name);
    for (char **setting = environ; size && setting && *setting; setting++)
        if (strncmp(*setting, name, size) == 0 && (*setting)[size] == '=')
            return *setting + size + 1;
    return NULL;
}

EXPORTED char *getenv(const char *name)
{
    const int saved = errno;
    if (is_listening && strlen(name) < NAME_MAX && is_news(name))
        report_words(EVENT_VARIABLE, name);
    errno = saved;
    return variables_find(name);
}

EXPORTED char *secure_getenv(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : getenv(name);
}
