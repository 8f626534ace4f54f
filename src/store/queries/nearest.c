#include "store/queries/nearest.h"

#include "identity/sketch.h"

/*
 * Each field flips one bit in each quarter of a sketch, so one quarter tells the distance too, only
 * less surely. Many more are chosen by it than are needed, and SQL ranks those by the whole sketch.
 */
enum {
    QUARTER_SIZE = 16,
    CHOSEN = 1000
};

struct search {
    struct job *job;
    struct id corpus;
    struct sketch sketch;
};

/* Appends a byte for each model of the block. */
static void add_distances(struct bytes quarters, const struct sketch *sketch, struct buffer *out)
{
    const size_t count = quarters.size / QUARTER_SIZE;
    unsigned char *distances = (unsigned char *)buffer_reserve(out, count);
    uint64_t ours[2], theirs[2];
    memcpy(ours, sketch->bits, QUARTER_SIZE);
    for (size_t i = 0; i < count; i++) {
        memcpy(theirs, quarters.data + i * QUARTER_SIZE, QUARTER_SIZE);
        distances[i] = (unsigned char)(__builtin_popcountll(ours[0] ^ theirs[0]) +
                                       __builtin_popcountll(ours[1] ^ theirs[1]));
    }
    out->size += count;
}

/* The places of the closest, as the text of an SQL array. In a tie the newer is taken. */
static const char *choose_places(struct scope *scope, struct bytes distances)
{
    const unsigned char *distance = (const unsigned char *)distances.data;
    size_t at_distance[8 * QUARTER_SIZE + 1] = {0};
    for (size_t i = 0; i < distances.size; i++)
        at_distance[distance[i]]++;
    size_t furthest = 0, ties = CHOSEN;
    while (furthest + 1 < ARRAY_LEN(at_distance) && at_distance[furthest] < ties)
        ties -= at_distance[furthest++];

    struct buffer places = {.scope = scope};
    buffer_add_char(&places, '{');
    for (size_t i = distances.size; i--;) {
        if (distance[i] > furthest || (distance[i] == furthest && ties == 0))
            continue;
        ties -= distance[i] == furthest;
        buffer_format(&places, places.size > 1 ? ",%zu" : "%zu", i);
    }
    buffer_add_char(&places, '}');
    return buffer_text(&places);
}

static bool search_models(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    const struct search *search = context;
    const struct sketch *sketch = &search->sketch;
    struct rows blocks;
    if (!session_script(session, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", err) ||
        !session_query(session, &scope, "SELECT * FROM code.sketch_blocks($*)",
                       PARAMS({"its_corpus", param_id(&search->corpus)}), &blocks, err))
        return false;

    struct buffer distances = {.scope = &scope};
    for (size_t i = 0; i < blocks.count; i++)
        add_distances(row_bytes(rows_at(blocks, i), "quarters"), sketch, &distances);
    const struct bytes bits = {(const char *)sketch->bits, sizeof sketch->bits};
    return session_query(
               session, search->job->scope, "SELECT * FROM code.nearest($*)",
               PARAMS({"its_corpus", param_id(&search->corpus)},
                      {"its_recipe", param_integer((int64_t)sketch->recipe)},
                      {"its_sketch", param_bits(bits)},
                      {"through", param_integer(row_integer(rows_at(blocks, 0), "through"))},
                      {"places", param_text(choose_places(&scope, buffer_bytes(&distances)))}),
               &search->job->rows, err) &&
           session_script(session, "COMMIT", err);
}

struct job *nearest_find(struct scope *scope, const struct chain *chain)
{
    struct search *search = SCOPE_NEW(scope, struct search);
    *search = (struct search){job_task(scope, POOL_SLOW, search_models, search),
                              chain->stages[STAGE_CORPUS]->id, sketch_of(chain)};
    return search->job;
}

bool nearest_pack_some(struct session *session, int64_t horizon, bool *has_more, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, "SELECT NOT code.pack_sketches($*) AS has_more",
                       PARAMS({"horizon", param_integer(horizon)}), &rows, err))
        return false;
    *has_more = row_bool(rows_at(rows, 0), "has_more");
    return true;
}
