/* For tests that run under the hook, on the software device, with a quota of QUOTA on each device.
 */
#ifndef KERF_TESTS_SHARE_HOOK_QUOTA_H
#define KERF_TESTS_SHARE_HOOK_QUOTA_H

#include <cuda.h>

#include "base/macros.h"
#include "support/unit.h"

#define QUOTA (128 * MIB)

#define assert_ok(call) assert_int_equal(call, CUDA_SUCCESS)
#define assert_refused(call) assert_int_equal(call, CUDA_ERROR_OUT_OF_MEMORY)

/* On the current device. */
static inline uint64_t charged(void)
{
    size_t free_bytes, total;
    assert_ok(cuMemGetInfo(&free_bytes, &total));
    assert_int_equal(total, QUOTA);
    return total - free_bytes;
}

static inline CUcontext use_device(CUdevice device)
{
    CUcontext context;
    assert_ok(cuInit(0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, device));
    assert_ok(cuCtxSetCurrent(context));
    return context;
}

static inline int begin_on_first_device(void **state)
{
    use_device(0);
    return 0;
}

/* Every test also shows that the whole quota is there again afterwards. */
static inline int end_with_nothing_held(void **state)
{
    CUdeviceptr all;
    assert_ok(cuCtxSynchronize());
    assert_ok(cuMemAlloc(&all, QUOTA));
    assert_ok(cuMemFree(all));
    assert_int_equal(charged(), 0);
    return cuDevicePrimaryCtxRelease(0);
}

#define QUOTA_TEST(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, begin_on_first_device, end_with_nothing_held)

static inline CUmemAllocationProp memory_on(CUmemLocationType place)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = place};
}

#endif
