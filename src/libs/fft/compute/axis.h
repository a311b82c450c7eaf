/*
 * Transforms along one axis, of any length n in O(n log n). Either the arrays do not overlap, or
 * each line starts where its result does. Only then is the input changed.
 */
#ifndef KERF_LIBS_FFT_COMPUTE_AXIS_H
#define KERF_LIBS_FFT_COMPUTE_AXIS_H

#include "libs/fft/compute/engine.h"

void fft_axis_complex(struct fft_engine *engine, struct fft_lines lines, int sign);

/* The length is that of the real side. The other has length / 2 + 1 numbers. */
void fft_axis_from_real(struct fft_engine *engine, struct fft_lines lines);
void fft_axis_to_real(struct fft_engine *engine, struct fft_lines lines);

#endif
