/* Short lines are gathered into a block, one in each lane, transformed there and scattered. */
#include "libs/fft/lanes/blocks.h"

#include <stdlib.h>

#include "libs/fft/lanes/kiss.h"

enum {
    /* The processor does not foresee steps that are longer than a page. */
    PREFETCH_STEPS = 12,
    TWIST_RUN = 32,
};

/* Each round moves one bit of the column's number into the row's. */
static ALWAYS_INLINE void transpose(parts *rows)
{
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
        parts next[LANES];
#pragma GCC unroll 8
        for (int i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(rows[2 * i], rows[2 * i + 1], EVEN);
            next[i + LANES / 2] = SHUFFLE(rows[2 * i], rows[2 * i + 1], ODD);
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            rows[i] = next[i];
    }
}

/* Moves LANES parts of each of the dense lines. */
static ALWAYS_INLINE void move_tile(parts *block, const uintptr_t *starts, int64_t offset,
                                    bool is_gather)
{
    parts rows[LANES];
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        rows[i] = is_gather ? parts_load(starts[i] + offset) : block[i];
    transpose(rows);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) {
        if (is_gather)
            block[i] = rows[i];
        else
            parts_store(starts[i] + offset, rows[i]);
    }
}

static bool are_side_by_side(const uintptr_t *starts)
{
    for (int i = 1; i < LANES; i++)
        if (starts[i] != starts[i - 1] + 2 * PART_SIZE)
            return false;
    return true;
}

static ALWAYS_INLINE void move(struct lanes *block, int64_t length, const struct fft_array *array,
                               const uintptr_t *starts, bool is_gather)
{
    int64_t step = array->step, imaginary = array->imaginary, k = 0;
    if (imaginary == PART_SIZE && step == 2 * PART_SIZE) {
        for (; k + LANES / 2 <= length; k += LANES / 2)
            move_tile((parts *)&block[k], starts, k * step, is_gather);
    } else if (imaginary == PART_SIZE && are_side_by_side(starts)) {
        for (uintptr_t at = starts[0]; k < length; k++, at += step) {
            for (size_t byte = 0; byte < sizeof *block; byte += 64)
                __builtin_prefetch((void *)(at + PREFETCH_STEPS * step + byte));
            if (is_gather)
                block[k] = lanes_load(at);
            else
                lanes_store(at, block[k]);
        }
    }
    for (; k < length; k++) {
        for (int i = 0; i < LANES; i++) {
            part *re = (part *)(starts[i] + k * step), *im = (part *)((char *)re + imaginary);
            if (is_gather) {
                block[k].re[i] = *re;
                block[k].im[i] = *im;
            } else {
                *re = block[k].re[i];
                *im = block[k].im[i];
            }
        }
    }
}

static struct lanes powers(const struct fft_roots *roots, const int64_t *indexes, int64_t k)
{
    struct lanes value;
    for (int i = 0; i < LANES; i++) {
        struct fft_number root = fft_roots_get(roots, indexes[i] * k);
        value.re[i] = (part)root.re;
        value.im[i] = (part)root.im;
    }
    return value;
}

/* Each factor is one product of two exact ones, so errors do not add up along the line. */
static void twist(struct lanes *block, int64_t length, const struct fft_roots *roots,
                  const int64_t *indexes)
{
    struct lanes fine[TWIST_RUN];
    int64_t run = 1;
    for (; run < TWIST_RUN && run * run < length; run++)
        fine[run] = powers(roots, indexes, run);
    for (int64_t first = 0; first < length; first += run) {
        struct lanes coarse = powers(roots, indexes, first);
        block[first] = lanes_times(block[first], coarse);
        for (int64_t k = 1; k < run && first + k < length; k++)
            block[first + k] = lanes_times(block[first + k], lanes_times(coarse, fine[k]));
    }
}

bool blocks_transform(const struct fft_job *job, int64_t first, int64_t end)
{
    const struct fft_lines *lines = &job->lines;
    int64_t length = lines->length;
    void *plan = kiss_new(length, job->sign);
    struct lanes *block = aligned_alloc(sizeof *block, 2 * length * sizeof *block);
    bool has_memory = plan && block;
    struct fft_cursor cursor = fft_cursor_at(lines, first);
    while (has_memory && first < end) {
        uintptr_t from[LANES], to[LANES];
        int64_t indexes[LANES];
        /* Spare lanes repeat the last line. */
        for (int i = 0; i < LANES; i++) {
            from[i] = cursor.from;
            to[i] = cursor.to;
            indexes[i] = cursor.index[lines->rank - 1];
            if (++first < end)
                fft_cursor_next(&cursor);
        }
        move(block, length, &lines->from, from, true);
        kiss_run(plan, block, block + length);
        if (job->roots)
            twist(block + length, length, job->roots, indexes);
        move(block + length, length, &lines->to, to, false);
    }
    free(block);
    kiss_free(plan);
    return has_memory;
}
