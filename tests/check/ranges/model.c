/* The registry against a model that keeps every byte, over seeded random histories. */
#include <errno.h>
#include <kerf/ranges.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

#define BYTES 192
#define LAYERS 5
#define WORDS 4
#define TENSORS 3

struct cell {
    /* Of the record that holds the byte. The size is 0 where there is none. */
    unsigned start, size;
    unsigned permissions;
};

struct history {
    struct cell cells[LAYERS][BYTES];
    struct kerf_ranges *ranges;
    uint64_t base, seed;
    unsigned start, size;
};

static int top_layer(const struct history *h, int above, unsigned byte)
{
    while (above-- && !h->cells[above][byte].size)
        continue;
    return above;
}

static void fill(struct history *h, int layer, unsigned start, unsigned size, struct cell cell)
{
    for (unsigned i = start; i < start + size; i++)
        h->cells[layer][i] = cell;
}

static int admission(const struct history *h, int layer, unsigned start, unsigned size,
                     unsigned from)
{
    for (unsigned i = from; i < start + size; i++)
        if (h->cells[layer][i].size)
            return -EEXIST;
    struct cell heap = h->cells[KERF_SOURCE_HEAP][start];
    return layer == KERF_SOURCE_REGION && start + size > heap.start + heap.size ? -ERANGE : 0;
}

static void allocate(struct history *h, int layer)
{
    struct cell driver = h->cells[KERF_SOURCE_DRIVER][h->start];
    if (layer == KERF_SOURCE_RUNTIME && driver.size && h->size % 2) {
        h->start = driver.start;
        h->size = driver.size;
    }
    int expected = admission(h, layer, h->start, h->size, h->start);
    struct kerf_range range = {.address = h->base + h->start, .size = h->size, .source = layer};
    assert_int_equal(layer == WORDS ? kerf_ranges_add_words(h->ranges, range.address, range.size)
                                    : kerf_ranges_allocate(h->ranges, &range),
                     expected);
    unsigned permissions = layer == KERF_SOURCE_HEAP ? KERF_PERMIT_NONE : KERF_PERMIT_ALL;
    if (!expected)
        fill(h, layer, h->start, h->size, (struct cell){h->start, h->size, permissions});
}

static void release(struct history *h, int layer)
{
    struct cell cell = h->cells[layer][h->start];
    unsigned start = cell.size && h->size % 4 ? cell.start : h->start;
    bool exists = cell.size && cell.start == start;
    assert_int_equal(layer == WORDS ? kerf_ranges_remove_words(h->ranges, h->base + start)
                                    : kerf_ranges_free(h->ranges, layer, h->base + start),
                     exists ? 0 : -ENOENT);
    if (exists)
        fill(h, layer, start, cell.size, (struct cell){0});
    if (exists && layer == KERF_SOURCE_HEAP)
        fill(h, KERF_SOURCE_REGION, start, cell.size, (struct cell){0});
}

static void resize(struct history *h, int unused)
{
    struct cell *cells = h->cells[KERF_SOURCE_REGION], old = cells[h->start];
    if (!old.size)
        return;
    int expected = admission(h, KERF_SOURCE_REGION, old.start, h->size, old.start + old.size);
    assert_int_equal(kerf_ranges_resize(h->ranges, h->base + old.start, h->size), expected);
    for (unsigned i = 0; !expected && i < max_u64(old.size, h->size); i++) {
        struct cell *cell = &cells[old.start + i];
        unsigned permissions = i < old.size ? cell->permissions : KERF_PERMIT_ALL;
        *cell = i < h->size ? (struct cell){old.start, h->size, permissions} : (struct cell){0};
    }
}

static void permit(struct history *h, int unused)
{
    unsigned permissions = random_below(&h->seed, 8);
    int expected = 0;
    for (unsigned i = h->start; i < h->start + h->size; i++)
        if (top_layer(h, WORDS, i) < 0)
            expected = -ERANGE;
    assert_int_equal(kerf_ranges_permit(h->ranges, h->base + h->start, h->size, permissions),
                     expected);
    for (unsigned i = h->start; !expected && i < h->start + h->size; i++)
        h->cells[top_layer(h, WORDS, i)][i].permissions = permissions;
}

static void choose_range(struct history *h)
{
    h->start = random_below(&h->seed, BYTES);
    unsigned most = random_below(&h->seed, 4) ? 12 : 80;
    h->size = 1 + random_below(&h->seed, min_u64(most, BYTES - h->start));
}

static void merged_bytes(const struct history *h, unsigned bytes[BYTES])
{
    for (unsigned i = 0; i < BYTES; i++) {
        int layer = top_layer(h, LAYERS, i);
        bytes[i] = layer < 0 ? 0 : h->cells[layer][i].permissions;
    }
}

