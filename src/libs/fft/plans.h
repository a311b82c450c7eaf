/* The live plans. A handle is never given out twice. Any thread. */
#ifndef KERF_LIBS_FFT_PLANS_H
#define KERF_LIBS_FFT_PLANS_H

#include <cuda.h>

#include "libs/fft/shape.h"

struct fft_plan {
    bool is_made, is_work_lent; /* lent: the program provides the work area */
    struct fft_shape shape;
    CUstream stream;
    CUdeviceptr work;
    unsigned long long work_id; /* of the allocation, where the plan owns it; else 0 */
    long long properties[2];
};

/* Copies a plan, so that another thread may end it meanwhile. False where it is not live. */
bool fft_plan_get(int handle, struct fft_plan *copy);

/* Gives a plan its shape, once, and a work area unless that is lent. */
enum fft_status fft_plan_make(int handle, const struct fft_shape *shape);

#endif
