#include "cli/project/machine.h"

#include "cli/command.h"
#include "cli/output/print.h"
#include "cli/project/helper.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/variables.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define WORD(words) "(^|[^[:alnum:]_.-])(" words ")([[:space:]]|$)"
#define LAUNCHER                                                                                   \
    WORD("torchrun|torch.distributed.(run|launch)|deepspeed|accelerate[ -]+launch|"                \
         "accelerate.commands.launch|tune +run")
/* Any mention of the list but one that sets it. */
#define READS_GPUS "_VISIBLE_DEVICES([^]\"'=]|[\"'][^]]|[\"']] *[^ =]|[\"']] *==)"
#define COUNTS_THREADS                                                                             \
    "([Tt]hreads|thread_?(count|pool_(size|info))|(pa|pyarrow)\\.cpu_count) *\\(\\)"
#define COUNT_OPTION "--(nproc[-_]per[-_]node|num[-_]processes|num[-_]gpus)[= ]+[\"']?"

static size_t count_gpus(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible)
        visible = getenv("ROCR_VISIBLE_DEVICES");
    if (!visible)
        visible = getenv("SLURM_JOB_GPUS");
    if (visible) {
        size_t count = *visible && *visible != '-';
        for (const char *comma = visible; (comma = strchr(comma, ',')); comma++)
            count++;
        return count;
    }
    glob_t devices;
    const size_t count = glob("/dev/nvidia[0-9]*", 0, NULL, &devices) == 0 ? devices.gl_pathc : 0;
    globfree(&devices);
    return count;
}

/* A job that opens the GPU's driver is seen to. This is for one that has no GPU yet, or is unseen.
 */
