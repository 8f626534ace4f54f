#include "support/test.h"

#include "base/arena.h"
#include "base/thread.h"

enum {
    PIECES = 600 /* one of each size below this, so that some are too large for a block */
};

static void assert_filled(const unsigned char *piece, size_t size, unsigned char mark)
{
    for (size_t i = 0; i < size; i++)
        assert_int_equal(piece[i], mark);
}

static void *free_the_odd(void *context)
{
    unsigned char **pieces = context;
    for (size_t size = 1; size < PIECES; size += 2)
        arena_free(pieces[size]);
    return NULL;
}

static void pieces_outlive_their_arena_and_their_neighbours(void **state)
{
    (void)state;
    struct arena arena = {0};
    unsigned char *pieces[PIECES];
    for (size_t size = 0; size < PIECES; size++) {
        pieces[size] = memset(arena_alloc(&arena, size), (unsigned char)size, size);
        assert_int_equal((uintptr_t)pieces[size] % _Alignof(double), 0);
    }
    const pthread_t other = thread_start(free_the_odd, pieces);
    arena_close(&arena);
    pthread_join(other, NULL);

    /* These would take the place of any block that had been freed too soon. */
    for (size_t size = 1; size < PIECES; size += 2)
        pieces[size] = memset(arena_alloc(&arena, size), (unsigned char)size, size);
    arena_close(&arena);
    for (size_t size = 0; size < PIECES; size++) {
        assert_filled(pieces[size], size, (unsigned char)size);
        arena_free(pieces[size]);
    }
}

static void resizing_keeps_the_content_and_spares_the_next_piece(void **state)
{
    (void)state;
    SCOPE(scope);
    unsigned char *grown = memset(scope_resize(&scope, NULL, 10), 1, 10);
    const unsigned char *next = memset(scope_alloc(&scope, 10), 2, 10);
    for (size_t size = 10; size < 10000; size *= 3) {
        grown = scope_resize(&scope, grown, 3 * size);
        assert_filled(grown, size, 1);
        memset(grown, 1, 3 * size);
    }
    assert_filled(scope_resize(&scope, grown, 5), 5, 1);
    assert_filled(next, 10, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_outlive_their_arena_and_their_neighbours),
        cmocka_unit_test(resizing_keeps_the_content_and_spares_the_next_piece),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
