#include "cli/input/grid.h"

#include "config/formats/yaml.h"
#include "config/members.h"
#include "config/tree.h"
#include "reuse/plan.h"

#include <math.h>
#include <unistd.h>

#define MAX_COST (128 * MIB) /* of all the overrides together, as tree_cost estimates it */
enum {
    MAX_NAME = 256
};

static bool refuse_size(struct error *err)
{
    return error_set(err, ERROR_INPUT, "the grid has more than %d points; split the sweep",
                     PLAN_MAX_ITEMS);
}

/* The keys that lead to a field. Dots separate them, unless `base` has a key with those dots. */
static bool find_path(struct scope *scope, const char *name, const json_t *base, json_t *path,
                      struct error *err)
{
    char *rest = scope_text(scope, bytes_of(name));
    while (rest) {
        const char *key = strsep(&rest, json_object_get(base, rest) ? "" : ".");
        if (!*key || json_array_append_new(path, json_string(key)) != 0)
            return error_set(err, ERROR_INPUT, "this is not the name of a field, such as optim.lr");
        if (json_array_size(path) >= TREE_MAX_DEPTH)
            return error_set(err, ERROR_INPUT, "the field lies too deep");
        base = json_object_get(base, key);
        if (rest && base && !json_is_object(base) && !json_is_null(base))
            return error_set(err, ERROR_INPUT, "%s is %s, and has no fields; give it whole", key,
                             tree_type_name(base));
    }
    return true;
}

static const char *key_at(const json_t *path, size_t index)
{
    return json_string_value(json_array_get(path, index));
}

static bool has_field(const json_t *config, const json_t *path)
{
    for (size_t i = 0; i < json_array_size(path); i++)
        config = json_object_get(config, key_at(path, i));
    return config != NULL;
}

/* Fails if the field, or one above it, is set already to something that is no object. */
static bool set_field(json_t *config, const json_t *path, json_t *value)
{
    const size_t last = json_array_size(path) - 1;
    for (size_t i = 0; i < last; i++) {
        if (!json_object_get(config, key_at(path, i)))
            json_object_set_new(config, key_at(path, i), json_object());
        config = json_object_get(config, key_at(path, i));
    }
    return !json_object_get(config, key_at(path, last)) &&
           json_object_set(config, key_at(path, last), value) == 0;
}

static size_t count_points(const struct grid *grid)
{
    size_t count = 1, index;
    const json_t *axis;
    json_array_foreach (grid->axes, index, axis)
        count *= json_array_size(json_object_get(axis, "values"));
    return count;
}

static bool add(struct grid *grid, const char *name, json_t *values, const json_t *base,
                bool must_exist, struct error *err)
{
    json_t *path = scope_json(grid->scope, json_array());
    if (!find_path(grid->scope, name, base, path, err))
        return false;
    if (must_exist && !has_field(base, path))
        return error_set(err, ERROR_INPUT,
                         "the config has no such field; to add it, write +%s=", name);
    if (json_array_size(values) == 0)
        return error_set(err, ERROR_INPUT, "give at least one value");
    if (json_array_size(values) > 1 &&
        json_array_size(values) > PLAN_MAX_ITEMS / count_points(grid))
        return refuse_size(err);
    if (!grid->axes)
        grid->axes = scope_json(grid->scope, json_array());
    json_array_append_new(
        grid->axes, json_pack("{s:s, s:O, s:O}", "name", name, "path", path, "values", values));
    return true;
}

bool grid_is_axis(const char *operand)
{
    return operand[strcspn(operand, "=/")] == '=' && access(operand, F_OK) != 0;
}

/* Hydra's `range(0,3)` would otherwise pass for the two texts `range(0` and `3)`. */
static bool is_call(const char *text)
{
    const size_t name = strspn(text, "abcdefghijklmnopqrstuvwxyz_");
    return name > 0 && text[name] == '(';
}

bool grid_add_axis(struct grid *grid, const char *operand, const json_t *base, struct error *err)
{
    const char *text = strchr(operand, '=') + 1;
    const char *start = operand + strspn(operand, "+");
    const char *name = scope_text(grid->scope, (struct bytes){start, (size_t)(text - 1 - start)});
    if (is_call(text))
        return error_set(err, ERROR_INPUT, "%s: list the values, as in %s=0,1,2, or quote the text",
                         operand, name);

    json_t *values;
    const char *list = scope_format(grid->scope, "[%s]", text);
    if (!yaml_read(grid->scope, bytes_of(list), &values, err) ||
        !add(grid, name, values, base, base && start == operand, err))
        return error_wrap(err, "%s=", name);
    return true;
}

bool grid_is_wandb(const json_t *document)
{
    const char *method = member_text(document, "method");
    const bool is_search =
        method && (strcmp(method, "grid") == 0 || strcmp(method, "random") == 0 ||
                   strcmp(method, "bayes") == 0);
    return json_is_object(json_object_get(document, "parameters")) &&
           (is_search || member_text(document, "program"));
}

