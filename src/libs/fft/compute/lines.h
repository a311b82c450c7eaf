/*
 * Every step of a transform does the same to many lines of numbers, from one array to another. A
 * line runs along one axis of a signal, and the other axes and the batch say which line it is.
 */
#ifndef KERF_LIBS_FFT_COMPUTE_LINES_H
#define KERF_LIBS_FFT_COMPUTE_LINES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* Two axes, the batch, and one for each time that a line of up to 2^42 numbers is split. */
    FFT_DIMENSIONS = 12
};

/* Distances are in bytes. */
struct fft_array {
    uintptr_t start;
    int type;          /* of each part of a number, as a real cudaDataType */
    int64_t imaginary; /* from the real part to the other; 0 where the numbers are real */
    int64_t step;      /* to the next number of a line */
    int64_t strides[FFT_DIMENSIONS];
};

struct fft_lines {
    int64_t length;
    int rank;
    int64_t counts[FFT_DIMENSIONS];
    struct fft_array from, to;
};

/* Walks over lines in the order in which `from` has them in memory. */
struct fft_cursor {
    const struct fft_lines *lines;
    int order[FFT_DIMENSIONS];
    int64_t index[FFT_DIMENSIONS];
    uintptr_t from, to;
};

int64_t fft_lines_count(const struct fft_lines *lines);

/* Fills `order` with the first `rank` dimensions, from the smallest stride to the largest. */
void fft_order(int *order, const int64_t *strides, int rank);

/* The same arrays, with lines that run along a dimension, whose place the present axis takes. */
struct fft_lines fft_lines_along(struct fft_lines lines, int dimension);

struct fft_cursor fft_cursor_at(const struct fft_lines *lines, int64_t line);

static inline void fft_cursor_next(struct fft_cursor *cursor)
{
    const struct fft_lines *lines = cursor->lines;
    for (int i = 0; i < lines->rank; i++) {
        int at = cursor->order[i];
        int64_t move = cursor->index[at] + 1 < lines->counts[at] ? 1 : -cursor->index[at];
        cursor->index[at] += move;
        cursor->from += move * lines->from.strides[at];
        cursor->to += move * lines->to.strides[at];
        if (move == 1)
            return;
    }
}

#endif
