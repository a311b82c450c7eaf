/* What the tests of the software driver share: two small devices, kernels, and a way to stall. */
#ifndef KERF_TESTS_SOFT_DRIVER_FIXTURE_H
#define KERF_TESTS_SOFT_DRIVER_FIXTURE_H

#include <semaphore.h>
#include <string.h>

#include "base/macros.h"
#include "cuda/exports/driver.h"
#include "support/unit.h"

#define DEVICE_MEMORY (64 * MIB)
#define OK(call) assert_int_equal(call, CUDA_SUCCESS)
#define FAILS(call, error) assert_int_equal(call, CUDA_ERROR_##error)
#define TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)
#define PTX_HEADER ".version 8.0\n.target sm_80\n.address_size 64\n"

/*
 * add(u32 *to, u32 amount): each thread adds `amount` to *to.
 * double_it(u32 *to): doubles *to.
 * bump(): adds the constant `step` (5) to the variable `counter` (37).
 * greet(): prints a line.
 */
extern const char fixture_ptx[];
/* Made afresh for each test, on device 0. */
extern CUcontext context;

int fixture_setup(void **state);
/* Also checks that destroying the context gave all memory back. */
int fixture_teardown(void **state);

CUfunction kernel_named(const char *name);
CUstream new_stream(unsigned flags);
CUevent new_event(void);
/* A zeroed word of device memory, and its value after all work of the legacy stream. */
CUdeviceptr new_word(void);
uint32_t read_word(CUdeviceptr address);
CUresult launch_add(CUstream stream, CUdeviceptr to, uint32_t amount);
CUresult launch_double(CUstream stream, CUdeviceptr to);
size_t used_memory(void);

/* Holds up a stream until the gate is opened. */
void gate_close(sem_t *gate, CUstream stream);
void gate_open(sem_t *gate);

/* Collects what is written to a descriptor until the second call, which returns it. */
void listen_to(int fd);
const char *heard(void);
#define assert_heard(text) assert_non_null(strstr(heard(), text))

#endif
