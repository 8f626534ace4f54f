#include "cli/input/holder.h"

#include "base/digest.h"
#include "cli/input/fields.h"

#include <limits.h>
#include <unistd.h>

const struct command_option holder_options[] = {
    {"holder", "NAME", "who claims; this process or Slurm job unless given",
     .variable = "EXPID_HOLDER"},
    {"ttl", "SECONDS", "how long the claim lasts without a heartbeat (60)",
     .variable = "EXPID_TTL"},
    {0},
};

static const char *default_holder(struct scope *scope)
{
    const char *cluster =
        variable_text("SLURM_CLUSTER_NAME") ? variable_text("SLURM_CLUSTER_NAME") : "slurm";
    const char *array = variable_text("SLURM_ARRAY_JOB_ID");
    const char *task = variable_text("SLURM_ARRAY_TASK_ID");
    if (array && task)
        return scope_format(scope, "%s:%s_%s", cluster, array, task);
    if (variable_text("SLURM_JOB_ID"))
        return scope_format(scope, "%s:%s", cluster, variable_text("SLURM_JOB_ID"));

    /* Containers may share both a host name and a process ID. */
    const struct id nonce = id_random();
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return scope_format(scope, "%s:%d:%.8s", host, (int)getpid(), id_hex(&nonce).text);
}

bool holder_read(const struct invocation *call, json_t *claim, struct error *err)
{
    const char *holder = option_text(call, "holder");
    double ttl = 0;
    if (!option_number(call, "ttl", &ttl, err))
        return false;
    if (option_text(call, "ttl"))
        json_object_set_new(claim, "ttl", json_real(ttl));
    return fields_set_text(claim, "holder", holder ? holder : default_holder(call->scope), err);
}

bool holder_add_claim(const struct invocation *call, json_t *body, struct error *err)
{
    if (!option_flag(call, "claim"))
        return !(option_is_typed(call, "holder") || option_is_typed(call, "ttl")) ||
               error_set(err, ERROR_INPUT, "--holder and --ttl need --claim");
    json_object_set_new(body, "claim", json_object());
    return holder_read(call, json_object_get(body, "claim"), err);
}