static bool counts_gpus(const char *text)
{
    static const char *const signs[] = {
        "device_count",     "nn.DataParallel", "jax.devices",           "local_devices",
        "MirroredStrategy", "nvidia-smi",      "list_physical_devices", "GetDeviceCount",
        "SLURM_JOB_GPUS",   "SLURM_STEP_GPUS"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

void machine_add_for_source(const char *text, json_t *names)
{
    if (counts_gpus(text) || (strstr(text, "_VISIBLE_DEVICES") && script_matches(text, READS_GPUS)))
        json_array_append_new(names, json_string("machine:gpus"));
    if (strstr(text, "cpu_count("))
        json_array_append_new(names, json_string("machine:cpus"));
    if (strstr(text, "sched_getaffinity(") || strstr(text, "process_cpu_count("))
        json_array_append_new(names, json_string("machine:nproc"));
    /* A library takes its number of threads from variables that otherwise never count. */
    if ((strcasestr(text, "thread") || strstr(text, "cpu_count(")) &&
        script_matches(text, COUNTS_THREADS)) {
        json_array_append_new(names, json_string("machine:nproc"));
        json_array_append_new(names, json_string("machine:threads"));
    }
    /* Each task of srun may be a launch of its own, with its rank for a fold or a seed. */
    if (strstr(text, "SLURM_PROCID"))
        json_array_append_new(names, json_string("machine:SLURM_PROCID"));
}

void machine_add_for_script(const char *text, json_t *names)
{
    machine_add_for_source(text, names);
    const bool has_launcher = script_matches(text, LAUNCHER);
    const bool is_left_open = script_matches(text, COUNT_OPTION "[^0-9\"' =]");
    if (has_launcher)
        json_array_append_new(names, json_string("machine:launcher"));
    if (is_left_open || (has_launcher && !script_matches(text, COUNT_OPTION "[0-9]")))
        json_array_append_new(names, json_string("machine:gpus"));
    if (script_matches(text, COUNT_OPTION "cpu") ||
        (script_matches(text, COUNT_OPTION "auto") && !count_gpus()))
        json_array_append_new(names, json_string("machine:cpus"));
    if (script_matches(text, "(\\$\\(|`)nproc[ )`]")) {
        json_array_append_new(names, json_string("machine:nproc"));
        json_array_append_new(names, json_string("env:OMP_NUM_THREADS"));
    }
    if (has_launcher || script_matches(text, WORD("srun|mpirun|mpiexec")))
        json_array_append_new(names, json_string("machine:tasks"));
}

/* Where accelerate looks for its settings unless it is given --config_file. */
static const char *accelerate_config(struct scope *scope)
{
    const char *cache = variable_text("XDG_CACHE_HOME"), *own = variable_text("HF_HOME");
    if (!cache)
        cache = scope_format(scope, "%s/.cache", getenv("HOME") ? getenv("HOME") : "");
    if (!own)
        own = scope_format(scope, "%s/huggingface", cache);
    return scope_format(scope, "%s/accelerate/default_config.yaml", own);
}

static const char *launcher_digest(struct scope *scope, const struct project *project)
{
    const char *config = inputs_digest(scope, project, accelerate_config(scope));
    const char *variables = variables_digest_matching(
        scope,
        "@(@(ACCELERATE|FSDP|MEGATRON_LM|PARALLELISM_CONFIG)_*|PET_@(NPROC_PER_NODE|NNODES))");
    return config ? inputs_text_digest(scope,
                                       bytes_of(scope_format(scope, "%s %s", config, variables)))
                  : NULL;
}

/* Of what git prints. The repository's own settings could otherwise name a program for it to run.
 */
static const char *digest_of_git(struct scope *scope, const struct project *project,
                                 const char *const options[5])
{
    const char *const words[] = {
        "git",      "-C",       project->root, "-c", "core.fsmonitor=", options[0], options[1],
        options[2], options[3], options[4],    NULL};
    struct bytes output;
    struct error ignored;
    return path_version(path_join(scope, project->root, ".git")) &&
                   helper_run(scope, words, bytes_of(""), &output, &ignored)
               ? inputs_text_digest(scope, output)
               : "none";
}

static const char *count_of(const char *variable)
{
    return variable_text(variable) ? variable_text(variable) : "1";
}

static const char *locale_of(struct scope *scope, const char *category)
{
    const char *const variables[] = {"LC_ALL", category, "LANG"};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (variable_text(variables[i]))
            return print_safe(scope, bytes_of(variable_text(variables[i])));
    return "C";
}

const char *machine_digest(struct scope *scope, const struct project *project, const char *part)
{
    if (strcmp(part, "gpus") == 0)
        return scope_format(scope, "%zu", count_gpus());
    if (strcmp(part, "cpus") == 0)
        return scope_format(scope, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    cpu_set_t allowed;
    if (strcmp(part, "nproc") == 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return scope_format(scope, "%d", CPU_COUNT(&allowed));
    if (strcmp(part, "tasks") == 0)
        return scope_format(scope, "%s on %s", count_of("SLURM_NTASKS"),
                            count_of("SLURM_JOB_NUM_NODES"));
    if (strcmp(part, "SLURM_PROCID") == 0)
        return variable_text(part) ? variable_text(part) : "0";
    if (strcmp(part, "locale") == 0)
        return scope_format(scope, "%s %s", locale_of(scope, "LC_CTYPE"),
                            locale_of(scope, "LC_COLLATE"));
    if (strcmp(part, "settings") == 0)
        return variables_digest_library_settings(scope, project);
    if (strcmp(part, "variables") == 0)
        return variables_digest_names(scope, project);
    if (strcmp(part, "threads") == 0)
        return variables_digest_matching(scope, "@(*_THREADS|OMP_THREAD_LIMIT)");
    if (strcmp(part, "directory") == 0)
        return inputs_text_digest(scope,
                                  bytes_of(scope_format(scope, "%s/%s", basename(project->root),
                                                        basename(project->cwd))));
    if (strcmp(part, "output") == 0)
        return inputs_text_digest(scope, bytes_of(basename(project->output_dir)));
    if (strcmp(part, "path") == 0)
        return inputs_text_digest(scope, bytes_of(project->cwd));
    if (strcmp(part, "branch") == 0)
        return digest_of_git(scope, project, (const char *[5]){"symbolic-ref", "-q", "HEAD"});
    if (strcmp(part, "commit") == 0)
        return digest_of_git(
            scope, project,
            (const char *[5]){"describe", "--always", "--tags", "--long", "--abbrev=40"});
    if (strcmp(part, "refs") == 0) {
        const char *refs = digest_of_git(scope, project, (const char *[5]){"show-ref"});
        const char *settings = digest_of_git(scope, project, (const char *[5]){"config", "-l"});
        return inputs_text_digest(scope, bytes_of(scope_format(scope, "%s %s", refs, settings)));
    }
    if (strcmp(part, "status") == 0)
        return digest_of_git(scope, project,
                             (const char *[5]){"--no-optional-locks", "status", "--porcelain"});
    if (strcmp(part, "changes") == 0)
        return digest_of_git(scope, project,
                             (const char *[5]){"diff-index", "-p", "--no-textconv", "HEAD"});
    if (strcmp(part, "libraries") == 0)
        return variables_digest_for_libraries(scope, project);
    return strcmp(part, "launcher") == 0 ? launcher_digest(scope, project) : NULL;
}