/* W&B takes two integers for a range that includes both. */
static bool read_range(const json_t *parameter, const struct place *place, json_t *values,
                       struct error *err)
{
    const json_t *min = json_object_get(parameter, "min"), *max = json_object_get(parameter, "max");
    const char *distribution = member_text(parameter, "distribution");
    if (!json_is_integer(min) || !json_is_integer(max) || member_get(parameter, "q") ||
        (distribution && strcmp(distribution, "int_uniform") != 0))
        return error_at(err, place, "in a grid, give value, values, or integers as min and max");
    if (json_number_value(max) - json_number_value(min) >= PLAN_MAX_ITEMS ||
        fabs(json_number_value(max)) >= 0x1p53)
        return refuse_size(err) || place_blame(err, place);
    for (json_int_t value = json_integer_value(min); value <= json_integer_value(max); value++)
        json_array_append_new(values, json_integer(value));
    return true;
}

static bool add_parameter(struct grid *grid, const char *name, json_t *parameter,
                          const struct place *place, const json_t *base, struct error *err)
{
    json_t *values = json_object_get(parameter, "values");
    if (values && !member_check(values, MEMBER_ARRAY, PLACE_KEY(place, "values"), err))
        return false;
    if (!values) {
        json_t *value = json_object_get(parameter, "value");
        values = scope_json(grid->scope, json_pack("[O*]", value));
        if (!value && !read_range(parameter, place, values, err))
            return false;
    }
    return add(grid, name, values, base, false, err) || place_blame(err, place);
}

/* `group` is the sweep itself, or a parameter that has `parameters` of its own. */
static bool add_parameters(struct grid *grid, const char *prefix, const json_t *group,
                           const struct place *above, const json_t *base, struct error *err)
{
    const struct place *list = PLACE_KEY(above, "parameters");
    json_t *parameters = json_object_get(group, "parameters"), *parameter;
    if (json_object_size(parameters) == 0)
        return error_at(err, list, "must be a mapping with at least one parameter");
    const char *key;
    json_object_foreach (parameters, key, parameter) {
        const struct place *place = PLACE_KEY(list, key);
        if (strlen(prefix) + strlen(key) > MAX_NAME)
            return error_at(err, place, "a name may have %d bytes", MAX_NAME);
        const char *name = scope_format(grid->scope, "%s%s%s", prefix, above ? "." : "", key);
        if (json_object_get(parameter, "parameters")
                ? !add_parameters(grid, name, parameter, place, base, err)
                : !add_parameter(grid, name, parameter, place, base, err))
            return false;
    }
    return true;
}

bool grid_add_wandb(struct grid *grid, const json_t *document, const json_t *base,
                    struct error *err)
{
    const char *method = member_text(document, "method");
    if (!method || strcmp(method, "grid") != 0)
        return error_at(err, PLACE_KEY(NULL, "method"),
                        "this is a W&B sweep, and only a grid can be planned, since any other "
                        "method picks its runs as it goes; list the values with 'method: grid'");
    return add_parameters(grid, "", document, NULL, base, err);
}

/* Refuses two axes for one field, and a grid that would take too much memory. */
static bool check(const struct grid *grid, struct error *err)
{
    json_t *fields = scope_json(grid->scope, json_object());
    size_t cost = 0, index;
    const json_t *axis;
    json_array_foreach (grid->axes, index, axis) {
        const json_t *path = json_object_get(axis, "path");
        const json_t *values = json_object_get(axis, "values");
        if (!set_field(fields, path, json_true()))
            return error_set(err, ERROR_INPUT, "the grid sets %s twice", member_text(axis, "name"));
        cost += tree_cost(path) + tree_cost(values) / json_array_size(values);
    }
    return cost <= MAX_COST / count_points(grid) ||
           error_set(err, ERROR_INPUT, "the grid's values are too large; split the sweep");
}

bool grid_expand(const struct grid *grid, json_t **overrides, json_t **points, struct error *err)
{
    if (!check(grid, err))
        return false;
    *overrides = scope_json(grid->scope, json_array());
    *points = scope_json(grid->scope, json_array());
    const size_t count = count_points(grid);
    for (size_t at = 0; at < count; at++) {
        json_t *model = json_object(), *point = json_object();
        size_t stride = count, index;
        const json_t *axis;
        json_array_foreach (grid->axes, index, axis) {
            const json_t *values = json_object_get(axis, "values");
            stride /= json_array_size(values);
            json_t *value = json_array_get(values, at / stride % json_array_size(values));
            set_field(model, json_object_get(axis, "path"), value);
            json_object_set(point, member_text(axis, "name"), value);
        }
        json_array_append_new(*overrides, json_pack("{s:o}", "model", model));
        json_array_append_new(*points, point);
    }
    return true;
}
