#include "api/formats/criteria.h"

#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/match/path.h"
#include "config/tree.h"
#include "store/search/clauses.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define OPERATOR_STARTS "=!<>"

static struct bytes trimmed(struct bytes text)
{
    while (bytes_skip(&text, " "))
        continue;
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

struct bytes criteria_field(const char *text)
{
    return trimmed((struct bytes){text, strcspn(text, OPERATOR_STARTS)});
}

const char *criteria_with_field(struct scope *scope, const char *text, const char *field)
{
    return scope_format(scope, "%s%s", field, text + strcspn(text, OPERATOR_STARTS));
}

bool criteria_has_metrics(const char *kind)
{
    return kind && strcmp(kind, "corpus") != 0 && strcmp(kind, "model") != 0 &&
           strcmp(kind, "run") != 0;
}

bool criteria_is_on_metric(const char *text)
{
    struct bytes field = criteria_field(text);
    return bytes_skip(&field, "metrics.");
}

bool criteria_is_on_budget(const char *text)
{
    return bytes_are(criteria_field(text), "budget.epochs") ||
           bytes_are(criteria_field(text), "budget.steps");
}

static unsigned take_operator(struct bytes *text)
{
    static const struct {
        const char *text;
        unsigned signs;
    } operators[] = {
        {"!=", SIGN_BELOW | SIGN_ABOVE},
        {"<=", SIGN_BELOW | SIGN_EQUAL},
        {">=", SIGN_ABOVE | SIGN_EQUAL},
        {"==", SIGN_EQUAL},
        {"=", SIGN_EQUAL},
        {"<", SIGN_BELOW},
        {">", SIGN_ABOVE},
    };
    for (size_t i = 0; i < ARRAY_LEN(operators); i++)
        if (bytes_skip(text, operators[i].text))
            return operators[i].signs;
    return 0;
}

/* Where the next condition begins, if `gap` is the end of a value and nothing but white space,
 * commas,
 * `&` and `and` come before a field and an operator. Otherwise NULL. */
static const char *next_condition(const char *gap)
{
    const char *field = gap + strspn(gap, " ,&");
    if (strncasecmp(field, "and ", 4) == 0)
        field += 4 + strspn(field + 4, " ");
    const char *end = field + strcspn(field, " \"" OPERATOR_STARTS);
    struct bytes rest = bytes_of(end + strspn(end, " "));
    const bool is_name = isalpha((unsigned char)*field) || *field == '_' || *field == '/';
    return field > gap && is_name && take_operator(&rest) && trimmed(rest).size ? field : NULL;
}

/* The end of the condition at `text`. Quotes and brackets hold a value together, and so does a
 * comma with no space beside it, unless that follows a number. */
static const char *condition_end(const char *text)
{
    const char *value = text + strcspn(text, OPERATOR_STARTS);
    value += strspn(value, " " OPERATOR_STARTS);
    const char *number_end = value + strspn(value, "0123456789.eE+-");
    bool is_quoted = false;
    int depth = 0;
    const char *at = value;
    for (; *at; at++) {
        const bool may_end = *at == ' ' || (*at == ',' && at[1] == ' ') || at == number_end;
        if (is_quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && depth == 0 && at > value && may_end && next_condition(at))
            break;
        else if (!is_quoted)
            depth += (*at == '[') - (*at == ']');
    }
    return at;
}

bool criteria_split(json_t *conditions, const char *line, struct error *err)
{
    for (const char *end; line; line = *end ? next_condition(end) : NULL) {
        end = condition_end(line);
        if (*end && end - line > 3 && strncasecmp(end - 3, " or", 3) == 0)
            return error_set(err, ERROR_INPUT, "there is no 'or': every condition must hold");
        json_array_append_new(conditions, json_stringn(line, (size_t)(end - line)));
    }
    return true;
}

const char *criteria_dotted(struct scope *scope, const char *field)
{
    if (field[0] != '/')
        return field;
    struct buffer name = {.scope = scope};
    for (const char *dot = ""; *field; dot = ".")
        buffer_format(&name, "%s%s", dot, pointer_next_key(scope, &field));
    return buffer_text(&name);
}

/* Reads a condition's value as the first of these that fits: JSON, a Python word such as True or
 * None, a loosely written number such as .5 or +5, or plain text. */
static bool read_value(struct scope *scope, const char *text, json_t **value, struct error *err)
{
    static const char *const words[][2] = {{"True", "true"},    {"False", "false"},
                                           {"None", "null"},    {"nan", "NaN"},
                                           {"inf", "Infinity"}, {"-inf", "-Infinity"}};
    const char *json = text;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        json = strcmp(text, words[i][0]) == 0 ? words[i][1] : json;
    if (json_read(scope, bytes_of(json), value, err))
        return true;
    if (text[0] == '"')
        return error_wrap(err, "a value in quotes is read as JSON");

    char *end;
    const double number = strtod(text, &end);
    const bool is_padded = text[0] == '0' && isdigit((unsigned char)text[1]);
    const bool is_number = *text && !*end && !is_padded && !text[strspn(text, "0123456789.eE+-")];
    *value =
        scope_json(scope, is_number && isfinite(number) ? json_real(number) : json_string(text));
    return true;
}

/* Fills in all of a test but its field. */
static bool read_test(struct scope *scope, const char *text, struct field_test *test,
                      struct error *err)
{
    struct bytes rest = bytes_of(text + strcspn(text, OPERATOR_STARTS));
    test->signs = take_operator(&rest);
    const char *typed = scope_text(scope, trimmed(rest));
    if (criteria_field(text).size == 0 || !test->signs || strspn(typed, "=<>"))
        return error_set(err, ERROR_INPUT,
                         "a condition is a field, one of = != < <= > >=, and a value, as in "
                         "training.lr<0.001");
    if (!*typed)
        return error_set(err, ERROR_INPUT, "there is no value; the empty text is \"\"");

