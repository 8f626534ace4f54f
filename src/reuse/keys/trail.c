#include "reuse/keys/trail.h"

#include <stddef.h>
#include <stdlib.h>

struct step step_of(enum step_kind kind, const struct id *equivalence)
{
    struct step step = {(unsigned char)kind, .value = {0}};
    memcpy(step.equivalence, equivalence->digest, sizeof step.equivalence);
    return step;
}

static int compare_steps(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct step));
}

static int compare_without_value(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct step, value));
}

struct bytes trail_finish(struct buffer *steps)
{
    struct step *all = (struct step *)buffer_text(steps);
    const size_t count = steps->size / sizeof *all;
    size_t kept = 0;
    qsort(all, count, sizeof *all, compare_steps);
    for (size_t i = 0; i < count; i++)
        if (kept > 0 && compare_steps(&all[kept - 1], &all[i]) == 0)
            kept--;
        else
            all[kept++] = all[i];
    steps->size = kept * sizeof *all;
    return buffer_bytes(steps);
}

bool trail_has(struct bytes trail, enum step_kind kind, const struct id *equivalence)
{
    const struct step sought = step_of(kind, equivalence);
    return trail.size > 0 &&
           bsearch(&sought, trail.data, trail_length(trail), sizeof sought, compare_without_value);
}
