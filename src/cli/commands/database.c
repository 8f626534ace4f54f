#include "cli/input/home.h"
#include "cli/launch/job.h"
#include "localdb/cluster.h"

static bool run_on_database(struct invocation *call, struct error *err)
{
    /* Refuse, or a nightly back-up would go on dumping the private database after the team has
     * moved to a shared one. */
    if (variable_text("EXPID_DATABASE"))
        return error_set(err, ERROR_INPUT,
                         "EXPID_DATABASE names a shared database; run the command on that, or "
                         "unset it to reach the private one");

    const char *directory;
    struct job job;
    if (!home_directory(call, &directory, err) ||
        !cluster_visit(call->scope, directory, option_flag(call, "new"), err) ||
        !job_start(&job, call->operands, (const char *[]){NULL}, err))
        return false;
    while (!job_wait(&job, 60))
        continue;
    job_release(&job);
    call->status = job.status;
    return true;
}

static const struct command_option options[] = {
    {"new", NULL, "make an empty database, where there is none, to restore into"},
    {0},
};

const struct command database_command = {
    .name = "database",
    .operands = "-- COMMAND...",
    .summary = "Run psql, pg_dump or the like on the private PostgreSQL",
    .details = "PGHOST and its kin lead the command there. If no server is running, PostgreSQL\n"
               "runs alone for as long as the command does. The exit status is the command's.",
    .example = "expid database -- pg_dump --format=custom >expid.dump",
    .options = {options, home_options},
    .run = run_on_database,
};