    json_t *value;
    if (!read_value(scope, typed, &value, err))
        return false;
    test->value = value;
    test->text = typed[0] == '"' ? NULL : typed;
    return true;
}

bool criteria_add_on_metric(json_t *asked, const char *member, const char *name, const char *text,
                            struct error *err)
{
    SCOPE(scope);
    struct field_test test;
    if (!read_test(&scope, text, &test, err))
        return false;
    if (!terms_is_number(test.value) && !bytes_are(tree_bytes(test.value), "NaN"))
        return error_set(err, ERROR_INPUT, "a metric is compared with a number");
    json_t *signs = json_array();
    for (int sign = -1; sign <= 1; sign++)
        if (test.signs & (1U << (sign + 1)))
            json_array_append_new(signs, json_integer(sign));
    json_array_append_new(
        tree_array_at(asked, member),
        json_pack("{s:s, s:o, s:O}", "name", name, "signs", signs, "number", test.value));
    return true;
}

bool criteria_add_on_field(json_t *asked, enum subject subject, const char *name, const char *text,
                           struct error *err)
{
    SCOPE(scope);
    struct field_test test = {.subject = subject, .name = name};
    return read_test(&scope, text, &test, err) &&
           clauses_add_test(tree_array_at(asked, "clauses"), &test, err);
}

bool criteria_add_condition(json_t *asked, const char *kind, const char *text, struct error *err)
{
    SCOPE(scope);
    const struct bytes field = criteria_field(text);
    const char *name = criteria_dotted(&scope, scope_text(&scope, field));
    if (criteria_has_metrics(kind) && criteria_is_on_metric(text))
        return criteria_add_on_metric(asked, "metrics", name + strlen("metrics."), text, err);

    const bool is_checkpoint = kind && strcmp(kind, "checkpoint") == 0;
    const bool has_budget = !kind || is_checkpoint || strcmp(kind, "run") == 0;
    const bool is_progress =
        (has_budget && criteria_is_on_budget(text)) ||
        (is_checkpoint && (bytes_are(field, "epoch") || bytes_are(field, "step")));
    return criteria_add_on_field(asked, is_progress ? SUBJECT_PROGRESS : SUBJECT_CONFIG, name, text,
                                 err);
}

/* Reads the time and zone after a date. A space counts as +, since URL decoding turns one into the
 * other. */
static const char *read_clock(const char *text, struct tm *time, struct bytes *fraction)
{
    if (!*text)
        return text;
    const char *rest = strchr("Tt ", *text) ? strptime(text + 1, "%H:%M", time) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", time);
    if (rest && *rest == '.') {
        *fraction = (struct bytes){rest + 1, strspn(rest + 1, "0123456789")};
        rest += 1 + fraction->size;
    }
    if (!rest || !*rest)
        return rest;

    struct tm zone = {0};
    const char sign = *rest;
    rest = strchr("+- ", sign) ? strptime(rest + 1, "%H:%M", &zone) : rest + (toupper(sign) == 'Z');
    time->tm_gmtoff = (sign == '-' ? -60L : 60L) * (zone.tm_hour * 60 + zone.tm_min);
    return rest;
}

bool criteria_set_time(json_t *asked, const char *name, const char *text, struct error *err)
{
    struct tm time = {0};
    struct bytes fraction = bytes_of("");
    const char *rest = strptime(text, "%Y-%m-%d", &time);
    rest = rest ? read_clock(rest, &time, &fraction) : NULL;

    struct tm day = {.tm_year = time.tm_year, .tm_mon = time.tm_mon, .tm_mday = time.tm_mday};
    const time_t seconds =
        timegm(&day) + time.tm_hour * 3600L + time.tm_min * 60L + time.tm_sec - time.tm_gmtoff;
    if (!rest || *rest || day.tm_mday != time.tm_mday || time.tm_year < 0)
        return error_set(err, ERROR_INPUT,
                         "'%s' must be a date or a time, as in 2027-01-31 or 2027-01-31T09:30:00Z",
                         name);

    char whole[32];
    strftime(whole, sizeof whole, "%FT%T", gmtime_r(&seconds, &day));
    fraction.size = fraction.size < 6 ? fraction.size : 6;
    json_object_set_new(asked, name, json_sprintf("%s.%.*s0Z", whole, BYTES_ARGS(fraction)));
    return true;
}
