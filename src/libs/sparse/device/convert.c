/* Writing a sparse matrix, and with that every conversion and sort. */
#include <inttypes.h>
#include <string.h>

#include "libs/sparse/device/entries.h"

static void store_index(const struct matrix *matrix, enum matrix_part part, int64_t at,
                        int64_t index)
{
    uint64_t address = matrix->parts[part].address;
    if (!matrix->parts[part].is_used)
        return;
    if (matrix->index_type == SPARSE_INDEX_64I)
        ((int64_t *)address)[at] = index + matrix->settings[MATRIX_BASE];
    else
        ((int32_t *)address)[at] = index + matrix->settings[MATRIX_BASE];
}

/* From here on an entry has its block's row and column, and `at` is its place in the block. */
static void gather_in_blocks(struct entries *entries, const struct matrix *matrix)
{
    int64_t height = matrix->block_rows, width = matrix->block_columns;
    for (int64_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];
        entry->at = matrix_in_block(matrix, entry->row % height, entry->column % width);
        entry->row /= height;
        entry->column /= width;
    }
}

static bool starts_slot(const struct entries *entries, const struct matrix *matrix, int64_t i)
{
    const struct entry *items = entries->items;
    return matrix->format != SPARSE_BSR || !i || items[i].row != items[i - 1].row ||
           items[i].column != items[i - 1].column;
}

static void store_value(const struct entries *entries, const struct matrix *matrix, int64_t at,
                        const struct entry *entry)
{
    double complex gamma = entries->job->task.gamma.value;
    if (entries->type == matrix->type && gamma == 0)
        memcpy(value_address(matrix, at), &entry->value, numbers_size(matrix->type));
    else
        value_blend(matrix, at, numbers_get(&entry->value, entries->type), gamma);
}

static void store(const struct entries *entries, const struct matrix *matrix)
{
    bool has_offsets = matrix->format != SPARSE_COO && matrix->parts[MATRIX_MAJOR].is_used;
    bool has_blocks = matrix->format == SPARSE_BSR;
    uint64_t values = matrix_extent(matrix, MATRIX_VALUES);
    int64_t slot = -1, line = 0, block = matrix->block_rows * matrix->block_columns;
    if (has_blocks && values)
        memset(value_address(matrix, 0), 0, values * numbers_size(matrix->type));
    for (int64_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];
        slot += starts_slot(entries, matrix, i);
        while (has_offsets && line <= entry->row)
            store_index(matrix, MATRIX_MAJOR, line++, slot);
        if (!has_offsets)
            store_index(matrix, MATRIX_MAJOR, slot, entry->row);
        store_index(matrix, MATRIX_MINOR, slot, entry->column);
        if (values)
            store_value(entries, matrix, has_blocks ? slot * block + entry->at : slot, entry);
    }
    for (int64_t lines = matrix_lines(matrix); has_offsets && line <= lines; line++)
        store_index(matrix, MATRIX_MAJOR, line, slot + 1);
}

void entries_write(struct entries *entries)
{
    struct job *job = entries->job;
    struct matrix matrix = job->task.d;
    if (matrix.format == SPARSE_BSR)
        gather_in_blocks(entries, &matrix);
    entries_sort(entries);
    int64_t count = 0, room = matrix.count;
    for (int64_t i = 0; i < entries->count; i++)
        count += starts_slot(entries, &matrix, i);
    if (room == MATRIX_ANY_COUNT)
        room = matrix.index_type == SPARSE_INDEX_64I ? count : INT32_MAX - 1;
    if (count > room)
        job_fail(job, CUDA_ERROR_ILLEGAL_ADDRESS,
                 "a result has more than the %" PRId64 " entries that its matrix has room for; "
                 "keep the operands as they were when it was sized",
                 room);
    matrix.count = count;
    if (!job_check(job, &matrix, JOB_ALL_PARTS))
        return;
    store(entries, &matrix);
    for (int part = 0; part < MATRIX_PARTS; part++)
        job_wrote(job, &matrix, part, 0, matrix_extent(&matrix, part));
    job_answer(job, count);
}

/* A and D may be the same arrays, since all is read before anything is written. */
void kernel_convert(struct job *job)
{
    struct matrix source = job->task.a;
    source.is_transposed ^= job->task.d.format == SPARSE_CSC;
    struct entries entries = entries_read(job, &source, source.type);
    entries_write(&entries);
}
