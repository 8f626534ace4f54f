#include "cli/launch/trainer_dir.h"

#include "base/buffer.h"
#include "config/formats/document.h"
#include "config/formats/pickle.h"
#include "config/members.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <fnmatch.h>
#include <fts.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_PICKLE MIB
#define PREFIX "checkpoint-"

/* What lies in a checkpoint, at any depth. */
struct contents {
    double bytes;
    double random_states;
    bool has_weights;
    bool has_optimizer;
    bool is_marked_incomplete;
    bool has_empty_file;
};

static bool is_checkpoint_name(const char *name)
{
    struct bytes step = bytes_of(name);
    return bytes_skip(&step, PREFIX) && step.size && strspn(step.data, "0123456789") == step.size;
}

static int is_checkpoint_entry(const struct dirent *entry)
{
    return is_checkpoint_name(entry->d_name);
}

json_t *trainer_dir_list(struct scope *scope, const char *directory)
{
    json_t *paths = scope_json(scope, json_array());
    const char *slash = strrchr(directory, '/');
    if (slash && is_checkpoint_name(slash + 1))
        json_array_append_new(paths, json_string(directory));

    struct dirent **entries = NULL;
    const int count = scandir(directory, &entries, is_checkpoint_entry, versionsort);
    for (int i = 0; i < count; i++) {
        json_array_append_new(paths, json_sprintf("%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return paths;
}

static bool matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static struct contents survey(const char *path)
{
    struct contents found = {0};
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *name = entry->fts_name;
        if (entry->fts_level > 0) {
            found.has_weights |=
                matches(name, "@(*.safetensors|*_model*.bin|*_model_fsdp*|*_model_states.pt)");
            found.has_optimizer |= matches(name, "@(*optimizer*|*_optim_states.pt)");
        }
        if (entry->fts_info != FTS_F)
            continue;
        found.bytes += (double)entry->fts_statp->st_size;
        found.random_states += matches(name, "rng_state*.pth");
        found.is_marked_incomplete |= matches(name, "checkpoint-is-incomplete.txt");
        found.has_empty_file |=
            entry->fts_statp->st_size == 0 && matches(name, "*.@(safetensors|bin|pt|pth)");
    }
    if (walk)
        fts_close(walk);
    return found;
}

static void release_archive(void *archive)
{
    archive_read_free(archive);
}

/* torch.save writes a zip file, with the object as a pickle in it. */
static bool read_saved_object(struct scope *scope, const char *path, json_t **value,
                              struct error *err)
{
    SCOPE(scratch);
    struct archive *zip = scope_adopt(&scratch, archive_read_new(), release_archive);
    struct archive_entry *entry;
    archive_read_support_format_zip_seekable(zip);
    if (archive_read_open_filename(zip, path, 64 * KIB) != ARCHIVE_OK)
        return error_set(err, ERROR_INPUT, "it is absent, or not as torch.save writes it");

    while (archive_read_next_header(zip, &entry) == ARCHIVE_OK) {
        if (!archive_entry_pathname(entry) || !matches(archive_entry_pathname(entry), "*/data.pkl"))
            continue;
        char *data = scope_alloc(&scratch, MAX_PICKLE);
        const la_ssize_t size = archive_read_data(zip, data, MAX_PICKLE);
        if (size >= 0)
            return pickle_read(scope, (struct bytes){data, (size_t)size}, value, err);
    }
    return error_set(err, ERROR_INPUT, "it holds no readable pickle");
}

bool trainer_dir_read(struct scope *scope, const char *path, struct trainer_checkpoint *checkpoint,
                      struct error *err)
{
    *checkpoint = (struct trainer_checkpoint){.path = path};
    /* The Trainer writes this file last. */
    const char *state = scope_format(scope, "%s/trainer_state.json", path);
    if (!document_load(scope, state, &checkpoint->state, err))
        return error_wrap(err, "half-written");
    if (member_number(checkpoint->state, "global_step", 0) <= 0)
        return error_set(err, ERROR_INPUT, "trainer_state.json has no global_step");
    if (!read_saved_object(scope, scope_format(scope, "%s/training_args.bin", path),
                           &checkpoint->arguments, err))
        return error_wrap(err, "training_args.bin");

    checkpoint->world_size =
        member_number(member_get(checkpoint->arguments, "distributed_state"), "num_processes", 0);
    if (checkpoint->world_size < 1)
        return error_set(err, ERROR_INPUT, "training_args.bin does not hold TrainingArguments");
    /* Without a length the Trainer sets this to sys.maxsize, which is read as a string. */
    checkpoint->has_epochs = !json_is_string(member_get(checkpoint->state, "num_train_epochs"));

    const struct contents found = survey(path);
    const bool is_full = !member_bool(checkpoint->arguments, "save_only_model", false);
    if (found.is_marked_incomplete || found.has_empty_file || !found.has_weights)
        return error_set(err, ERROR_INPUT, "half-written: %s",
                         found.is_marked_incomplete ? "it is marked so"
                         : found.has_empty_file     ? "a file is empty"
                                                    : "it has no weights");
    checkpoint->bytes = found.bytes;
    checkpoint->is_resumable = found.has_optimizer && found.random_states > 0;
    if (is_full && checkpoint->is_resumable && found.random_states < checkpoint->world_size)
        return error_set(err, ERROR_INPUT, "half-written: not every rank has saved its state");
    return true;
}

static bool has_stopped_early(const json_t *state)
{
    const json_t *stopper =
        member_get(member_get(state, "stateful_callbacks"), "EarlyStoppingCallback");
    return member_number(member_get(stopper, "attributes"), "early_stopping_patience_counter", 0) >=
           member_number(member_get(stopper, "args"), "early_stopping_patience", INFINITY);
}

static json_t *metrics_at(const json_t *state, double step)
{
    json_t *metrics = json_object(), *entry, *value;
    size_t index;
    const char *name;
    json_array_foreach (member_get(state, "log_history"), index, entry)
        if (member_number(entry, "step", -1) == step)
            json_object_foreach (entry, name, value)
                if (!matches(name, "@(epoch|step)") &&
                    (json_is_number(value) ||
                     (json_is_string(value) &&
                      matches(json_string_value(value), "@(NaN|Infinity|-Infinity)"))))
                    json_object_set(metrics, name, value);
    return metrics;
}

json_t *trainer_dir_record(struct scope *scope, const struct trainer_checkpoint *checkpoint)
{
    const json_t *state = checkpoint->state, *arguments = checkpoint->arguments;
    const double step = member_number(state, "global_step", 0);
    const bool is_last =
        step >= member_number(state, "max_steps", INFINITY) || has_stopped_early(state);
    const bool loads_best = member_bool(arguments, "load_best_model_at_end", false);
    const bool is_final = is_last && !loads_best;

    json_t *record = json_pack("{s:s, s:f, s:f, s:b, s:b, s:o}", "uri", checkpoint->path, "step",
                               step, "bytes", checkpoint->bytes, "final", is_final, "resumable",
                               checkpoint->is_resumable, "metrics", metrics_at(state, step));
    /* The script goes on with the best checkpoint's weights, so the last is not its result. */
    if (loads_best)
        json_object_set_new(record, "intermediate", json_true());
    if (member_number(state, "best_global_step", 0) == step)
        json_object_set_new(record, "best", json_true());
    /* A fractional budget is rounded up to a whole step. */
    double epoch = member_number(state, "epoch", 0);
    if (!is_final && member_number(arguments, "max_steps", 0) <= 0)
        epoch = fmin(epoch, member_number(arguments, "num_train_epochs", epoch));
    if (checkpoint->has_epochs && epoch > 0)
        json_object_set_new(record, "epoch", json_real(epoch));
    return scope_json(scope, record);
}

json_t *trainer_dir_best_metrics(struct scope *scope, const char *directory)
{
    const json_t *paths = trainer_dir_list(scope, directory);
    const char *path = json_string_value(json_array_get(paths, json_array_size(paths) - 1));
    struct trainer_checkpoint last;
    struct error ignored;
    if (!path || !trainer_dir_read(scope, path, &last, &ignored) ||
        !member_bool(last.arguments, "load_best_model_at_end", false))
        return NULL;
    const double step = member_number(last.state, "best_global_step", 0);
    return scope_json(scope, metrics_at(last.state, step));
}
