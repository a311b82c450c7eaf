#include "libs/fft/compute/axis.h"

#include "libs/fft/abi.h"

enum {
    /* A block of longer lines would not stay in a core's cache. */
    SHORT_MAX = 4096,
    /* Above this, a convolution is cheaper than KISS's step for a prime factor. */
    PRIME_MAX = 100,
};

static struct fft_lines between(struct fft_lines lines, int64_t length, struct fft_array from,
                                struct fft_array to)
{
    lines.length = length;
    lines.from = from;
    lines.to = to;
    return lines;
}

/* The line of `array` that starts with its number `first` and goes backwards. */
static struct fft_array back_from(struct fft_array array, int64_t first)
{
    array.start += first * array.step;
    array.step = -array.step;
    return array;
}

static struct fft_array on_from(struct fft_array array, int64_t first)
{
    array.start += first * array.step;
    return array;
}

static void copy(struct fft_engine *engine, struct fft_lines lines, int sign)
{
    fft_run_pieces(engine, (struct fft_job){.lines = lines, .sign = sign}, 0, engine->kit->copy,
                   lines.length);
}

static void multiply(struct fft_engine *engine, struct fft_lines lines, struct fft_array factors,
                     double scale)
{
    struct fft_job job = {.lines = lines, .factors = factors.start, .scale = scale};
    fft_run_pieces(engine, job, 0, engine->kit->multiply, lines.length);
}

static bool has_large_prime(int64_t length)
{
    for (int64_t factor = 2; factor <= PRIME_MAX && length > 1; factor++)
        while (length % factor == 0)
            length /= factor;
    return length > 1;
}

/* The least power of two, or three or five times one, that is not below `least`. */
static int64_t fast_length(int64_t least)
{
    int64_t power = 8;
    while (power < least)
        power *= 2;
    return power / 8 * 5 >= least ? power / 8 * 5 : power / 4 * 3 >= least ? power / 4 * 3 : power;
}

/* Bluestein: as 2 j k = j j + k k - (k - j) (k - j), a transform is a convolution with a chirp. */
static void convolve(struct fft_engine *engine, struct fft_lines lines, int sign)
{
    int64_t n = lines.length, m = fast_length(2 * n - 1);
    struct fft_lines one = {.rank = 1, .counts = {1}};
    struct fft_array chirp = fft_borrow(engine, &one, n, true);
    struct fft_array filter = fft_borrow(engine, &one, m, true);
    struct fft_array padded = fft_borrow(engine, &lines, m, true);
    fft_clear(engine, &filter);

    struct fft_job job = {.lines = between(one, n, chirp, chirp), .sign = sign};
    fft_run_pieces(engine, job, 2 * n, engine->kit->chirp, n);
    copy(engine, between(one, n, chirp, filter), -1);
    copy(engine, between(one, n - 1, on_from(chirp, 1), back_from(filter, m - 1)), -1);
    fft_axis_complex(engine, between(one, m, filter, filter), FFT_FORWARD);

    struct fft_lines in_place = between(lines, m, padded, padded);
    multiply(engine, between(lines, n, lines.from, padded), chirp, 1);
    fft_axis_complex(engine, in_place, FFT_FORWARD);
    multiply(engine, in_place, filter, 1 / (double)m);
    fft_axis_complex(engine, in_place, FFT_INVERSE);
    multiply(engine, between(lines, n, padded, lines.to), chirp, 1);
}

/* Cuts each line into ones that start `apart` numbers from each other, with `step` times the step.
 */
static struct fft_array cut(struct fft_array array, int dimension, int64_t apart, int64_t step)
{
    array.strides[dimension] = apart * array.step;
    array.step *= step;
    return array;
}

/*
 * Cooley and Tukey: a line of p q numbers is q lines of p, and then p lines of q. The first lot is
 * written transposed, so that the second can be done in place.
 */
static void split(struct fft_engine *engine, struct fft_lines lines, int sign)
{
    int64_t n = lines.length, p = 1;
    for (int64_t divisor = 2; divisor <= SHORT_MAX && divisor * divisor <= n; divisor++)
        p = n % divisor ? p : divisor;
    int64_t q = n / p;
    struct fft_array middle =
        lines.from.start == lines.to.start ? fft_borrow(engine, &lines, n, true) : lines.to;
    int added = lines.rank++;

    lines.counts[added] = q;
    struct fft_lines first =
        between(lines, p, cut(lines.from, added, 1, q), cut(middle, added, p, 1));
    fft_run_short(engine, (struct fft_job){.lines = first, .sign = sign}, n);
    lines.counts[added] = p;
    fft_axis_complex(engine,
                     between(lines, q, cut(middle, added, 1, p), cut(lines.to, added, 1, p)), sign);
}

void fft_axis_complex(struct fft_engine *engine, struct fft_lines lines, int sign)
{
    uint64_t used = engine->used;
    if (has_large_prime(lines.length))
        convolve(engine, lines, sign);
    else if (lines.length > SHORT_MAX)
        split(engine, lines, sign);
    else
        fft_run_short(engine, (struct fft_job){.lines = lines, .sign = sign}, 0);
    engine->used = used;
}

/* Each two real numbers as a complex one. */
static struct fft_array paired(struct fft_array array)
{
    array.imaginary = array.step;
    array.step *= 2;
    return array;
}

static void fold(struct fft_engine *engine, struct fft_lines halves, int sign)
{
    fft_run_pieces(engine, (struct fft_job){.lines = halves, .sign = sign}, 2 * halves.length,
                   engine->kit->fold, halves.length / 2 + 1);
}

void fft_axis_from_real(struct fft_engine *engine, struct fft_lines lines)
{
    int64_t n = lines.length;
    if (n % 2 == 0) {
        fft_axis_complex(engine, between(lines, n / 2, paired(lines.from), lines.to), FFT_FORWARD);
        fold(engine, between(lines, n / 2, lines.to, lines.to), FFT_FORWARD);
        return;
    }
    uint64_t used = engine->used;
    struct fft_array whole = fft_borrow(engine, &lines, n, true);
    copy(engine, between(lines, n, lines.from, whole), 1);
    fft_axis_complex(engine, between(lines, n, whole, whole), FFT_FORWARD);
    copy(engine, between(lines, n / 2 + 1, whole, lines.to), 1);
    engine->used = used;
}

void fft_axis_to_real(struct fft_engine *engine, struct fft_lines lines)
{
    int64_t n = lines.length;
    if (n % 2 == 0) {
        struct fft_array pairs = paired(lines.to);
        fold(engine, between(lines, n / 2, lines.from, pairs), FFT_INVERSE);
        fft_axis_complex(engine, between(lines, n / 2, pairs, pairs), FFT_INVERSE);
        return;
    }
    uint64_t used = engine->used;
    struct fft_array whole = fft_borrow(engine, &lines, n, true), first = lines.from;
    first.imaginary = 0;
    copy(engine, between(lines, 1, first, whole), 1);
    copy(engine, between(lines, n / 2, on_from(lines.from, 1), on_from(whole, 1)), 1);
    copy(engine, between(lines, n / 2, on_from(lines.from, 1), back_from(whole, n - 1)), -1);
    fft_axis_complex(engine, between(lines, n, whole, whole), FFT_INVERSE);
    copy(engine, between(lines, n, whole, lines.to), 1);
    engine->used = used;
}
