/* Getting data in: a whole export, or a part of one after its first line. */
#include "api/routes.h"

#include "api/formats/export_format.h"
#include "api/formats/provenance_part.h"
#include "api/resources/equivalences.h"
#include "api/resources/results.h"
#include "config/formats/json.h"
#include "config/tree.h"
#include "identity/secrets/leaks.h"
#include "identity/secrets/secrets.h"
#include "store/transfer/import.h"

#include <math.h>

struct reading {
    struct call *call;
    struct bytes rest;
    bool is_part;
    int64_t offset; /* how many lines of the file are left out after the first */
    int64_t number; /* of the current line, in the file */
};

/* A file's name is no field's name, so one such as token.json does not make its digest a secret. */
static bool check_digests(const struct reading *reading, const json_t *line, const char *member,
                          struct error *err)
{
    SCOPE(scope);
    const struct profile *profile = call_default_profile(reading->call);
    const char *name;
    json_t *digest;
    json_object_foreach (member_get(line, member), name, digest)
        if (!bytes_are(secrets_mask_text(&scope, profile, bytes_of(name)), name) ||
            !bytes_equal(secrets_mask_text(&scope, profile, tree_bytes(digest)),
                         tree_bytes(digest)))
            return error_at(err, PLACE_KEY(NULL, member), "an input carries a credential");
    return true;
}

static bool add_record(struct import *import, const char *type, json_t *record, struct error *err)
{
    /* The API masks nothing in these, so a registry's own export may have any word there. */
    static const char *const exempt[] = {"author",      "name",   "tag",     "add_tags",
                                         "remove_tags", "scheme", "metrics", "location",
                                         "digests",     "files",  "edited",  NULL};
    const struct reading *reading = import->context;
    if (!leaks_check_record(import->settings->catalog, record, exempt, err) ||
        !check_digests(reading, record, "digests", err) ||
        !check_digests(reading, record, "files", err) ||
        !check_digests(reading, record, "edited", err))
        return false;
    leaks_clean_prose(import->settings->catalog, record, NULL);
    import_add_record(import, reading->number, type, record);
    return true;
}

/* `record` is an output's line, or a checkpoint's record with the same members added. */
static bool add_result(struct import *import, const char *type, json_t *record, struct error *err)
{
    const struct reading *reading = import->context;
    struct result result;
    if (!result_read(reading->call, record, &result, err) ||
        !result_read_copies(reading->call, record, "copies", err))
        return false;
    if (!member_get(record, "copies"))
        json_object_del(record, "copies");
    json_object_set_new(record, "location", json_string(result.location));
    return add_record(import, type, record, err);
}

/* An export leaves out what follows from the rest of a record. */
static bool add_outcome(struct import *import, const struct node *node, json_t *record,
                        struct error *err)
{
    struct checkpoint checkpoint = {
        .position = {member_number(record, "epoch", NAN), member_number(record, "step", NAN)},
        .final = member_bool(record, "final", false),
        .intermediate = member_bool(record, "intermediate", false),
    };
    struct id run = {0};
    node_parent(node, "run", &run);
    if (!derivation_find_budget(&import->derivation, &run, &checkpoint.budget, err))
        return false;
    json_object_set_new(record, "outcome", json_pack("s?", checkpoint_outcome(&checkpoint)));
    return true;
}

static bool add_part(struct import *import, json_t *line, struct error *err)
{
    const struct reading *reading = import->context;
    if (!part_check_exported(import->settings->catalog, member_text(line, "name"),
                             tree_bytes(member_get(line, "content")), err))
        return false;
    import_add_record(import, reading->number, "part", line);
    return true;
}

static bool add_checkpoint(struct import *import, const struct node *node, json_t *line,
                           struct error *err)
{
    json_t *record = json_object_get(line, "result");
    static const char *const copied[] = {"id", "author", "created"};
    for (size_t i = 0; i < ARRAY_LEN(copied); i++)
        json_object_set(record, copied[i], json_object_get(line, copied[i]));
    json_object_set(record, "node", json_object_get(node->parents, "run"));
    json_object_update(record, node->config);
    if (!add_outcome(import, node, record, err))
        return false;
    return add_result(import, "checkpoint", record, err) ||
           call_blame(err, PLACE_KEY(NULL, "result"));
}

static bool seal_redacted(struct scope *scope, const json_t *line, struct node *node,
                          struct error *err)
{
    json_t *sealed;
    id_parse(tree_bytes(member_get(line, "id")), &node->id);
    node_seal_redacted(scope, node);
    return json_read(scope, node->preimage, &sealed, err) &&
           (tree_equal(member_get(sealed, "redacted"), member_get(line, "redacted")) ||
            error_at(err, PLACE_KEY(NULL, "redacted"), "does not go with the node's content"));
}

