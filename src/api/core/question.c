#include "api/core/question.h"

#include "config/tree.h"
#include "identity/secrets/secrets.h"

enum {
    MAX_UNSEEN = 10000
};

static bool check_digests(const json_t *inputs, bool allows_null, const struct place *place,
                          struct error *err)
{
    const char *name;
    json_t *digest;
    json_object_foreach ((json_t *)inputs, name, digest) {
        if (!*name || strlen(name) > MEMBER_MAX_TEXT)
            return error_at(err, place, "an input's name must have 1 to %d bytes", MEMBER_MAX_TEXT);
        if (!(allows_null && json_is_null(digest)) &&
            !member_check(digest, MEMBER_TEXT, PLACE_KEY(place, name), err))
            return false;
    }
    return true;
}

bool question_check_digests(const json_t *inputs, const struct place *place, struct error *err)
{
    return check_digests(inputs, false, place, err);
}

/*
 * Records and questions are masked alike, so they still match. But a masked name may stand for
 * several files, and a launcher that looks it up finds none. Neither must pass for a match.
 */
json_t *question_mask_inputs(struct call *call, const json_t *inputs)
{
    const struct profile *profile = call_default_profile(call);
    json_t *masked = scope_json(call->scope, json_object());
    const char *name;
    json_t *given;
    struct redactor redactor = call_redactor(call, call->scratch);
    inputs = redact_tree(&redactor, (json_t *)inputs);
    json_object_foreach ((json_t *)inputs, name, given) {
        SCOPE(scope);
        const struct bytes key = secrets_mask_text(&scope, profile, bytes_of(name));
        const struct bytes text = tree_bytes(given);
        const struct bytes hidden = text.data ? secrets_mask_text(&scope, profile, text) : text;
        json_t *digest =
            hidden.data == text.data ? json_incref(given) : json_stringn(hidden.data, hidden.size);

        const json_t *twin = json_object_getn(masked, key.data, key.size);
        const bool is_renamed = !bytes_are(key, name) || strstr(name, REDACTION_MARK);
        if ((twin && !json_equal(twin, digest)) ||
            (is_renamed && text.data && bytes_are(text, INPUT_ABSENT))) {
            json_decref(digest);
            digest = json_string(INPUT_CHANGED);
        }
        json_object_setn_new_nocheck(masked, key.data, key.size, digest);
    }
    return masked;
}

static bool read_inputs(struct call *call, const json_t *body, bool is_question,
                        const json_t **inputs, struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "inputs");
    const json_t *given = member_get(body, "inputs");
    const size_t most = is_question ? INPUTS_MAX_GIVEN : INPUTS_MAX_RECORDED;
    *inputs = NULL;
    if (!given)
        return true;
    if (json_object_size(given) > most)
        return error_at(err, place,
                        "may have at most %zu names; give a directory of many files as one input",
                        most);
    if (!request_reserve_kept(call->request, tree_cost(given), err))
        return false;
    *inputs = question_mask_inputs(call, given);
    return check_digests(*inputs, is_question, place, err);
}

bool question_read_recorded_inputs(struct call *call, const json_t *body, const json_t **inputs,
                                   struct error *err)
{
    return read_inputs(call, body, false, inputs, err);
}

static bool read_unseen(struct call *call, const json_t *body, const json_t **unseen,
                        struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "unseen");
    const json_t *given = member_get(body, "unseen"), *item;
    *unseen = NULL;
    if (json_array_size(given) == 0)
        return true;
    if (json_array_size(given) > MAX_UNSEEN)
        return error_at(err, place, "may have at most %d items; name their directory", MAX_UNSEEN);
    if (!request_reserve_kept(call->request, tree_cost(given), err))
        return false;

    json_t *places = scope_json(call->scope, json_object());
    size_t index;
    json_array_foreach (given, index, item) {
        if (!member_check(item, MEMBER_TEXT, PLACE_INDEX(place, index), err))
            return false;
        struct bytes text = tree_bytes(item);
        while (text.size && text.data[text.size - 1] == '/')
            text.size--;
        json_object_setn_new(places, text.data, text.size, json_true());
    }
    *unseen = places;
    return true;
}

bool question_read(struct call *call, const json_t *body, struct question *question,
                   struct error *err)
{
    question->layout = call_text(call, body, "layout");
    question->exact = member_bool(body, "exact", false);
    question->lossy = member_bool(body, "lossy", false);
    question->fresh = member_bool(body, "fresh", false);
    question->needs_inputs = member_bool(body, "needs_inputs", false);
    return read_unseen(call, body, &question->unseen, err) &&
           read_inputs(call, body, true, &question->inputs, err);
}

bool question_check_decay(const json_t *decay, const struct place *place, struct error *err)
{
    static const struct member members[] = {
        {"epochs", MEMBER_AMOUNT}, {"steps", MEMBER_AMOUNT}, {"fraction", MEMBER_AMOUNT}, {0}};
    if (!members_check(decay, members, place, err))
        return false;
    if (json_object_size(decay) != 1 ||
        !json_is_number(json_object_iter_value(json_object_iter((json_t *)decay))))
        return error_at(err, place, "must have just one of epochs, steps and fraction");
    return member_number(decay, "fraction", 0) <= 1 ||
           error_at(err, PLACE_KEY(place, "fraction"), "must be at most 1");
}

bool question_read_declaration(struct call *call, const json_t *body, const struct place *place,
                               struct declaration *declaration, struct error *err)
{
    const json_t *budget_free = member_get(body, "budget_free");
    const json_t *decay = member_get(body, "decay");
    const char *basis = call_text(call, body, "basis");
    const char *use = call_text(call, body, "budget_use");

    if ((basis || decay) && !json_is_true(budget_free))
        return error_at(err, PLACE_KEY(place, basis ? "basis" : "decay"),
                        "goes only with 'budget_free': true");
    if (use && !json_is_false(budget_free))
        return error_at(err, PLACE_KEY(place, "budget_use"), "goes only with 'budget_free': false");
    if (basis && strcmp(basis, "code") != 0 && strcmp(basis, "declared") != 0)
        return error_at(err, PLACE_KEY(place, "basis"), "must be code or declared");
    if (decay && !question_check_decay(decay, PLACE_KEY(place, "decay"), err))
        return false;
    *declaration = declaration_of(budget_free, basis, use, decay);
    return true;
}

void question_write_checks(struct buffer *out, const json_t *names)
{
    const char *name;
    json_t *unused;
    write_array(out, "check");
    json_object_foreach ((json_t *)names, name, unused)
        write_text(out, NULL, name);
    write_array_end(out);
}
