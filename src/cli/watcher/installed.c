#include "cli/watcher/installed.h"

#include "cli/project/editable.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The name in capitals that `text` begins with, or NULL. */
static const char *name_at(struct scope *scope, const char *text)
{
    const size_t size = strspn(text, CAPITALS "0123456789_");
    return size > 1 && strchr(CAPITALS, *text) ? scope_text(scope, (struct bytes){text, size})
                                               : NULL;
}

static void add_expanded(struct ledger *ledger, const char *text)
{
    for (const char *at = text; (at = strchr(at, '$'));) {
        SCOPE(scope);
        at += 1 + strspn(at + 1, "{#");
        const char *name = name_at(&scope, at);
        if (name)
            ledger_add_variable(ledger, name);
    }
}

static void add_quoted(struct ledger *ledger, const char *start, const char *end)
{
    for (const char *at = start; at < end; at++) {
        SCOPE(scope);
        const char *name = *at == '"' || *at == '\'' ? name_at(&scope, at + 1) : NULL;
        const char *after = name ? at + 1 + strlen(name) : NULL;
        /* PyTorch's compiler has hundreds, which would crowd every record. */
        if (name && name_matches(name, "TORCH@(INDUCTOR|DYNAMO)_*"))
            name = scope_text(&scope, (struct bytes){name, strcspn(name, "_") + 1});
        /* One that ends in an underscore is the start of names that are computed. */
        if (name && name_matches(name, "*_"))
            ledger_add_variable(ledger, scope_format(&scope, "%s*", name));
        else if (name && *after == *at)
            ledger_add_variable(ledger, name);
    }
}

/* Packages read variables through functions of their own, such as parse_flag_from_env, and keep
 * their names in constants such as SEED_ENV_VAR. So any statement with "env" in it will do. */
static void add_looked_up(struct ledger *ledger, const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "env"));) {
        const char *newline = memrchr(text, '\n', (size_t)(at - text));
        at = strchrnul(at, '\n');
        if (*at && at[-1] == '(')
            at = strchrnul(at + 1, '\n');
        add_quoted(ledger, newline ? newline : text, at);
    }
}

/* The common packages have thousands of other words in capitals, which would crowd every record. */
static bool looks_up_computed_names(const char *path, const char *text)
{
    return (strstr(text, "environ") || strstr(text, "getenv")) &&
           !name_matches(path, "*-packages/@(torch*|transformers|accelerate|deepspeed|*lightning*|"
                               "datasets|huggingface_hub|numpy|scipy|pandas|jax|tensorflow|keras|"
                               "triton|matplotlib|botocore|setuptools|pip)/*") &&
           script_matches(text, "(environ(\\.get\\(|\\[)|getenv\\()[^\"']|in (os\\.)?environ");
}

void installed_add_variables(struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    if (json_object_get(ledger->installed, path))
        return;
    path_set_add(ledger->installed, path);
    if (name_matches(path, "*/@(wandb|mlflow|comet_ml|neptune|clearml|aim|sentry_sdk|expid)/*"))
        return;
    const bool is_python = source_is_python(path);
    const char *text = is_python || source_is_shell(path) ? script_load(&scope, path) : "";
    if (!is_python)
        add_expanded(ledger, text);
    else if (looks_up_computed_names(path, text))
        add_quoted(ledger, text, text + strlen(text));
    else
        add_looked_up(ledger, text);
}

void installed_add_built_in(struct ledger *ledger, const char *program)
{
    /* Those of make's implicit rules, and its own options. */
    static const char *const of_make[] = {
        "AR",      "ARFLAGS",   "AS",        "ASFLAGS",     "CC",     "CFLAGS",
        "CPP",     "CPPFLAGS",  "CXX",       "CXXFLAGS",    "FC",     "FFLAGS",
        "LDFLAGS", "LDLIBS",    "LFLAGS",    "LOADLIBES",   "YFLAGS", "TARGET_ARCH",
        "VPATH",   "MAKEFILES", "MAKEFLAGS", "GNUMAKEFLAGS"};
    SCOPE(scope);
    for (size_t i = 0; name_matches(program, "?(g)make") && i < ARRAY_LEN(of_make); i++)
        ledger_add_name(ledger, scope_format(&scope, "env:%s", of_make[i]));
}

void installed_add_activation(struct ledger *ledger, const struct event *event, const char *path)
{
    if (event->kind == EVENT_READ && name_matches(path, "*/bin/?(post)activate"))
        ledger_add_settings(ledger, path, event->version);
    if (!strstr(path, "/conda") ||
        !name_matches(path, "*/@(etc/conda/@(activate|env_vars).d?(/*)|conda-meta/state)"))
        return;
    /* As text, since they are not the job's code, whose labels and imports are followed. */
    ledger_add(ledger, event->kind == EVENT_LIST ? EVENT_LIST : EVENT_TEXT, path, event->version);
    if (event->kind == EVENT_READ)
        installed_add_variables(ledger, path);
}

void installed_add_editables(struct ledger *ledger)
{
    SCOPE(scope);
    const struct project *project = ledger->plan->project;
    json_t *code = scope_json(&scope, json_copy(ledger->plan->code)), *unused;
    const char *name, *path;
    json_object_foreach (ledger->inputs, name, unused) {
        struct bytes rest = bytes_of(name);
        if (bytes_skip(&rest, "code:"))
            path_set_add(code, project_path_of(&scope, project, rest.data));
    }
    json_object_foreach (ledger->pointers, path, unused) {
        name = scope_format(&scope, "editable:%s", basename(path));
        const char *own_name = project_name_of(&scope, project, path);
        if (json_object_get(ledger->inputs, name) || json_object_get(ledger->inputs, own_name) ||
            !editable_leads_to(path, code))
            continue;
        /* If the job has found another Python by itself, only that very file can tell. */
        const char *found = editable_find(&scope, project, basename(path));
        if (found && path_version(found) == path_version(path))
            json_object_set_new(ledger->inputs, name,
                                json_string(editable_digest(&scope, project, found)));
        else
            ledger_add_name(ledger, own_name);
    }
}
