/* Equivalences, which declare that a change does not affect the result. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/question.h"
#include "api/core/reference.h"
#include "api/resources/equivalences.h"
#include "identity/label.h"
#include "store/queries/equivalences.h"

enum {
    MOST_FREE_FIELDS = 100,
    MOST_EDITS = 1000
};

static const char *const sides[] = {"from", "to"};

struct declaring {
    struct proposal proposal;
    json_t *body;
    size_t count; /* how many sides have been found */
    struct id models[2];
};

static bool check_edit(const json_t *edit, const struct place *place, struct error *err)
{
    static const struct member members[] = {{"name", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"from", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"to", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {0}};
    if (!members_check(edit, members, place, err))
        return false;
    for (size_t side = 0; side < ARRAY_LEN(sides); side++)
        if (strcmp(member_text(edit, sides[side]), INPUT_CHANGED) == 0)
            return error_at(err, PLACE_KEY(place, sides[side]),
                            "an input that changed during a training has no one digest");
    return strcmp(member_text(edit, "from"), member_text(edit, "to")) != 0 ||
           error_at(err, place, "the two digests are the same");
}

bool equivalences_check_terms(const json_t *terms, struct error *err)
{
    const json_t *any_value = member_get(terms, "any_value");
    const json_t *edits = member_get(terms, "inputs");
    const json_t *files = member_get(terms, "files");
    if (json_array_size(any_value) > MOST_FREE_FIELDS)
        return error_at(err, PLACE_KEY(NULL, "any_value"), "may have %d fields", MOST_FREE_FIELDS);
    if (json_array_size(edits) > MOST_EDITS)
        return error_at(err, PLACE_KEY(NULL, "inputs"), "may have %d edits", MOST_EDITS);
    if (json_object_size(files) > INPUTS_MAX_RECORDED)
        return error_at(err, PLACE_KEY(NULL, "files"),
                        "may have %d names; give a directory of many files as one",
                        INPUTS_MAX_RECORDED);
    for (size_t i = 0; i < json_array_size(any_value); i++)
        if (!member_check(json_array_get(any_value, i), MEMBER_TEXT,
                          PLACE_INDEX(PLACE_KEY(NULL, "any_value"), i), err))
            return false;
    for (size_t i = 0; i < json_array_size(edits); i++)
        if (!check_edit(json_array_get(edits, i), PLACE_INDEX(PLACE_KEY(NULL, "inputs"), i), err))
            return false;
    return question_check_digests(files, PLACE_KEY(NULL, "files"), err);
}

/* The names and digests of inputs are masked as those of records are, so that they still match. */
static json_t *read_terms(struct call *call, const json_t *body)
{
    json_t *edits = json_array();
    size_t index;
    json_t *edit;
    json_array_foreach (member_get(body, "inputs"), index, edit)
        json_array_append_new(
            edits, json_pack("{s:s, s:s, s:s}", "name", call_text(call, edit, "name"), "from",
                             call_text(call, edit, "from"), "to", call_text(call, edit, "to")));
    json_t *any_value = member_get(body, "any_value");
    return scope_json(
        call->scope,
        json_pack("{s:o, s:O, s:o}", "any_value", any_value ? json_incref(any_value) : json_array(),
                  "files", question_mask_inputs(call, member_get(body, "files")), "inputs", edits));
}

static bool on_declared(struct call *call, struct error *err)
{
    (void)err;
    const struct declaring *declaring = call->state;
    call_made(call, declaring->proposal.is_made);
    return true;
}

static bool write_item(struct buffer *out, struct row row)
{
    write_object(out, NULL);
    equivalence_row_write_members(out, row);
    write_object_end(out);
    return true;
}

static bool reply_with_row(struct call *call, struct error *err)
{
    (void)err;
    return write_item(call->reply, rows_at(call->rows, 0));
}

static call_step find_side;

static bool on_side_found(struct call *call, struct error *err)
{
    struct declaring *declaring = call->state;
    const size_t side = declaring->count;
    const char *kind = row_text(call->found, "kind");
    struct target run = {.subject = call->id};
    if (strcmp(kind, "checkpoint") == 0) {
        row_id(call->found, "parent", &call->id);
        return reference_find(call, "node",
                              scope_text(call->scope, bytes_of(id_hex(&call->id).text)), NULL,
                              on_side_found, err);
    }
    if (strcmp(kind, "run") == 0 && !reference_target(call, &run, err))
        return false;
    if (strcmp(kind, "run") != 0 && strcmp(kind, "model") != 0)
        return error_at(err, PLACE_KEY(NULL, sides[side]),
                        "%s is of the kind %s; give a model, a run or a checkpoint",
                        id_short(&call->id).text, kind);
    declaring->models[side] = run.subject;
    declaring->proposal.models[side] = &declaring->models[side];
    declaring->count++;
    return find_side(call, err);
}

static bool find_side(struct call *call, struct error *err)
{
    struct declaring *declaring = call->state;
    if (declaring->count == ARRAY_LEN(sides))
        return call_await(call, equivalences_declare(call->scope, &declaring->proposal),
                          on_declared);
    const struct place *place = PLACE_KEY(NULL, sides[declaring->count]);
    return reference_find(call, "node", member_text(declaring->body, place->key),
                          place_pointer(call->scope, place), on_side_found, err);
}

static bool propose(struct call *call, const struct member *members, bool is_preview,
                    struct error *err)
{
    struct declaring *declaring = call->state = SCOPE_NEW(call->scope, struct declaring);
    if (!call_read(call, call->scope, members, &declaring->body, err) ||
        !equivalences_check_terms(declaring->body, err))
        return false;
    const char *reason = call_text(call, declaring->body, "reason");
    declaring->proposal = (struct proposal){
        .terms = read_terms(call, declaring->body),
        .reason = reason ? reason : "",
        .author = call->request->author,
        .is_preview = is_preview || member_bool(declaring->body, "dry", false),
        .out = call->reply,
    };
    return reason || declaring->proposal.is_preview ||
           error_at(err, PLACE_KEY(NULL, "reason"), "is required: say why the change is harmless");
}

static const struct member equivalence_members[] = {{"from", MEMBER_TEXT | MEMBER_REQUIRED},
                                                    {"to", MEMBER_TEXT | MEMBER_REQUIRED},
                                                    {"reason", MEMBER_TEXT},
                                                    {"any_value", MEMBER_ARRAY},
                                                    {"files", MEMBER_OBJECT},
                                                    {"inputs", MEMBER_ARRAY},
                                                    {0}};

bool equivalences_create(struct call *call, struct error *err)
{
    return propose(call, equivalence_members, false, err) && find_side(call, err);
}

bool equivalences_foresee(struct call *call, struct error *err)
{
    return propose(call, equivalence_members, true, err) && find_side(call, err);
}

bool equivalences_migrate(struct call *call, struct error *err)
{
    static const struct member members[] = {{"to", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"reason", MEMBER_TEXT},
                                            {"dry", MEMBER_BOOLEAN},
                                            {0}};
    if (!label_check(call->request->path_argument, "a profile's name", NULL, err) ||
        !propose(call, members, false, err))
        return false;
    struct declaring *declaring = call->state;
    declaring->proposal.profiles[0] = call->request->path_argument;
    declaring->proposal.profiles[1] = member_text(declaring->body, "to");
    return call_await(call, equivalences_declare(call->scope, &declaring->proposal), on_declared);
}

bool equivalences_revert(struct call *call, struct error *err)
{
    static const struct member none[] = {{0}};
    json_t *body;
    return call_read(call, call->scratch, none, &body, err) &&
           call_await(call, equivalences_undo(call->scope, &call->id, call->request->author),
                      reply_with_row);
}

bool equivalences_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, equivalences_get(call->scope, &call->id), reply_with_row);
}

bool equivalences_search(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_item, &page, err) &&
           call_await(call, equivalences_list(call->scope, page), list_reply);
}
