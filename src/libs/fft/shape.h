/* What a plan transforms, checked and turned into strides. Any thread. */
#ifndef KERF_LIBS_FFT_SHAPE_H
#define KERF_LIBS_FFT_SHAPE_H

#include <stddef.h>

#include "libs/fft/abi.h"
#include "libs/fft/compute/lines.h"

/* One side, in numbers of its type, which is a cudaDataType. */
struct fft_layout {
    const long long *embedding;
    long long stride, distance;
    int type;
};

/* The arguments of the most general call. */
struct fft_request {
    int rank;
    const long long *lengths;
    struct fft_layout input, output;
    long long batch;
    int execution_type;
};

struct fft_shape {
    int input_type, output_type;
    /* They differ where real lines are padded to hold their spectra. */
    struct fft_lines apart, in_place;
    size_t work_size;
};

enum fft_status fft_shape_make(struct fft_shape *shape, const struct fft_request *request);

/* The two sides of one of cuFFT's six types. False for anything else. */
bool fft_types_of(int type, int *input_type, int *output_type);

/* From the first byte of one of the arrays to the end of its last number. It saturates. */
uint64_t fft_span(const struct fft_lines *signals, const struct fft_array *array);

#endif
