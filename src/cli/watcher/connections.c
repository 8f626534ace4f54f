#include "cli/watcher/connections.h"

#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "config/members.h"

#include <curl/curl.h>
#include <stdlib.h>

enum {
    COMMIT_DIGITS = 40
};

void connections_open(struct scope *scope, struct connections *connections)
{
    *connections = (struct connections){.names = scope_json(scope, json_object()),
                                        .ports = scope_json(scope, json_object()),
                                        .hosts = scope_json(scope, json_object()),
                                        .listeners = scope_json(scope, json_object()),
                                        .commits = scope_json(scope, json_object()),
                                        .receipts = scope_json(scope, json_object()),
                                        .local = scope_json(scope, json_object())};
}

static bool is_loopback(const char *host)
{
    return name_matches(host, "@(localhost|?(::ffff:)127.+([0-9.])|::1|\\[::1\\]|0.0.0.0|::)");
}

static bool url_leads_to(const char *url, const char *host, const char *port)
{
    CURLU *parsed = curl_url();
    char *its_host = NULL, *its_port = NULL;
    const bool is_same =
        url && curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_HOST, &its_host, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_PORT, &its_port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
        strcmp(its_port, port) == 0 &&
        (strcasecmp(its_host, host) == 0 || (is_loopback(its_host) && is_loopback(host)));
    curl_free(its_host);
    curl_free(its_port);
    curl_url_cleanup(parsed);
    return is_same;
}

/* Jobs mostly only report to trackers and to chat rooms. */
static bool is_listener(const char *host, const char *port)
{
    return url_leads_to(getenv("MLFLOW_TRACKING_URI"), host, port) ||
           url_leads_to(getenv("WANDB_BASE_URL"), host, port) ||
           name_matches(host,
                        "?(*.)@(wandb.ai|comet.com|comet.ml|neptune.ai|sentry.io|hooks.slack.com)");
}

/* `callers` has the program or library that connected, and then Python's installed functions as
 * MODULE:FUNCTION, from the innermost out. The first one that is known decides. */
static bool has_safe_caller(const struct project *project, char *callers)
{
    SCOPE(scope);
    for (const char *caller; (caller = strsep(&callers, " "));) {
        const char *package = scope_text(&scope, (struct bytes){caller, strcspn(caller, ".:")});
        if (project_lists(project, "network_readers", caller))
            return false;
        if (project_lists(project, "network_safe_callers", caller) ||
            (strchr(caller, ':') && project_lists(project, "network_safe_packages", package)))
            return true;
    }
    return false;
}

static void note_connection(struct connections *connections, const struct watch_plan *plan,
                            const char *address, char *rest)
{
    SCOPE(scope);
    const char *port = strsep(&rest, " "), *side = strsep(&rest, " ");
    const char *name = member_text(connections->names, address);
    const char *host = print_safe(&scope, bytes_of(name ? name : address));
    if (rest && strstr(rest, " huggingface_hub.") &&
        !json_object_get(plan->project->vouched, host)) {
        connections->has_reached_hub = true;
        connections->has_asked_hub |=
            name_matches(rest, "* "
                               "huggingface_hub.+([a-z_.]):@(get_hf_file_metadata|+([a-z])_info|"
                               "list_repo_+([a-z]))?( *)");
    }
    if (!side || has_safe_caller(plan->project, rest) || url_leads_to(plan->service, host, port) ||
        url_leads_to(plan->service, address, port) ||
        json_object_get(plan->project->vouched, host) ||
        json_object_get(plan->project->vouched, address))
        return;
    if (is_listener(host, port) || is_listener(address, port))
        path_set_add(connections->listeners, host);
    else if (strcmp(side, "local") == 0 || is_loopback(address))
        json_object_set_new(connections->local, port, json_string(host));
    else
        path_set_add(connections->hosts, host);
}

