/* What convolutions and pools share, and the two ways to compute a convolution. */
#ifndef KERF_LIBS_DNN_COMPUTE_SLIDING_H
#define KERF_LIBS_DNN_COMPUTE_SLIDING_H

#include "libs/dnn/compute/job.h"

/* A window on one plane of a C array. */
struct sliding {
    const struct window *window;
    const int64_t *in, *out; /* the planes' sizes */
    int64_t inputs, places, taps;
};

struct sliding sliding_of(const struct window *window, const struct tensor *x,
                          const struct tensor *y);

/*
 * Each of these writes `tensors[output]` from the other two, which are in the order of CONV_Y to
 * CONV_W. For oneDNN they are dense, and all floats or all bfloat16.
 */
CUresult onednn_convolve(const struct window *window, const struct tensor *tensors, int output);
bool onednn_has_bfloat16(void);

#endif