/* A node is left for later, since its ID has to be checked first. */
static json_t *redact_line(struct redactor *redactor, json_t *line)
{
    const char *type = member_text(line, "type");
    if (strcmp(type, "node") == 0 && member_get(line, "result")) {
        json_object_set(line, "result", redact_tree(redactor, member_get(line, "result")));
    } else if (strcmp(type, "part") == 0) {
        const struct bytes content = redact_json(redactor, tree_bytes(member_get(line, "content")));
        json_object_set_new(line, "content", json_stringn(content.data, content.size));
    } else if (strcmp(type, "node") != 0) {
        return redact_tree(redactor, line);
    }
    return line;
}

static bool add_node(struct import *import, struct scope *scope, json_t *line, struct error *err)
{
    const struct reading *reading = import->context;
    struct node node = {
        .kind = member_text(line, "kind"),
        .rules = member_text(line, "rules"),
        .config = member_get(line, "config"),
        .parents = member_get(line, "parents"),
        .taken = member_get(line, "taken"),
    };
    if (member_number(line, "expid", 0) != 1)
        return error_at(err, PLACE_KEY(NULL, "expid"), "is an ID scheme that this expid lacks");
    if (!member_get(line, "redacted"))
        node_seal(scope, &node);
    else if (!seal_redacted(scope, line, &node, err))
        return false;
    if (strcmp(id_hex(&node.id).text, member_text(line, "id")) != 0)
        return error_at(err, PLACE_KEY(NULL, "id"),
                        "is not that of the node's content, which is %s", id_hex(&node.id).text);

    const bool is_checkpoint = strcmp(node.kind, "checkpoint") == 0;
    if (is_checkpoint != (member_get(line, "result") != NULL))
        return error_at(err, PLACE_KEY(NULL, "result"), "a checkpoint has this, and no other node");
    return import_add_node(import, reading->number, &node, member_text(line, "author"),
                           member_text(line, "created"), err) &&
           (!is_checkpoint || add_checkpoint(import, &node, line, err));
}

static bool add_line(struct import *import, struct bytes text, struct error *err)
{
    SCOPE(scope);
    json_t *line;
    if (!format_read_line(&scope, text, &line, err))
        return false;

    line = redact_line(&(struct redactor){&scope, .all = import->redactions}, line);
    const char *type = member_text(line, "type");
    if (strcmp(type, "node") == 0)
        return add_node(import, &scope, line, err);
    if (strcmp(type, "part") == 0)
        return add_part(import, line, err);
    if (strcmp(type, "equivalence") == 0 && !equivalences_check_terms(line, err))
        return false;
    if (strcmp(type, "output") == 0)
        return add_result(import, type, line, err);
    return strcmp(type, "end") == 0 || add_record(import, type, line, err);
}

/* The next line that is not blank, or no data. */
static struct bytes next_line(struct reading *reading)
{
    struct bytes line = {0};
    for (; !line.data && reading->rest.size; reading->number++)
        line = format_take_line(&reading->rest);
    return line;
}

static bool check_whole(struct reading ahead, struct bytes head, struct error *err)
{
    struct bytes last = head;
    size_t count = 1;
    for (struct bytes line; (line = next_line(&ahead)).data; count++)
        last = line;
    return format_check_end(last, count, err);
}

static bool blame_line(const struct reading *reading, struct error *err)
{
    err->pointer[0] = '\0'; /* It would lead into the line, and not the body. */
    return error_wrap(err, "line %lld", (long long)(reading->number ? reading->number : 1));
}

static bool feed(struct import *import, struct error *err)
{
    SCOPE(scope);
    struct reading *reading = import->context;
    const struct bytes head = next_line(reading);
    json_t *first;
    if (!format_read_head(&scope, head, &first, err))
        return blame_line(reading, err);
    if (!reading->is_part && !check_whole(*reading, head, err))
        return false;
    if (!import_begin(import, first, err))
        return blame_line(reading, err);

    reading->number += reading->offset;
    for (struct bytes line; (line = next_line(reading)).data;)
        if (!add_line(import, line, err))
            return blame_line(reading, err);
    return true;
}

bool import_registry(struct call *call, struct error *err)
{
    double offset = -1;
    if (!call_number(call, "offset", &offset, err))
        return false;
    if (offset > 1e15 || offset != (double)(int64_t)offset)
        return error_set(err, ERROR_INPUT, "'offset' must be a number of lines");

    struct reading *reading = SCOPE_NEW(call->scope, struct reading);
    struct import *import = SCOPE_NEW(call->scope, struct import);
    *reading = (struct reading){call, buffer_bytes(&call->request->body), .is_part = offset >= 0,
                                .offset = offset > 0 ? (int64_t)offset : 0};
    *import =
        (struct import){call->settings, call->request->author, feed, reading, .out = call->reply};
    return call_await(call, import_job(call->scope, import), NULL);
}
