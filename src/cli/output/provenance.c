#include "cli/output/provenance.h"

#include "base/buffer.h"
#include "cli/output/print.h"
#include "cli/output/table.h"
#include "config/members.h"

#include <fnmatch.h>
#include <stdio.h>

static const char *describe_remote(struct scope *scope, const json_t *git)
{
    return describe_value(scope, member_get(git, "remote"));
}

static const char *describe_commit(struct scope *scope, const json_t *git)
{
    const char *branch = member_text(git, "branch");
    return git ? scope_format(scope, "%s%s%s, %s", member_text(git, "commit"), branch ? " on " : "",
                              branch ? branch : "",
                              member_bool(git, "dirty", false) ? "with uncommitted changes"
                                                               : "clean")
               : NULL;
}

static const char *describe_changes(struct scope *scope, const json_t *provenance)
{
    const char *path = member_text(member_get(provenance, "changes"), "path");
    if (!member_get(provenance, "patch"))
        return path;
    return path ? scope_format(scope, "%s, and stored", path) : "stored";
}

/* A word that is not plain is put in quotes, so that one can see where it ends. */
static const char *describe_command(struct scope *scope, const json_t *launch)
{
    struct buffer text = {.scope = scope};
    size_t index;
    const json_t *word;
    json_array_foreach (member_get(launch, "command"), index, word) {
        const char *at = json_string_value(word);
        const bool is_plain = fnmatch("+([[:alnum:]_@%+=:./{}-])", at, FNM_EXTMATCH) == 0;
        buffer_add(&text, index ? " " : "");
        buffer_add(&text, is_plain ? "" : "'");
        for (; *at; at++)
            if (*at == '\'')
                buffer_add(&text, "'\\''");
            else
                buffer_add_char(&text, *at);
        buffer_add(&text, is_plain ? "" : "'");
    }
    return text.size ? buffer_text(&text) : NULL;
}

static const char *describe_directory(struct scope *scope, const json_t *launch)
{
    return describe_value(scope, member_get(launch, "directory"));
}

static const char *describe_keys(struct scope *scope, const json_t *variables)
{
    json_t *names = scope_json(scope, json_array()), *digest;
    const char *name;
    json_object_foreach ((json_t *)variables, name, digest)
        if (strcmp(json_string_value(digest), "absent") != 0)
            json_array_append_new(names, json_string(name));
    return describe_words(scope, names);
}

/* An environment has hundreds, so this names those that most often change a result. */
static const char *describe_packages(struct scope *scope, const json_t *packages)
{
    static const char *const chief[] = {"python",       "torch",     "jax",  "tensorflow",
                                        "transformers", "lightning", "numpy"};
    struct buffer text = {.scope = scope};
    for (size_t i = 0; i < ARRAY_LEN(chief); i++)
        if (member_text(packages, chief[i]))
            buffer_format(&text, "%s %s, ", chief[i], member_text(packages, chief[i]));
    buffer_format(&text, "%zu in all; --json lists them", json_object_size(packages));
    return packages ? buffer_text(&text) : NULL;
}

static void print_machine(const json_t *machine)
{
    static const struct column columns[] = {
        {"host", "host", describe_value},     {"system", "system", describe_value},
        {"cpu", "cpu", describe_value},       {"cpus", "cpus", describe_value},
        {"gpus", "gpus", describe_value},     {"visible gpus", "visible", describe_value},
        {"driver", "driver", describe_value}, {0}};
    table_print_record(machine, columns);
}

static void print_data(const json_t *provenance)
{
    SCOPE(scope);
    const char *id;
    const json_t *path;
    json_object_foreach (member_get(provenance, "data"), id, path)
        table_print_field("data", json_string_value(path));
    if (member_get(provenance, "corpus"))
        table_print_field("corpus", describe_pairs(&scope, member_get(provenance, "corpus")));
}

void provenance_print(const char *claim, const json_t *provenance)
{
    static const struct column columns[] = {
        {"remote", "git", describe_remote},
        {"commit", "git", describe_commit},
        {"changes", NULL, describe_changes},
        {"command", "launch", describe_command},
        {"directory", "launch", describe_directory},
        {"variables", "variables", describe_keys},
        {"packages", "packages", describe_packages},
        {"slurm job", "job", describe_pairs},
        {0},
    };
    if (!provenance)
        return;
    putchar('\n');
    print_line("Provenance of attempt %.12s:", claim);
    table_print_record(provenance, columns);
    print_machine(member_get(provenance, "machine"));
    print_data(provenance);

    size_t index;
    const json_t *tracker;
    json_array_foreach (member_get(provenance, "trackers"), index, tracker) {
        SCOPE(scope);
        table_print_field("tracker", describe_pairs(&scope, tracker));
    }
}
