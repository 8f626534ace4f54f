#include "cli/input/holder.h"

#include "base/digest.h"
#include "cli/input/fields.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const struct command_option holder_options[] = {
    {"holder", "NAME", "who claims; this process or Slurm job unless given", "EXPID_HOLDER"},
    {"ttl", "SECONDS", "how long the claim lasts without a heartbeat (60)", "EXPID_TTL"},
    {0},
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *default_holder(struct scope *scope)
{
    const char *cluster = variable("SLURM_CLUSTER_NAME") ? variable("SLURM_CLUSTER_NAME") : "slurm";
    const char *array = variable("SLURM_ARRAY_JOB_ID");
    const char *task = variable("SLURM_ARRAY_TASK_ID");
    if (array && task)
        return scope_format(scope, "%s:%s_%s", cluster, array, task);
    if (variable("SLURM_JOB_ID"))
        return scope_format(scope, "%s:%s", cluster, variable("SLURM_JOB_ID"));

    /* Containers may share both a host name and a process ID. */
    const struct id nonce = id_random();
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return scope_format(scope, "%s:%d:%.8s", host, (int)getpid(), id_hex(&nonce).text);
}

bool holder_read(const struct invocation *call, json_t **claim, struct error *err)
{
    static const struct field fields[] = {
        {"holder", FIELD_TEXT, NULL}, {"ttl", FIELD_NUMBER, NULL}, {0}};
    *claim = scope_json(call->scope, json_object());
    json_object_set_new(*claim, "holder", json_string(default_holder(call->scope)));
    return fields_read(call, fields, *claim, err);
}

bool holder_add_claim(const struct invocation *call, json_t *body, struct error *err)
{
    json_t *claim;
    if (!option_flag(call, "claim"))
        return !(option_flag(call, "holder") || option_flag(call, "ttl")) ||
               error_set(err, ERROR_INPUT, "--holder and --ttl need --claim");
    if (!holder_read(call, &claim, err))
        return false;
    json_object_set(body, "claim", claim);
    return true;
}
