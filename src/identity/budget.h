/* How long a run trains. */
#pragma once

#include "base/writer.h"

enum unit {
    UNIT_EPOCHS,
    UNIT_STEPS,
    UNIT_NONE, /* a run without a budget */
};

struct budget {
    enum unit unit;
    double amount;
};

/* "epochs" or "steps"; NULL for UNIT_NONE. */
const char *unit_name(enum unit unit);

/* "epoch" or "step", as a checkpoint says how far it is; NULL for UNIT_NONE. */
const char *unit_position_name(enum unit unit);

/* UNIT_NONE for any other name. */
enum unit unit_named(struct bytes name);

/* These write and read a budget in the form of a run's config: {"epochs": 20}, {"steps": 8000} or
 * {}. */
void budget_write(struct buffer *out, const char *key, struct budget budget);
struct budget budget_of_config(const json_t *config);

/* Within one model, two runs with equal budgets are the same run. */
static inline bool budget_equal(struct budget a, struct budget b)
{
    return a.unit == b.unit && (a.unit == UNIT_NONE || a.amount == b.amount);
}
