/* What the scenarios share. They use the driver API alone, and each starts with a context. */
#ifndef KERF_TESTS_REMOTE_CLIENT_SCENARIO_H
#define KERF_TESTS_REMOTE_CLIENT_SCENARIO_H

#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

#define OK(call) assert_int_equal(call, CUDA_SUCCESS)
#define FAILS(call, error) assert_int_equal(call, CUDA_ERROR_##error)

struct scenario_group {
    const char *name;
    const struct CMUnitTest *tests;
    size_t count;
};

#define SCENARIO(function) cmocka_unit_test_setup_teardown(function, scenario_start, scenario_stop)
#define SCENARIO_GROUP(name, ...)                                                                  \
    static const struct CMUnitTest name##_tests[] = {__VA_ARGS__};                                 \
    const struct scenario_group name##_group = {#name, name##_tests, ARRAY_SIZE(name##_tests)}

int scenario_start(void **state);
int scenario_stop(void **state);

extern const char scenario_ptx[];
extern CUcontext context;
extern CUmodule module;
/* add(unsigned *numbers, unsigned amount): one number for each thread. */
extern CUfunction add;

/* Adds to `count` numbers, which is at most 256 or a multiple of it. */
CUresult launch_add(CUdeviceptr numbers, unsigned count, unsigned amount, CUstream stream);
/* One thread of a kernel. */
void launch(const char *name, CUstream stream, void **arguments);
/* Stores 8 bytes. The kernel gets the address XOR `mask`. */
void launch_put(const void *where, uint64_t mask, uint64_t value, CUstream stream);
/* These two spin until a flag has the value: a kernel, and this thread without calling CUDA. */
void launch_await(const void *flag, unsigned value, CUstream stream);
void poll_for(const void *flag, unsigned value);
CUdeviceptr device_numbers(size_t count, unsigned value);
unsigned *pinned_numbers(size_t count, unsigned value);
unsigned first_number(CUdeviceptr numbers);
void assert_all(const unsigned *numbers, size_t count, unsigned value);
CUstream new_stream(void);

/* Holds a stream up until the semaphore is posted. */
void close_gate(CUstream stream, sem_t *gate);
/* The same for 50 ms. */
void delay(CUstream stream);

#endif
