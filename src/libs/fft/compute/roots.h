/* Roots of unity, each right to a double's last places. Any thread. */
#ifndef KERF_LIBS_FFT_COMPUTE_ROOTS_H
#define KERF_LIBS_FFT_COMPUTE_ROOTS_H

#include <stdint.h>

struct fft_number {
    double re, im;
};

/* The powers of one root, as products from two tables that are as long as the root of its order. */
struct fft_roots {
    int shift;
    struct fft_number *coarse;
    struct fft_number fine[]; /* the first powers, at least 16 */
};

/* exp(sign 2 pi i power / order) */
struct fft_number fft_root(int64_t power, int64_t order, int sign);

/* The caller frees it. NULL for lack of memory. */
struct fft_roots *fft_roots_new(int64_t order, int sign);

/* `power` is less than the order. */
static inline struct fft_number fft_roots_get(const struct fft_roots *roots, int64_t power)
{
    struct fft_number a = roots->coarse[power >> roots->shift];
    struct fft_number b = roots->fine[power & ((INT64_C(1) << roots->shift) - 1)];
    struct fft_number product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

#endif
