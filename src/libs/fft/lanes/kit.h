/*
 * The arithmetic of transforms. This folder is compiled once for each precision and each set of
 * vector instructions, and each time makes one kit. Any thread.
 */
#ifndef KERF_LIBS_FFT_LANES_KIT_H
#define KERF_LIBS_FFT_LANES_KIT_H

#include "libs/fft/compute/lines.h"
#include "libs/fft/compute/roots.h"

struct fft_job {
    struct fft_lines lines;
    int sign;
    const struct fft_roots *roots;
    uintptr_t factors; /* a dense line of complex numbers */
    double scale;
};

/* Does numbers `first` to `end` of the line that starts at `from` and at `to`. */
typedef void fft_piece(const struct fft_job *job, uintptr_t from, uintptr_t to, int64_t first,
                       int64_t end);

struct fft_kit {
    int lanes; /* how many lines are transformed at once */
    /*
     * Transforms the short complex lines `first` to `end`, also in place. With `roots`, it then
     * multiplies result k by root j k, where j is the line's index in the last dimension. False
     * for lack of memory.
     */
    bool (*transform)(const struct fft_job *job, int64_t first, int64_t end);
    /* Either side may be real. A negative sign conjugates. */
    fft_piece *copy;
    /* Multiplies by the factors and the scale. */
    fft_piece *multiply;
    /* Writes root k * k to place k. The roots' order is twice the length. */
    fft_piece *chirp;
    /*
     * A real line of 2 h numbers can be transformed as a complex one of h. Forward, this turns that
     * result into the h + 1 numbers of the real line's, and inverse it goes the other way. The
     * length is h, and the roots' order 2 h. It does k and h - k together, so `end` is at most
     * h / 2 + 1. Also in place.
     */
    fft_piece *fold;
};

#endif
