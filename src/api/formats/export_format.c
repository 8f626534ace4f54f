#include "api/formats/export_format.h"

#include "api/core/question.h"
#include "api/core/reference.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/label.h"

#include <time.h>

#define HEAD_TYPE "expid-export"
enum {
    FORMAT_VERSION = 1
};

/* clang-format off */
#define NEEDS(name, takes) {name, (takes) | MEMBER_REQUIRED}
#define TYPE NEEDS("type", MEMBER_TEXT)
#define ID NEEDS("id", MEMBER_ID)
#define NODE NEEDS("node", MEMBER_ID)
#define MADE NEEDS("author", MEMBER_TEXT), NEEDS("created", MEMBER_TEXT)
#define RESULT NEEDS("uri", MEMBER_TEXT), {"claim", MEMBER_ID}, {"digest", MEMBER_STRING}, \
    {"bytes", MEMBER_COUNT}, NEEDS("metrics", MEMBER_OBJECT), NEEDS("pinned", MEMBER_BOOLEAN), \
    NEEDS("missing", MEMBER_BOOLEAN), {"invalidations", MEMBER_ARRAY}, {"despite", MEMBER_ARRAY}, \
    {"input_set", MEMBER_ID}, {"pending", MEMBER_BOOLEAN}, {"separate", MEMBER_BOOLEAN}, \
    {"copies", MEMBER_ARRAY}
#define MEMBERS(...) (const struct member[]){__VA_ARGS__, {0}}

static const struct member *const head_members = MEMBERS(
    TYPE, NEEDS("version", MEMBER_COUNT), NEEDS("profiles", MEMBER_OBJECT), {"redactions", MEMBER_ARRAY});

static const struct member *const checkpoint_members = MEMBERS(
    RESULT, NEEDS("resumable", MEMBER_BOOLEAN), NEEDS("final", MEMBER_BOOLEAN), {"from", MEMBER_ID},
    {"layout", MEMBER_STRING}, DECLARATION_MEMBERS, {"basis", MEMBER_TEXT}, {"budget_use", MEMBER_STRING},
    {"resume", MEMBER_TEXT}, {"intermediate", MEMBER_BOOLEAN}, {"best", MEMBER_BOOLEAN},
    {"exact", MEMBER_BOOLEAN}, {"withheld", MEMBER_BOOLEAN});

