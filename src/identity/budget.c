#include "identity/budget.h"

const char *unit_name(enum unit unit)
{
    static const char *const names[] = {"epochs", "steps", NULL};
    return names[unit];
}

const char *unit_position_name(enum unit unit)
{
    static const char *const names[] = {"epoch", "step", NULL};
    return names[unit];
}

enum unit unit_named(struct bytes name)
{
    enum unit unit = UNIT_EPOCHS;
    while (unit < UNIT_NONE && !bytes_are(name, unit_name(unit)))
        unit++;
    return unit;
}

void budget_write(struct buffer *out, const char *key, struct budget budget)
{
    write_object(out, key);
    if (budget.unit != UNIT_NONE)
        write_number(out, unit_name(budget.unit), budget.amount);
    write_object_end(out);
}

struct budget budget_of_config(const json_t *config)
{
    for (enum unit unit = UNIT_EPOCHS; unit < UNIT_NONE; unit++) {
        const json_t *amount = json_object_get(config, unit_name(unit));
        if (json_is_number(amount))
            return (struct budget){unit, json_number_value(amount)};
    }
    return (struct budget){UNIT_NONE, 0};
}
