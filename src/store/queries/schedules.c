/* For each unit in turn: six numbers as big-endian doubles, and then the reason with its NUL. */
#include "store/queries/schedules.h"

#include "base/buffer.h"

#include <endian.h>

enum {
    KEEP,
    TAIL_UNIT,
    TAIL,
    SHORTEST_UNIT,
    SHORTEST,
    WHOLE_EPOCHS,
    NUMBER_COUNT
};

union numbers {
    double values[NUMBER_COUNT];
    uint64_t bits[NUMBER_COUNT];
};

struct bytes schedules_pack(struct scope *scope, const struct schedule schedules[UNIT_NONE])
{
    struct buffer out = {.scope = scope};
    for (const struct schedule *it = schedules; it < schedules + UNIT_NONE; it++) {
        union numbers numbers = {{[KEEP] = it->keep,
                                  [TAIL_UNIT] = it->tail.unit,
                                  [TAIL] = it->tail.amount,
                                  [SHORTEST_UNIT] = it->shortest.unit,
                                  [SHORTEST] = it->shortest.amount,
                                  [WHOLE_EPOCHS] = it->whole_epochs}};
        for (size_t i = 0; i < NUMBER_COUNT; i++)
            numbers.bits[i] = htobe64(numbers.bits[i]);
        buffer_append(&out, &numbers, sizeof numbers);
        buffer_append(&out, it->reason, strlen(it->reason) + 1);
    }
    return buffer_bytes(&out);
}

static struct budget extent_of(double unit, double amount)
{
    return (struct budget){unit >= 0 && unit < UNIT_NONE ? (enum unit)unit : UNIT_NONE, amount};
}

bool schedules_unpack(struct bytes packed, struct schedule schedules[UNIT_NONE])
{
    for (struct schedule *it = schedules; it < schedules + UNIT_NONE; it++) {
        union numbers numbers;
        if (packed.size <= sizeof numbers)
            return false;
        const char *reason = packed.data + sizeof numbers;
        const char *end = memchr(reason, '\0', packed.size - sizeof numbers);
        if (!end)
            return false;

        memcpy(&numbers, packed.data, sizeof numbers);
        for (size_t i = 0; i < NUMBER_COUNT; i++)
            numbers.bits[i] = be64toh(numbers.bits[i]);
        const double *values = numbers.values;
        *it = (struct schedule){.keep = values[KEEP],
                                .tail = extent_of(values[TAIL_UNIT], values[TAIL]),
                                .shortest = extent_of(values[SHORTEST_UNIT], values[SHORTEST]),
                                .whole_epochs = values[WHOLE_EPOCHS] == 1,
                                .reason = reason};
        packed = (struct bytes){end + 1, packed.size - (size_t)(end + 1 - packed.data)};
    }
    return true;
}
