/* Names, tags and notes. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/reference.h"
#include "store/queries/names.h"

static bool write_name(struct buffer *out, struct row row)
{
    row_write(out, NULL, row, "name");
    return true;
}

static bool reply_with_name(struct call *call, struct error *err)
{
    if (call->rows.count == 0 || !row_text(rows_at(call->rows, 0), "name"))
        return error_set(err, ERROR_NOT_FOUND, "there is no such name");
    return write_name(call->reply, rows_at(call->rows, 0));
}

static bool reply_unless_refused(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && reply_with_name(call, err);
}

static bool on_set(struct call *call, struct error *err)
{
    call_made(call, row_bool(rows_at(call->rows, 0), "made"));
    return reply_unless_refused(call, err);
}

/* The call's state is the expected ID, or NULL. */
static bool on_target_found(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call,
                      names_set(call->scope, call->request->path_argument, &call->id, call->state,
                                call->request->author),
                      on_set);
}

bool names_put(struct call *call, struct error *err)
{
    static const struct member members[] = {{"id", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"expect", MEMBER_ID},
                                            {"expect_free", MEMBER_BOOLEAN},
                                            {0}};
    json_t *body;
    if (!reference_check_name(call->request->path_argument, err) ||
        !call_read(call, call->scope, members, &body, err))
        return false;
    call->state = (void *)call_id(call, body, "expect");
    if (member_bool(body, "expect_free", false)) {
        if (call->state)
            return error_set(err, ERROR_INPUT,
                             "give either 'expect' or 'expect_free', and not both");
        call->state = SCOPE_NEW(call->scope, struct id);
    }
    return reference_find(call, "node", member_text(body, "id"), "/id", on_target_found, err);
}

bool names_remove(struct call *call, struct error *err)
{
    const char *text = request_argument(call->request, "expect");
    struct id *expected = text ? SCOPE_NEW(call->scope, struct id) : NULL;
    if (text && !id_parse(bytes_of(text), expected))
        return error_set(err, ERROR_INPUT, "'expect' must be a whole ID");
    return call_await(
        call,
        names_set(call->scope, call->request->path_argument, NULL, expected, call->request->author),
        reply_unless_refused);
}

bool names_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, names_get(call->scope, call->request->path_argument), reply_with_name);
}

bool names_search(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_name, &page, err) &&
           call_await(call,
                      names_list(call->scope, request_argument(call->request, "prefix"), page),
                      list_reply);
}

static bool take_tags(const json_t *body, const char *name, json_t *changes, struct error *err)
{
    size_t index;
    json_t *tag;
    json_array_foreach (member_get(body, name), index, tag) {
        const struct place *place = PLACE_INDEX(PLACE_KEY(NULL, name), index);
        if (index == 1000)
            return error_at(err, place, "too many tags");
        if (!member_check(tag, MEMBER_TEXT, place, err) ||
            !reference_check_word(json_string_value(tag), place, err))
            return false;
    }
    json_object_set(changes, name, member_get(body, name));
    return true;
}

/* The empty text stands for no note. */
static bool check_note(const json_t *body, const char *name, struct error *err)
{
    const json_t *note = member_get(body, name);
    return !json_string_length(note) || member_check(note, MEMBER_TEXT, PLACE_KEY(NULL, name), err);
}

static bool on_annotated(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && nodes_get(call, err);
}

bool names_annotate_node(struct call *call, struct error *err)
{
    static const struct member members[] = {{"add_tags", MEMBER_ARRAY},
                                            {"remove_tags", MEMBER_ARRAY},
                                            {"note", MEMBER_STRING},
                                            {"expect_note", MEMBER_STRING},
                                            {0}};
    json_t *body;
    json_t *changes = scope_json(call->scratch, json_object());
    if (!call_read(call, call->scope, members, &body, err) ||
        !take_tags(body, "add_tags", changes, err) || !take_tags(body, "remove_tags", changes, err))
        return false;

    if (!check_note(body, "note", err) || !check_note(body, "expect_note", err))
        return false;
    json_object_set_new(changes, "note", json_string(call_text(call, body, "note")));
    return call_await(call,
                      names_annotate(call->scope, &call->id, changes,
                                     member_text(body, "expect_note"), call->request->author),
                      on_annotated);
}
