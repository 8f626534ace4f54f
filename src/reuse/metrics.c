#include "reuse/metrics.h"

#include "base/buffer.h"

#include <ctype.h>
#include <math.h>

/* A name that these lists do not know keeps both of its extremes, which only costs disk space. */
static const char lower_is_better[] = " loss perplexity ppl mse rmse mae wer cer ";
static const char higher_is_better[] = " accuracy acc f1 auc auroc bleu reward ";
static const char reversing[] = " neg negative minus inv inverse drop gain gap improvement "
                                "reduction decrease delta diff error err std ";

/* Whether any word of the name, such as `val` or `loss` in `val/loss`, is in the list. */
static bool has_word(const char *name, const char *list)
{
    SCOPE(scope);
    struct buffer word = {.scope = &scope};
    while (*name) {
        word.size = 0;
        buffer_add_char(&word, ' ');
        for (; isalnum((unsigned char)*name); name++)
            buffer_add_char(&word, (char)tolower((unsigned char)*name));
        buffer_add_char(&word, ' ');
        if (strstr(list, buffer_text(&word)))
            return true;
        name += *name != '\0';
    }
    return false;
}

struct extremes {
    size_t lowest_at, highest_at;
    double lowest, highest;
    size_t last_at;
};

static void mark_extremes(const char *name, const struct extremes *found, size_t last,
                          bool *is_best)
{
    const bool falls = has_word(name, lower_is_better);
    const bool rises = has_word(name, higher_is_better);
    const bool is_known = falls != rises && !has_word(name, reversing) && name[0] != '-';
    if (found->lowest == found->highest && found->last_at == last) /* The last is as good as any. */
        return;
    is_best[found->lowest_at] |= !is_known || falls;
    is_best[found->highest_at] |= !is_known || rises;
}

static void add_value(struct extremes *found, size_t index, double number)
{
    found->lowest_at = number < found->lowest ? index : found->lowest_at;
    found->highest_at = number > found->highest ? index : found->highest_at;
    found->lowest = fmin(found->lowest, number);
    found->highest = fmax(found->highest, number);
    found->last_at = index;
}

static void mark_telling(const char *name, const struct extremes *found, size_t last,
                         bool *is_telling)
{
    (void)name;
    (void)last;
    is_telling[found->lowest_at] = is_telling[found->highest_at] = is_telling[found->last_at] =
        true;
}

/* Calls `mark` for each metric, and gives the index of the last that has any metrics, or 0. */
static size_t mark_each(const json_t *const *metrics, size_t count,
                        void (*mark)(const char *, const struct extremes *, size_t, bool *),
                        bool *marks)
{
    SCOPE(scope);
    json_t *slots = scope_json(&scope, json_object()); /* for each name, its index in `all` */
    const char *name;
    json_t *value;
    size_t last = 0;
    for (size_t i = 0; i < count; i++) {
        last = metrics[i] ? i : last;
        json_object_foreach ((json_t *)metrics[i], name, value)
            if (json_is_number(value) && !json_object_get(slots, name))
                json_object_set_new(slots, name, json_integer((json_int_t)json_object_size(slots)));
    }

    struct extremes *all = SCOPE_ARRAY(&scope, struct extremes, json_object_size(slots));
    for (size_t slot = 0; slot < json_object_size(slots); slot++)
        all[slot] = (struct extremes){.lowest = INFINITY, .highest = -INFINITY};
    for (size_t i = 0; i < count; i++)
        json_object_foreach ((json_t *)metrics[i], name, value)
            if (json_is_number(value))
                add_value(&all[json_integer_value(json_object_get(slots, name))], i,
                          json_number_value(value));

    json_object_foreach (slots, name, value)
        mark(name, &all[json_integer_value(value)], last, marks);
    return last;
}

void metrics_mark_best(const json_t *const *metrics, size_t count, bool *is_best)
{
    mark_each(metrics, count, mark_extremes, is_best);
}

void metrics_mark_telling(const json_t *const *metrics, size_t count, bool *is_telling)
{
    const size_t last = mark_each(metrics, count, mark_telling, is_telling);
    if (count > 0)
        is_telling[last] = true;
}
