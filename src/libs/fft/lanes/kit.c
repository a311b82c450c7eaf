/* The steps that go along a line, with a number in each lane. */
#include "libs/fft/lanes/kit.h"

#include "libs/fft/lanes/blocks.h"

/* Up to LANES numbers of a line. */
struct run {
    uintptr_t at;
    int64_t step, imaginary, count;
};

static ALWAYS_INLINE struct run run_of(const struct fft_array *array, uintptr_t line, int64_t k,
                                       int direction, int64_t left)
{
    return (struct run){line + k * array->step, direction * array->step, array->imaginary,
                        left < LANES ? left : LANES};
}

static ALWAYS_INLINE bool is_dense(struct run run, int direction)
{
    return run.count == LANES && run.imaginary == PART_SIZE &&
           run.step == direction * 2 * PART_SIZE;
}

static ALWAYS_INLINE struct lanes load(struct run run)
{
    if (is_dense(run, 1))
        return lanes_load(run.at);
    if (is_dense(run, -1))
        return lanes_reversed(lanes_load(run.at + (LANES - 1) * run.step));
    part re[LANES] = {0}, im[LANES] = {0};
    for (int i = 0; i < run.count; i++, run.at += run.step) {
        re[i] = *(part *)run.at;
        im[i] = run.imaginary ? *(part *)(run.at + run.imaginary) : 0;
    }
    return (struct lanes){parts_load((uintptr_t)re), parts_load((uintptr_t)im)};
}

static ALWAYS_INLINE void store(struct run run, struct lanes value)
{
    if (is_dense(run, 1)) {
        lanes_store(run.at, value);
    } else if (is_dense(run, -1)) {
        lanes_store(run.at + (LANES - 1) * run.step, lanes_reversed(value));
    } else {
        /* In a real array the second store replaces the first. */
        for (int i = 0; i < run.count; i++, run.at += run.step) {
            *(part *)(run.at + run.imaginary) = value.im[i];
            *(part *)run.at = value.re[i];
        }
    }
}

static void copy(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                 int64_t end)
{
    for (int64_t k = first; k < end; k += LANES) {
        struct lanes value = load(run_of(&job->lines.from, from, k, 1, end - k));
        value.im = job->sign < 0 ? -value.im : value.im;
        store(run_of(&job->lines.to, to, k, 1, end - k), value);
    }
}

static void multiply(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                     int64_t end)
{
    static const struct fft_array dense = {.imaginary = PART_SIZE, .step = 2 * PART_SIZE};
    part scale = (part)job->scale;
    for (int64_t k = first; k < end; k += LANES) {
        struct lanes factor = load(run_of(&dense, job->factors, k, 1, end - k));
        struct lanes value = load(run_of(&job->lines.from, from, k, 1, end - k));
        store(run_of(&job->lines.to, to, k, 1, end - k),
              lanes_times(value, (struct lanes){factor.re * scale, factor.im * scale}));
    }
}

static void chirp(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                  int64_t end)
{
    int64_t order = 2 * job->lines.length, square = (int64_t)((__int128)first * first % order);
    for (int64_t k = first; k < end; k++) {
        struct fft_number root = fft_roots_get(job->roots, square);
        ((part *)to)[2 * k] = (part)root.re;
        ((part *)to)[2 * k + 1] = (part)root.im;
        square += 2 * k + 1;
        square -= square < order ? 0 : order;
    }
}

/* A real line's spectrum is real at both ends, so imaginary parts there are not read. */
static void fold_ends(const struct fft_job *job, uintptr_t from, uintptr_t to)
{
    const struct fft_lines *lines = &job->lines;
    bool is_forward = job->sign < 0;
    int64_t other = is_forward ? lines->from.imaginary : lines->length * lines->from.step;
    part a = *(part *)from, b = *(part *)(from + other);
    store(run_of(&lines->to, to, 0, 1, 1), lanes_all(a + b, is_forward ? 0 : a - b));
    if (is_forward)
        store(run_of(&lines->to, to, lines->length, 1, 1), lanes_all(a - b, 0));
}

static void fold(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                 int64_t end)
{
    const struct fft_lines *lines = &job->lines;
    part scale = job->sign < 0 ? 0.5F : 1;
    struct lanes fine; /* the first roots, times sign i */
    for (int i = 0; i < LANES; i++) {
        fine.re[i] = (part)(-job->sign * job->roots->fine[i].im);
        fine.im[i] = (part)(job->sign * job->roots->fine[i].re);
    }
    if (!first)
        fold_ends(job, from, to);
    for (int64_t k = first ? first : 1; k < end; k += LANES) {
        struct lanes a = load(run_of(&lines->from, from, k, 1, end - k));
        struct lanes b = load(run_of(&lines->from, from, lines->length - k, -1, end - k));
        struct fft_number root = fft_roots_get(job->roots, k);
        struct lanes even = {a.re + b.re, a.im - b.im};
        struct lanes odd = lanes_times((struct lanes){a.re - b.re, a.im + b.im},
                                       lanes_times(fine, lanes_all(root.re, root.im)));
        store(run_of(&lines->to, to, k, 1, end - k),
              (struct lanes){(even.re + odd.re) * scale, (even.im + odd.im) * scale});
        store(run_of(&lines->to, to, lines->length - k, -1, end - k),
              (struct lanes){(even.re - odd.re) * scale, (odd.im - even.im) * scale});
    }
}

const struct fft_kit OF_KIT(fft_kit) = {LANES, blocks_transform, copy, multiply, chirp, fold};