static size_t model_count(const struct history *h)
{
    size_t count = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        for (unsigned i = 0; i < BYTES; i++) {
            struct cell cell = h->cells[layer][i], driver = h->cells[KERF_SOURCE_DRIVER][i];
            bool twin = layer == KERF_SOURCE_RUNTIME && driver.start == cell.start &&
                        driver.size == cell.size;
            count += cell.size && cell.start == i && !twin;
        }
    }
    return count;
}

/* The table must be exactly the runs of equal, non-zero permissions. */
static void assert_table(const struct history *h, const struct kerf_table *table,
                         const unsigned bytes[BYTES])
{
    struct kerf_span spans[BYTES];
    size_t count = kerf_table_copy(table, spans, BYTES), next = 0;
    assert_int_equal(count, kerf_table_count(table));
    for (unsigned start = 0, end; start < BYTES; start = end) {
        for (end = start; end < BYTES && bytes[end] == bytes[start];)
            end++;
        if (!bytes[start])
            continue;
        assert_true(next < count);
        struct kerf_span expected = {h->base + start, h->base + end, bytes[start]};
        assert_memory_equal(&spans[next++], &expected, sizeof expected);
    }
    assert_int_equal(next, count);
    unsigned readable = 0;
    while (readable < h->size && bytes[h->start + readable] & KERF_PERMIT_READ)
        readable++;
    assert_int_equal(kerf_table_permitted(table, h->base + h->start, h->size, KERF_PERMIT_READ),
                     readable);
}

static bool crosses_edge(const struct history *h)
{
    for (int layer = 0; layer < WORDS; layer++) {
        const struct cell *cells = &h->cells[layer][h->start];
        for (unsigned i = 1; i < h->size; i++)
            if (cells[i].start != cells[0].start || cells[i].size != cells[0].size)
                return true;
    }
    return false;
}

static void launch(struct history *h, int unused)
{
    struct kerf_launch *current = kerf_launch_begin(h->ranges);
    unsigned bytes[BYTES], granted[BYTES] = {0}, declared = 0;
    merged_bytes(h, bytes);
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        choose_range(h);
        unsigned permissions = random_below(&h->seed, 8);
        struct kerf_range range = {.address = h->base + h->start, .size = h->size};
        int expected = crosses_edge(h) ? -ERANGE : 0;
        assert_int_equal(kerf_launch_declare(current, &range, permissions), expected);
        if (expected)
            continue;
        declared++;
        int layer = top_layer(h, WORDS, h->start);
        struct cell holder = layer < 0 ? (struct cell){0} : h->cells[layer][h->start];
        for (unsigned i = holder.start; i < holder.start + holder.size; i++)
            bytes[i] = h->cells[WORDS][i].permissions;
        for (unsigned i = h->start; i < h->start + h->size; i++)
            granted[i] |= permissions;
    }
    for (unsigned i = 0; i < BYTES; i++)
        bytes[i] |= granted[i];
    struct kerf_table *table = kerf_launch_merge(current);
    assert_table(h, table, bytes);
    assert_int_equal(kerf_ranges_count(h->ranges), model_count(h) + declared);
    kerf_table_release(table);
    kerf_launch_end(current);
}

struct patch {
    uint64_t base;
    unsigned *bytes;
    bool erases;
};

static void apply(void *context, const struct kerf_span *span)
{
    const struct patch *patch = context;
    for (uint64_t address = span->start; address < span->end; address++)
        patch->bytes[address - patch->base] = patch->erases ? 0 : span->permissions;
}

static void run_history(uint64_t seed, uint64_t base)
{
    static void (*const steps[])(struct history *, int) = {
        allocate, allocate, allocate, allocate, release, release, resize, permit, permit, launch};
    struct history h = {.ranges = kerf_ranges_create(), .base = base, .seed = seed};
    struct kerf_table *before = kerf_ranges_merge(h.ranges);
    unsigned old[BYTES] = {0}, bytes[BYTES];
    for (int step = 0; step < 400; step++) {
        choose_range(&h);
        int layer = random_below(&h.seed, LAYERS);
        steps[random_below(&h.seed, ARRAY_SIZE(steps))](&h, layer);
        merged_bytes(&h, bytes);
        struct kerf_table *table = kerf_ranges_merge(h.ranges);
        assert_table(&h, table, bytes);
        assert_int_equal(kerf_ranges_count(h.ranges), model_count(&h));

        assert_table(&h, before, old);
        kerf_table_difference(before, table, apply, &(struct patch){base, old, true});
        kerf_table_difference(table, before, apply, &(struct patch){base, old, false});
        assert_memory_equal(old, bytes, sizeof bytes);
        kerf_table_release(before);
        before = table;
    }
    kerf_ranges_destroy(h.ranges);
    kerf_table_release(before);
}

static void registry_agrees_with_a_byte_model(void **state)
{
    const uint64_t bases[] = {0, UINT64_C(0x7f3a00000000), UINT64_MAX - BYTES};
    for (uint64_t seed = 0; seed < 150; seed++)
        run_history(seed, bases[seed % ARRAY_SIZE(bases)]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(registry_agrees_with_a_byte_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
