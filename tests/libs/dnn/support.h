/* What the tests of cuDNN share. Any failure ends the program. */
#ifndef KERF_TESTS_LIBS_DNN_SUPPORT_H
#define KERF_TESTS_LIBS_DNN_SUPPORT_H

#include <libs/dnn/calls.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/open.h"
#include "libs/dnn/backend_abi.h"

// clang-format off
#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxSynchronize)                                                                            \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuGraphDestroy)                                                                              \
    X(cuGraphExecDestroy)                                                                          \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuInit)                                                                                      \
    X(cuLaunchHostFunc)                                                                            \
    X(cuMemAllocHost_v2)                                                                           \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFreeHost)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemcpyDtoH_v2)                                                                             \
    X(cuMemcpyHtoD_v2)                                                                             \
    X(cuStreamBeginCapture_v2)                                                                     \
    X(cuStreamCreate)                                                                              \
    X(cuStreamEndCapture)
// clang-format on

extern struct driver {
    DRIVER_CALLS(CUDA_MEMBER)
} driver;
extern void *handle;

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == 0)
#define IS_BAD(call) CHECK((call) / 1000 * 1000 == DNN_STATUS_BAD_PARAM)
_Noreturn void fail(const char *file, int line, const char *what);

/* Floats or doubles on the device, and a copy of them on the host. They last until `sweep`. */
struct array {
    void *descriptor, *data;
    double *values;
    int type, count, dims[5], strides[5];
};

/* With random values. `gap` elements lie between the samples. */
struct array make_array(int type, int rank, const int *dims, bool channels_last, int gap);
#define DOUBLES(...)                                                                               \
    make_array(DNN_DATA_DOUBLE, sizeof((int[]){__VA_ARGS__}) / sizeof(int), (int[]){__VA_ARGS__},  \
               false, 0)
/* A tensor, as most calls take it. */
#define BOTH(array) (array).descriptor, (array).data
void upload(const struct array *array);
void download(const struct array *array);
/* That the device has the host's values. */
void expect(const struct array *array);
void sweep(void);

int pick(int least, int most);
extern const double one, zero;

void test_convolutions(void);
void test_arithmetic(void);
void test_layers(void);
void test_recurrence(void);
void test_weights(void);
void test_ctc(void);
void test_graphs(void);
void test_handles(void);
void test_two_servers(void);
void test_misuse(void);
void run_layers(int shapes, int steps);

#endif
