/* What the self-checking programs of cuFFT and cuSOLVER need of a device. A failure ends them. */
#ifndef KERF_TESTS_LIBS_FFT_DEVICE_H
#define KERF_TESTS_LIBS_FFT_DEVICE_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/open.h"

// clang-format off
#define DEVICE_CALLS(X) \
    X(cuInit) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) X(cuCtxSynchronize) \
    X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemGetInfo_v2) X(cuMemcpyHtoD_v2) \
    X(cuMemcpyDtoH_v2) X(cuStreamCreate) X(cuStreamBeginCapture_v2) X(cuStreamEndCapture) \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuMemHostRegister_v2)
// clang-format on

extern struct device_calls {
    DEVICE_CALLS(CUDA_MEMBER)
} cu;

/* Printed with a failure. */
extern char device_case[256];

#define EXPECT(condition) ((condition) ? (void)0 : device_fail(__FILE__, __LINE__, #condition))
_Noreturn void device_fail(const char *file, int line, const char *condition);

void device_start(void);
/* With NULL for `bytes` the memory stays unwritten. It lasts until device_free_all. */
void *device_new(const void *bytes, size_t size);
void device_read(void *bytes, const void *memory, size_t size);
void device_free_all(void);

/* Starts to capture a new stream, and replays what it has captured. */
CUstream device_capture(void);
void device_replay(CUstream stream, int times);

/* From a fixed seed: an integer below `end`, and a number between -1 and 1. */
int random_below(int end);
double random_number(void);

#endif
