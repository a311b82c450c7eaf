/* A batch of transforms of up to three dimensions, in the host's memory. Any thread. */
#ifndef KERF_LIBS_FFT_COMPUTE_TRANSFORM_H
#define KERF_LIBS_FFT_COMPUTE_TRANSFORM_H

#include "libs/fft/compute/lines.h"

/*
 * In both calls the lines run along the signals' last axis, with its full length. The dimensions
 * are the other axes, and last the batch. The arrays may be the same, with any two layouts.
 * Addresses matter to the size only where two of them are equal.
 */
uint64_t fft_transform_work_size(const struct fft_lines *signals, uintptr_t work);

/* Real signals have their own direction. False for lack of memory. */
bool fft_transform(const struct fft_lines *signals, int sign, uintptr_t work);

/* How many numbers a line has in one of the two arrays. */
static inline int64_t fft_transform_length(const struct fft_lines *signals,
                                           const struct fft_array *array)
{
    bool has_real_side = !signals->from.imaginary || !signals->to.imaginary;
    return has_real_side && array->imaginary ? signals->length / 2 + 1 : signals->length;
}

#endif
