#include "support/unit.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/map.h"
#include "base/spans.h"

static void map_agrees_with_an_array_over_a_random_history(void **state)
{
    enum {
        KEYS = 500
    };
    static char values[2];
    void *model[KEYS] = {0};
    struct map map = {0};
    uint64_t seed = 1;

    for (int step = 0; step < 100000; step++) {
        size_t index = random_below(&seed, KEYS);
        uint64_t key = (index + 1) << 21;
        assert_ptr_equal(map_get(&map, key), model[index]);
        if (random_below(&seed, 2)) {
            model[index] = &values[step & 1];
            assert_int_equal(map_put(&map, key, model[index]), 0);
        } else {
            assert_ptr_equal(map_remove(&map, key), model[index]);
            model[index] = NULL;
        }
    }
    size_t seen = 0;
    map_for_each (slot, &map) {
        assert_ptr_equal(slot->value, model[(slot->key >> 21) - 1]);
        seen++;
    }
    assert_int_equal(seen, map.count);
    assert_int_equal(map_put(&map, 0, values), -EINVAL);
    assert_null(map_get(&map, 0));
    map_clear(&map);
}

static void a_list_can_lose_members_while_it_is_walked(void **state)
{
    struct member {
        int value;
        struct list link;
    } members[4];
    struct list head = LIST_EMPTY_INIT(head);
    for (int i = 0; i < 4; i++) {
        members[i].value = i + 1;
        list_append(&head, &members[i].link);
    }

    list_for_each (member, &head, struct member, link)
        if (member->value % 2)
            list_remove(&member->link);
    int digits = 0;
    list_for_each (member, &head, struct member, link)
        digits = digits * 10 + member->value;
    assert_int_equal(digits, 24);
}

static void an_array_survives_an_impossible_size(void **state)
{
    uint64_t *items = NULL;
    size_t capacity = 0;
    assert_int_equal(ARRAY_RESERVE(items, capacity, 100), 0);
    assert_non_null(items);
    items[99] = 7;
    assert_int_equal(ARRAY_RESERVE(items, capacity, SIZE_MAX / 4), -ENOMEM);
    assert_int_equal(items[99], 7);
    free(items);
}

static void spans_agree_with_a_bitmap(void **state)
{
    enum {
        SIZE = 200
    };
    char *owners[SIZE] = {0}, things[SIZE];
    struct spans spans = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        uint64_t size = 1 + random_below(&seed, 6), start = random_below(&seed, SIZE - size + 1);
        char *first = NULL;
        for (uint64_t at = start; at < start + size && !first; at++)
            first = owners[at];
        assert_ptr_equal(spans_find(&spans, start, size), first);
        assert_int_equal(spans_insert(&spans, start, size, &things[start]), first ? -EEXIST : 0);
        if (first)
            spans_remove(&spans, first - things);
        for (uint64_t at = 0; at < SIZE; at++)
            if (first ? owners[at] == first : at - start < size)
                owners[at] = first ? NULL : &things[start];
    }
    spans_release(&spans);
}

static void the_stored_hash_never_changes(void **state)
{
    assert_int_equal(hash_stored("a", 1), UINT64_C(0xaf63dc4c8601ec8c));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_over_a_random_history),
        cmocka_unit_test(a_list_can_lose_members_while_it_is_walked),
        cmocka_unit_test(an_array_survives_an_impossible_size),
        cmocka_unit_test(spans_agree_with_a_bitmap),
        cmocka_unit_test(the_stored_hash_never_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