static const struct {
    const char *name;
    const struct member *members;
} types[] = {
    {"node", MEMBERS(TYPE, ID, NEEDS("config", MEMBER_OBJECT), NEEDS("expid", MEMBER_COUNT),
                     NEEDS("kind", MEMBER_TEXT), NEEDS("parents", MEMBER_OBJECT),
                     NEEDS("rules", MEMBER_TEXT), {"redacted", MEMBER_OBJECT}, {"taken", MEMBER_OBJECT}, MADE,
                     {"result", MEMBER_OBJECT})},
    {"event", MEMBERS(TYPE, NEEDS("action", MEMBER_TEXT), {"node", MEMBER_ID},
                      NEEDS("detail", MEMBER_OBJECT), MADE)},
    {"claim", MEMBERS(TYPE, ID, NODE, NEEDS("holder", MEMBER_STRING), NEEDS("ttl", MEMBER_AMOUNT),
                      {"from", MEMBER_ID}, NEEDS("expires", MEMBER_TEXT), {"ended", MEMBER_TEXT},
                      {"outcome", MEMBER_TEXT}, {"detail", MEMBER_STRING}, {"despite", MEMBER_ARRAY},
                      {"edited", MEMBER_OBJECT}, {"rests_on", MEMBER_OBJECT},
                      {"reports_inputs", MEMBER_BOOLEAN}, DECLARATION_MEMBERS, {"exact", MEMBER_BOOLEAN},
                      {"separate", MEMBER_BOOLEAN}, MADE)},
    {"inputs", MEMBERS(TYPE, ID, NEEDS("digests", MEMBER_OBJECT))},
    {"part", MEMBERS(TYPE, ID, NEEDS("name", MEMBER_TEXT), NEEDS("content", MEMBER_STRING))},
    {"provenance", MEMBERS(TYPE, NEEDS("claim", MEMBER_ID), NEEDS("parts", MEMBER_ARRAY))},
    {"output", MEMBERS(TYPE, ID, NODE, RESULT, MADE)},
    {"invalidation", MEMBERS(TYPE, ID, NODE, NEEDS("reason", MEMBER_STRING),
                             NEEDS("counts", MEMBER_OBJECT), {"undone", MEMBER_TEXT},
                             {"repeated", MEMBER_TEXT}, MADE)},
    {"equivalence", MEMBERS(TYPE, ID, {"from", MEMBER_ID}, {"to", MEMBER_ID}, {"from_profile", MEMBER_TEXT},
                            {"to_profile", MEMBER_TEXT}, NEEDS("any_value", MEMBER_ARRAY),
                            NEEDS("files", MEMBER_OBJECT), NEEDS("inputs", MEMBER_ARRAY),
                            {"adopts", MEMBER_BOOLEAN}, NEEDS("reason", MEMBER_STRING), {"undone", MEMBER_TEXT},
                            {"withdrawn", MEMBER_OBJECT}, MADE)},
    {"reuse", MEMBERS(TYPE, NODE, NEEDS("saved", MEMBER_AMOUNT), NEEDS("created", MEMBER_TEXT))},
    {"name", MEMBERS(TYPE, NODE, NEEDS("name", MEMBER_TEXT), NEEDS("author", MEMBER_TEXT),
                     NEEDS("updated", MEMBER_TEXT))},
    {"tag", MEMBERS(TYPE, NODE, NEEDS("tag", MEMBER_TEXT))},
    {"note", MEMBERS(TYPE, NODE, NEEDS("note", MEMBER_STRING))},
    {"fingerprint", MEMBERS(TYPE, NODE, NEEDS("scheme", MEMBER_TEXT), NEEDS("value", MEMBER_TEXT))},
    {"end", MEMBERS(TYPE, NEEDS("lines", MEMBER_COUNT))},
};
/* clang-format on */

typedef bool value_check(const json_t *value, const struct place *place, struct error *err);

/* PostgreSQL reads it, and would guess at anything less than RFC 3339. */
static bool check_time(const json_t *value, const struct place *place, struct error *err)
{
    const char *text = json_string_value(value);
    struct tm given = {0};
    const char *rest = strptime(text, "%F", &given);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%T", &given) : NULL;

    const int day = given.tm_mday;
    if (rest && rest - text == strlen("2027-01-02T10:00:00") && timegm(&given) >= 0 &&
        given.tm_mday == day) {
        rest += *rest == '.' ? 1 + strspn(rest + 1, "0123456789") : 0;
        if ((rest = strptime(rest, "%z", &given)) && !*rest)
            return true;
    }
    return error_at(err, place,
                    "must be a time with its zone, such as 2027-01-02T10:00:00.000000Z");
}

static bool check_word(const json_t *value, const struct place *place, struct error *err)
{
    return reference_check_word(json_string_value(value), place, err);
}

static bool check_name(const json_t *value, const struct place *place, struct error *err)
{
    return reference_check_name(json_string_value(value), err) || place_blame(err, place);
}

static bool check_action(const json_t *value, const struct place *place, struct error *err)
{
    return label_check(json_string_value(value), "an action", place, err);
}

static bool check_ids(const json_t *value, const struct place *place, struct error *err)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!member_check(json_array_get(value, i), MEMBER_ID, PLACE_INDEX(place, i), err))
            return false;
    return true;
}

static bool check_counts(const json_t *value, const struct place *place, struct error *err)
{
    static const struct member members[] = {
        NEEDS("models", MEMBER_COUNT),      NEEDS("runs", MEMBER_COUNT),
        NEEDS("checkpoints", MEMBER_COUNT), NEEDS("outputs", MEMBER_COUNT),
        NEEDS("claims", MEMBER_COUNT),      {0}};
    return members_check(value, members, place, err);
}