void connections_note(struct connections *connections, const struct watch_plan *plan,
                      enum event_kind kind, const char *text)
{
    SCOPE(scope);
    char *rest = scope_text(&scope, bytes_of(text));
    const char *first = strsep(&rest, " ");
    if (kind == EVENT_LISTEN)
        path_set_add(connections->ports, first);
    else if (kind == EVENT_CONNECT)
        note_connection(connections, plan, first, rest);
    else if (rest)
        json_object_set_new_nocheck(connections->names, first, json_string_nocheck(rest));
}

void connections_note_file(struct connections *connections, const struct event *event,
                           const char *path)
{
    const char *name = strstr(path, "/refs/") ? basename(path) : NULL;
    connections->has_used_branch |= name &&
                                    name_matches(path, "*/@(models|datasets|spaces)--*/refs/*") &&
                                    strspn(name, "0123456789abcdef") != COMMIT_DIGITS;
    const char *snapshot = strstr(path, "/snapshots/");
    if (snapshot && name_matches(path, "*/@(models|datasets|spaces)--*/snapshots/*")) {
        snapshot += strlen("/snapshots/");
        if (strcspn(snapshot, "/") == COMMIT_DIGITS)
            json_object_setn_nocheck(connections->commits, snapshot, COMMIT_DIGITS, json_true());
    }
    if (event->version != VERSION_ABSENT && strstr(path, "/huggingface/download/") &&
        name_matches(path, "*.metadata"))
        path_set_add(connections->receipts, path);
}

/* Whether the job spells the commit of everything that it took from a hub. */
static bool spells_commits(const struct connections *connections, const char *spelling)
{
    const char *key;
    const json_t *unused;
    json_object_foreach (connections->commits, key, unused)
        if (!strstr(spelling, key))
            return false;
    json_object_foreach (connections->receipts, key, unused) {
        SCOPE(scope);
        const char *text = script_load(&scope, key);
        if (strcspn(text, "\n") != COMMIT_DIGITS ||
            !memmem(spelling, strlen(spelling), text, COMMIT_DIGITS))
            return false;
    }
    return script_matches(spelling, "(^|[^[:xdigit:]])[0-9a-f]{40}([^[:xdigit:]]|$)");
}

static void add_host(const char *host, json_t *inputs)
{
    SCOPE(scope);
    json_object_set_new(inputs, scope_format(&scope, "network:%s", host),
                        json_string(INPUT_STREAM));
}

/* The files that a hub gave count, but the next launch may find that a branch has moved on. A
 * download into a directory of the job's own notes no branch, so there the job must spell a commit.
 */
static void add_hub(const struct connections *connections, const struct watch_plan *plan,
                    json_t *inputs)
{
    SCOPE(scope);
    static const char *const switches[] = {"env:HF_HUB_OFFLINE", "env:TRANSFORMERS_OFFLINE"};
    const bool is_unpinned =
        (connections->has_reached_hub && connections->has_used_branch) ||
        (connections->has_asked_hub && !spells_commits(connections, plan->spelling.data));
    if (json_object_get(plan->project->vouched, "hub"))
        return;
    if (is_unpinned)
        add_host("hub", inputs);
    for (size_t i = 0; connections->has_used_branch && i < ARRAY_LEN(switches); i++)
        json_object_set_new(inputs, switches[i],
                            json_string(inputs_digest(&scope, plan->project, switches[i])));
}

void connections_add_inputs(const struct connections *connections, const struct watch_plan *plan,
                            bool uses_replies, json_t *inputs)
{
    const char *key;
    const json_t *value;
    add_hub(connections, plan, inputs);
    json_object_foreach (connections->hosts, key, value)
        add_host(key, inputs);
    json_object_foreach (uses_replies ? connections->listeners : NULL, key, value)
        add_host(key, inputs);
    /* A worker may try to reach the job's own server before that listens, so this is told last. */
    json_object_foreach (connections->local, key, value)
        if (!json_object_get(connections->ports, key))
            add_host(json_string_value(value), inputs);
}
