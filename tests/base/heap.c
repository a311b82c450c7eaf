#include "base/heap.h"

#include <string.h>

#include "support/unit.h"

enum {
    BASE = 4096,
    UNITS = 512
};

static bool has_free_run(const bool *taken, uint64_t size, uint64_t alignment)
{
    for (uint64_t start = 0; start + size <= UNITS; start += alignment)
        if (!memchr(taken + start, true, size))
            return true;
    return false;
}

static void blocks_never_overlap_and_any_room_is_found(void **state)
{
    uint64_t seed = 1;
    struct heap heap;
    struct heap_block *held[64] = {0};
    bool taken[UNITS] = {0};
    heap_init(&heap);
    struct heap_block *span = heap_add(&heap, BASE, UNITS, NULL);
    for (int step = 0; step < 50000; step++) {
        struct heap_block **block = &held[random_below(&seed, ARRAY_SIZE(held))];
        if (*block) {
            memset(taken + ((*block)->address - BASE), false, (*block)->size);
            heap_give(&heap, *block);
            *block = NULL;
            continue;
        }
        uint64_t size = 1 + random_below(&seed, 40), alignment = 1u << random_below(&seed, 5);
        uint64_t at = random_below(&seed, UNITS - size);
        bool exact = step % 4 == 0;
        *block = exact ? heap_take_at(&heap, BASE + at, size) : heap_take(&heap, size, alignment);
        assert_int_equal(*block != NULL, exact ? !memchr(taken + at, true, size)
                                               : has_free_run(taken, size, alignment));
        if (!*block)
            continue;
        assert_true(exact ? (*block)->address == BASE + at : (*block)->address % alignment == 0);
        assert_null(memchr(taken + ((*block)->address - BASE), true, size));
        memset(taken + ((*block)->address - BASE), true, size);
    }
    for (size_t i = 0; i < ARRAY_SIZE(held); i++)
        if (held[i])
            heap_give(&heap, held[i]);
    assert_true(heap_span_is_free(span) && span->size == UNITS);
    heap_remove(&heap, span);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_never_overlap_and_any_room_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
