#include "libs/sparse/device/entries.h"

#include <stdlib.h>
#include <string.h>

#include "libs/sparse/device/walk.h"

enum {
    FIRST_CAPACITY = 64,
    /* With more rows than this for each entry, counting them would cost more than comparing. */
    ROWS_FOR_ENTRY = 16
};

struct reading {
    struct entries entries;
    const struct matrix *matrix;
};

struct entry *entries_add(struct entries *entries)
{
    if (entries->count == entries->capacity) {
        int64_t capacity = max_u64(entries->capacity * 2 + FIRST_CAPACITY, entries->expected);
        struct entry *items = job_allocate(entries->job, capacity, sizeof *items);
        if (!items)
            return NULL;
        if (entries->items)
            memcpy(items, entries->items, entries->count * sizeof *items);
        job_free(entries->items);
        entries->items = items;
        entries->capacity = capacity;
    }
    return &entries->items[entries->count++];
}

static void take(void *state, int64_t row, int64_t column, int64_t at)
{
    struct reading *reading = state;
    const struct matrix *matrix = reading->matrix;
    struct entry *entry = entries_add(&reading->entries);
    if (!entry)
        return;
    *entry = (struct entry){row, column, at, 0};
    if (!matrix->parts[MATRIX_VALUES].is_used)
        return;
    if (reading->entries.type == matrix->type && !matrix->is_conjugate)
        memcpy(&entry->value, value_address(matrix, at), numbers_size(matrix->type));
    else
        numbers_set(&entry->value, reading->entries.type, value_get(matrix, at));
}

struct entries entries_read(struct job *job, const struct matrix *matrix, int type)
{
    struct reading reading = {{.job = job, .rows = matrix_rows(matrix), .type = type}, matrix};
    if (matrix->count > 0)
        reading.entries.expected = matrix->count;
    walk(job, matrix, take, &reading);
    return reading.entries;
}

static int compare(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->row != b->row)
        return a->row < b->row ? -1 : 1;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static void sort_range(struct entry *items, int64_t count)
{
    int64_t sorted = 1;
    while (sorted < count && compare(&items[sorted - 1], &items[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(items, count, sizeof *items, compare);
}

static int64_t *find_starts(const struct entries *entries)
{
    int64_t *starts = job_allocate(entries->job, (uint64_t)entries->rows + 1, sizeof *starts);
    for (int64_t i = 0; starts && i < entries->count; i++)
        starts[entries->items[i].row + 1]++;
    for (int64_t row = 0; starts && row < entries->rows; row++)
        starts[row + 1] += starts[row];
    return starts;
}

static void group_by_counting(struct entries *entries)
{
    int64_t *next = find_starts(entries);
    struct entry *items = job_allocate(entries->job, entries->count, sizeof *items);
    if (!next || !items)
        return;
    for (int64_t i = 0; i < entries->count; i++)
        items[next[entries->items[i].row]++] = entries->items[i];
    job_free(next);
    job_free(entries->items);
    entries->items = items;
    entries->capacity = entries->count;
}

void entries_sort(struct entries *entries)
{
    int64_t count = entries->count, grouped = 1;
    while (grouped < count && entries->items[grouped - 1].row <= entries->items[grouped].row)
        grouped++;
    if (grouped < count && entries->rows / ROWS_FOR_ENTRY > count)
        sort_range(entries->items, count);
    else if (grouped < count)
        group_by_counting(entries);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries->items[end].row == entries->items[first].row)
            end++;
        sort_range(&entries->items[first], end - first);
    }
}

struct entries entries_index(struct job *job, const struct matrix *matrix)
{
    struct entries entries = entries_read(job, matrix, CUDA_C_64F);
    entries_sort(&entries);
    entries.starts = find_starts(&entries);
    return entries;
}