static bool check_members(json_t *object, const struct member *members, const struct place *place,
                          struct error *err)
{
    /* A name means the same in every type of line. */
    static const struct {
        const char *name;
        value_check *check;
    } checks[] = {
        {"created", check_time},
        {"expires", check_time},
        {"ended", check_time},
        {"undone", check_time},
        {"repeated", check_time},
        {"updated", check_time},
        {"author", check_word},
        {"tag", check_word},
        {"name", check_name},
        {"action", check_action},
        {"despite", check_ids},
        {"parts", check_ids},
        {"invalidations", check_ids},
        {"counts", check_counts},
        {"withdrawn", check_counts},
        {"edited", question_check_digests},
        {"decay", question_check_decay},
        {"digests", question_check_digests},
    };
    if (!members_check(object, members, place, err))
        return false;
    for (; members->name; members++)
        if (json_is_null(json_object_get(object, members->name)))
            json_object_del(object, members->name);

    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        const json_t *value = json_object_get(object, checks[i].name);
        if (value && !checks[i].check(value, PLACE_KEY(place, checks[i].name), err))
            return false;
    }
    return true;
}

struct bytes format_take_line(struct bytes *text)
{
    const char *end = memchr(text->data, '\n', text->size);
    const struct bytes line = bytes_take(text, end ? (size_t)(end + 1 - text->data) : text->size);
    for (size_t i = 0; i < line.size; i++)
        if (!line.data[i] || !strchr(" \t\r\n", line.data[i]))
            return line;
    return (struct bytes){0};
}

/* Gives the line's type, or "". */
static bool parse(struct scope *scope, struct bytes text, json_t **line, const char **type,
                  struct error *err)
{
    if (json_read(scope, (struct bytes){text.data, text.size - (text.data[text.size - 1] == '\n')},
                  line, err)) {
        *type = member_text(*line, "type") ? member_text(*line, "type") : "";
        return true;
    }
    const struct error cause = *err;
    struct bytes message = bytes_of(cause.message);
    bytes_skip(&message, "line 1, ");
    return error_set(err, cause.code, "%s", message.data);
}

bool format_read_head(struct scope *scope, struct bytes text, json_t **line, struct error *err)
{
    json_t *head = NULL;
    const char *type = "";
    if (text.size && !parse(scope, text, &head, &type, err))
        return error_wrap(err, "not the beginning of an export, in plain JSON Lines");
    if (strcmp(type, HEAD_TYPE) != 0)
        return error_set(err, ERROR_INPUT,
                         "an export begins with a line of the type \"" HEAD_TYPE "\"");
    if (json_is_number(member_get(head, "version")) &&
        member_number(head, "version", 0) != FORMAT_VERSION)
        return error_set(err, ERROR_INPUT,
                         "this expid reads exports of version %d only; upgrade it", FORMAT_VERSION);
    *line = head;
    return members_check(head, head_members, NULL, err);
}

bool format_read_line(struct scope *scope, struct bytes text, json_t **line, struct error *err)
{
    const char *type;
    if (!parse(scope, text, line, &type, err))
        return false;
    if (strcmp(type, HEAD_TYPE) == 0)
        return error_set(err, ERROR_INPUT, "another export begins here; import each by itself");

    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (strcmp(type, types[i].name) == 0)
            return check_members(*line, types[i].members, NULL, err) &&
                   (!json_object_get(*line, "result") ||
                    check_members(json_object_get(*line, "result"), checkpoint_members,
                                  PLACE_KEY(NULL, "result"), err));
    return error_set(err, ERROR_INPUT, "must be an object with a \"type\" that exports have");
}

bool format_check_end(struct bytes last, size_t count, struct error *err)
{
    SCOPE(scope);
    json_t *line;
    if (!last.size || !format_read_line(&scope, last, &line, err) || !member_get(line, "lines"))
        return error_set(err, ERROR_INPUT,
                         "the export is cut off: its last line is not of the type \"end\"");
    const double due = member_number(line, "lines", 0);
    return due == (double)count - 1 ||
           error_set(err, ERROR_INPUT, "the export had %.0f lines before its end, but this has %zu",
                     due, count - 1);
}
