#include "store/engine/hosts.h"

#include <libpq-fe.h>

static void release_options(void *options)
{
    PQconninfoFree(options);
}

static const char *rotate(struct scope *scope, const char *list, size_t *count)
{
    const char *comma = list ? strchr(list, ',') : NULL;
    if (!comma)
        return list;
    *count = 1;
    for (const char *c = comma; *c; c++)
        *count += *c == ',';
    return scope_format(scope, "%s,%.*s", comma + 1, (int)(comma - list), list);
}

struct hosts hosts_rotated(struct scope *scope, PGconn *connection)
{
    struct hosts hosts = {.count = 1};
    const PQconninfoOption *option = scope_adopt(scope, PQconninfo(connection), release_options);
    for (; option && option->keyword; option++) {
        if (strcmp(option->keyword, "host") == 0)
            hosts.names = rotate(scope, option->val, &hosts.count);
        else if (strcmp(option->keyword, "hostaddr") == 0)
            hosts.addresses = rotate(scope, option->val, &hosts.count);
        else if (strcmp(option->keyword, "port") == 0)
            hosts.ports = rotate(scope, option->val, &hosts.count);
    }
    return hosts;
}
