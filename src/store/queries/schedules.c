/* The stored form is a row of fields in a fixed order. A number is a big-endian double, and a text
 * ends in a NUL. A change to it must raise JUDGE_VERSION in identity/profile/catalog.c, so that
 * what was stored in the old form is judged again instead of being read. */
#include "store/queries/schedules.h"

#include "base/buffer.h"

#include <endian.h>

static void put_number(struct buffer *out, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = htobe64(bits);
    buffer_append(out, &bits, sizeof bits);
}

static void put_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

static void put_limit(struct buffer *out, const struct limit *limit)
{
    put_number(out, limit->keep);
    put_number(out, limit->tail.unit);
    put_number(out, limit->tail.amount);
    put_number(out, limit->shortest.unit);
    put_number(out, limit->shortest.amount);
    put_number(out, limit->whole_epochs);
    put_text(out, limit->reason);
}

struct bytes schedules_pack(struct scope *scope, const struct schedule schedules[UNIT_NONE])
{
    struct buffer out = {.scope = scope};
    for (const struct schedule *it = schedules; it < schedules + UNIT_NONE; it++) {
        put_limit(&out, &it->by_rules);
        put_number(&out, it->rests_on_profile);
        put_limit(&out, &it->if_budget_free);
        put_number(&out, it->resume);
        put_text(&out, it->resume_reason);
    }
    return buffer_bytes(&out);
}

struct reader {
    struct bytes rest;
    bool is_cut_short;
};

/* NULL if fewer bytes are left. */
static const char *take(struct reader *in, size_t size)
{
    struct bytes taken = {0};
    in->is_cut_short |= !bytes_try_take(&in->rest, size, &taken);
    return taken.data;
}

static double take_number(struct reader *in)
{
    uint64_t bits = 0;
    const char *start = take(in, sizeof bits);
    if (start)
        memcpy(&bits, start, sizeof bits);
    bits = be64toh(bits);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* An enumerator from 0 to `last`. Any other number is read as `last`. */
static unsigned take_enum(struct reader *in, unsigned last)
{
    const double number = take_number(in);
    return number >= 0 && number < last ? (unsigned)number : last;
}

static const char *take_text(struct reader *in)
{
    return take(in, (in->rest.size ? strnlen(in->rest.data, in->rest.size) : 0) + 1);
}

static void take_limit(struct reader *in, struct limit *limit)
{
    limit->keep = take_number(in);
    limit->tail.unit = take_enum(in, UNIT_NONE);
    limit->tail.amount = take_number(in);
    limit->shortest.unit = take_enum(in, UNIT_NONE);
    limit->shortest.amount = take_number(in);
    limit->whole_epochs = take_number(in) == 1;
    limit->reason = take_text(in);
    limit->pointer = NULL;
}

bool schedules_unpack(struct bytes packed, struct schedule schedules[UNIT_NONE])
{
    struct reader in = {.rest = packed};
    for (struct schedule *it = schedules; it < schedules + UNIT_NONE; it++) {
        take_limit(&in, &it->by_rules);
        it->rests_on_profile = take_number(&in) == 1;
        take_limit(&in, &it->if_budget_free);
        it->resume = take_enum(&in, RESUME_LOSSY);
        it->resume_reason = take_text(&in);
    }
    return !in.is_cut_short;
}
