#include "libs/fft/compute/engine.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/thread.h"
#include "libs/numbers/numbers.h"

enum {
    ALIGNMENT = 128,
    PIECE_LENGTH = 8192,
    THREADS_MAX = 64,
    /* Fewer numbers than this take less time than starting a thread for them. */
    SHARE_LEAST = 1 << 16,
};

extern const struct fft_kit fft_kit_float_baseline, fft_kit_float_avx2, fft_kit_float_avx512,
    fft_kit_double_baseline, fft_kit_double_avx2, fft_kit_double_avx512;

/* KERF_SOFT_VECTORS chooses as it does for kernels, whose engine reports a bad value. */
static const struct fft_kit *choose_kit(bool is_double)
{
#ifdef FFT_X86_KITS
    const char *wanted = getenv("KERF_SOFT_VECTORS") ?: "";
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    strcmp(wanted, "baseline") != 0;
    if (has_avx2 && __builtin_cpu_supports("avx512f") && strcmp(wanted, "avx2") != 0)
        return is_double ? &fft_kit_double_avx512 : &fft_kit_float_avx512;
    if (has_avx2)
        return is_double ? &fft_kit_double_avx2 : &fft_kit_float_avx2;
#endif
    return is_double ? &fft_kit_double_baseline : &fft_kit_float_baseline;
}

struct fft_engine fft_engine_for(int type)
{
    bool is_double = type == CUDA_R_64F;
    return (struct fft_engine){.kit = choose_kit(is_double),
                               .type = is_double ? CUDA_R_64F : CUDA_R_32F};
}

struct fft_array fft_borrow(struct fft_engine *engine, const struct fft_lines *lines,
                            int64_t length, bool is_complex)
{
    int64_t part = numbers_size(engine->type), size = is_complex ? 2 * part : part;
    struct fft_array array = {.start = align_up(engine->work + engine->used, ALIGNMENT),
                              .type = engine->type,
                              .imaginary = is_complex ? part : 0};
    /* The line goes first, so that it stays dense where strides are equal. */
    int64_t strides[1 + FFT_DIMENSIONS] = {lines->from.step};
    int order[1 + FFT_DIMENSIONS];
    memcpy(strides + 1, lines->from.strides, sizeof lines->from.strides);
    fft_order(order, strides, 1 + lines->rank);
    for (int i = 0; i <= lines->rank; i++) {
        *(order[i] ? &array.strides[order[i] - 1] : &array.step) = size;
        size *= order[i] ? lines->counts[order[i] - 1] : length;
    }
    /* The work area may start anywhere. */
    engine->used += size + ALIGNMENT;
    engine->most_used = max_u64(engine->most_used, engine->used);
    return array;
}

void fft_clear(struct fft_engine *engine, const struct fft_array *array)
{
    if (!engine->is_measuring)
        memset((void *)array->start, 0, engine->work + engine->used - array->start);
}

/* One thread's part of a step: units `first` to `end`, which are blocks of lines or pieces. */
struct share {
    const struct fft_kit *kit;
    const struct fft_job *job;
    fft_piece *piece;
    int64_t count, first, end;
    pthread_t thread;
    bool has_thread, has_failed;
};

static int64_t divide_up(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit;
}

static void *run_share(void *argument)
{
    struct share *share = argument;
    const struct fft_lines *lines = &share->job->lines;
    if (!share->piece) {
        int64_t lanes = share->kit->lanes;
        int64_t end = min_u64(share->end * lanes, fft_lines_count(lines));
        share->has_failed = !share->kit->transform(share->job, share->first * lanes, end);
        return NULL;
    }
    int64_t pieces = divide_up(share->count, PIECE_LENGTH);
    int64_t first = share->first % pieces * PIECE_LENGTH;
    struct fft_cursor cursor = fft_cursor_at(lines, share->first / pieces);
    for (int64_t unit = share->first; unit < share->end; unit++) {
        int64_t end = min_u64(first + PIECE_LENGTH, share->count);
        share->piece(share->job, cursor.from, cursor.to, first, end);
        first = end < share->count ? end : 0;
        if (!first)
            fft_cursor_next(&cursor);
    }
    return NULL;
}

static int64_t count_threads(int64_t numbers, int64_t units)
{
    cpu_set_t cores;
    if (numbers < 2 * SHARE_LEAST || sched_getaffinity(0, sizeof cores, &cores))
        return 1;
    return min_u64(min_u64(CPU_COUNT(&cores), THREADS_MAX), min_u64(numbers / SHARE_LEAST, units));
}

/* This thread does the first share, and any for which no other could be started. */
static bool run_shares(struct share whole, int64_t numbers)
{
    struct share shares[THREADS_MAX];
    int64_t count = count_threads(numbers, whole.end);
    for (int64_t i = 0; i < count; i++) {
        struct share *share = &shares[i];
        *share = whole;
        share->first = whole.end * i / count;
        share->end = whole.end * (i + 1) / count;
        share->has_thread = i && !thread_start(&share->thread, "kerf-fft", run_share, share);
    }
    bool has_failed = false;
    for (int64_t i = 0; i < count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            run_share(&shares[i]);
        has_failed |= shares[i].has_failed;
    }
    return !has_failed;
}

void fft_run_pieces(struct fft_engine *engine, struct fft_job job, int64_t order, fft_piece *piece,
                    int64_t count)
{
    if (engine->is_measuring || engine->lacks_memory || !count)
        return;
    struct fft_roots *roots = order ? fft_roots_new(order, job.sign) : NULL;
    job.roots = roots;
    int64_t lines = fft_lines_count(&job.lines);
    struct share whole = {.kit = engine->kit, .job = &job, .piece = piece, .count = count};
    whole.end =
        piece ? lines * divide_up(count, PIECE_LENGTH) : divide_up(lines, engine->kit->lanes);
    engine->lacks_memory = (order && !roots) || !run_shares(whole, lines * count);
    free(roots);
}

void fft_run_short(struct fft_engine *engine, struct fft_job job, int64_t order)
{
    fft_run_pieces(engine, job, order, NULL, job.lines.length);
}
