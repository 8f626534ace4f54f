#include "cli/input/fields.h"

#include "cli/project/paths.h"
#include "config/tree.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Takes the reference to `value`, which is NULL if jansson refused its text. */
static bool set(json_t *object, const char *name, json_t *value, struct error *err)
{
    return json_object_set_new(object, name, value) == 0 ||
           error_set(err, ERROR_INPUT, "the %s is not UTF-8", name);
}

bool fields_set_text(json_t *object, const char *name, const char *text, struct error *err)
{
    return set(object, name, json_string(text), err);
}

/* One place must have one spelling, or the service would not notice it being overwritten. */
static const char *locate(struct scope *scope, const char *uri)
{
    const char *cwd = scope_adopt(scope, getcwd(NULL, 0), free);
    /* What is neither absolute nor here is a URL, or else a mistake that the service refuses. */
    const bool is_path = uri[0] == '/' || access(uri, F_OK) == 0;
    return cwd && is_path ? path_resolve(scope, cwd, uri) : uri;
}

static bool read_duration(const char *option, const char *text, double *seconds, struct error *err)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 60 * 60}, {"d", 24 * 60 * 60}};
    char *end;
    const double amount = strtod(text, &end);
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        *seconds = round(amount * units[i].seconds);
        if (end != text && strcmp(end, units[i].suffix) == 0 && isfinite(*seconds))
            return true;
    }
    return error_set(err, ERROR_INPUT, "--%s takes seconds, or a time like 12h or 30d, not '%s'",
                     option, text);
}

static bool add_pair(json_t *object, enum field_type type, const char *text, struct error *err)
{
    SCOPE(scope);
    const char *separator = type == FIELD_METRICS ? strrchr(text, '=') : strchr(text, ':');
    if (!separator || separator == text || !separator[1])
        return error_set(err, ERROR_INPUT, "expected %s, not '%s'",
                         type == FIELD_FINGERPRINTS ? "SCHEME:VALUE" : "NAME=VALUE", text);
    const char *name = scope_text(&scope, (struct bytes){text, (size_t)(separator - text)});
    if (json_object_get(object, name))
        return error_set(err, ERROR_INPUT, "%s is given twice", name);
    if (type != FIELD_METRICS)
        return fields_set_text(object, name, separator + 1, err);

    char *end;
    const double number = strtod(separator + 1, &end);
    if (*end)
        return error_set(err, ERROR_INPUT, "%s must be a number, not '%s'", name, separator + 1);
    return set(object, name, tree_double(number), err);
}

bool fields_add_fingerprint(json_t *fingerprints, const char *text, struct error *err)
{
    return add_pair(fingerprints, FIELD_FINGERPRINTS, text, err);
}

static bool read_pairs(const struct invocation *call, const struct command_option *option,
                       json_t *pairs, struct error *err)
{
    const char *text;
    for (size_t i = 0; (text = option_nth(call, option->name, i)); i++)
        if (!add_pair(pairs, option->field, text, err))
            return error_wrap(err, "--%s", option->name);
    return true;
}

static bool read_field(const struct invocation *call, const struct command_option *option,
                       json_t *body, struct error *err)
{
    const char *name = option->member ? option->member : option->name;
    const char *text = option_text(call, option->name);
    double number = 0;
    if (!text)
        return true;

    switch (option->field) {
    case FIELD_NONE:
        return true;
    case FIELD_TEXT:
        return fields_set_text(body, name, text, err);
    case FIELD_LOCATION:
        return fields_set_text(body, name, locate(call->scope, text), err);
    case FIELD_NUMBER:
        return option_number(call, option->name, &number, err) &&
               set(body, name, json_real(number), err);
    case FIELD_DURATION:
        return read_duration(option->name, text, &number, err) &&
               set(body, name, json_real(number), err);
    case FIELD_TRUE:
    case FIELD_FALSE:
        if (json_object_get(body, name))
            return error_set(err, ERROR_INPUT, "--%s contradicts another option", option->name);
        return set(body, name, json_boolean(option->field == FIELD_TRUE), err);
    default:
        return set(body, name, json_object(), err) &&
               read_pairs(call, option, json_object_get(body, name), err);
    }
}

bool fields_read(const struct invocation *call, json_t *body, struct error *err)
{
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(call->command, i)); i++)
        if (!read_field(call, option, body, err))
            return false;
    return true;
}
