/* For two servers, of which the first has two devices and the second one. */
#include "remote/client/scenario.h"

#define COUNT 1024
#define DEVICES 3

static CUcontext enter(CUdevice device)
{
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, device));
    OK(cuCtxSetCurrent(primary));
    return primary;
}

static void data_and_one_kernel_travel_over_all_devices(void **state)
{
    int count, ordinal, can_access;
    OK(cuDeviceGetCount(&count));
    assert_int_equal(count, DEVICES);
    CUlibrary library;
    OK(cuLibraryLoadData(&library, scenario_ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel((CUkernel *)&add, library, "add"));
    CUdeviceptr previous = device_numbers(COUNT, 0);
    CUevent done = NULL;
    for (int step = 0; step < 2 * DEVICES; step++) {
        enter(step % DEVICES);
        CUdeviceptr numbers = device_numbers(COUNT, 99);
        OK(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, numbers));
        assert_int_equal(ordinal, step % DEVICES);
        CUstream stream = new_stream();
        if (done)
            OK(cuStreamWaitEvent(stream, done, 0));
        OK(cuMemcpyAsync(numbers, previous, COUNT * 4, stream));
        OK(launch_add(numbers, COUNT, 1, stream));
        OK(cuEventCreate(&done, 0));
        OK(cuEventRecord(done, stream));
        previous = numbers;
    }
    enter(0);
    OK(cuEventSynchronize(done));
    assert_int_equal(first_number(previous), 2 * DEVICES);
    OK(cuMemFree(previous));
    OK(cuDeviceCanAccessPeer(&can_access, 0, 2));
    assert_false(can_access);
    OK(cuLibraryUnload(library));
}

static void pinned_memory_serves_kernels_on_both_servers_in_turn(void **state)
{
    unsigned *numbers = pinned_numbers(COUNT, 0);
    for (int step = 0; step < 4; step++) {
        enter(step % 2 * 2);
        OK(cuModuleLoadData(&module, scenario_ptx));
        OK(cuModuleGetFunction(&add, module, "add"));
        OK(launch_add((CUdeviceptr)numbers, COUNT, 1, NULL));
        OK(cuCtxSynchronize());
        assert_all(numbers, COUNT, step + 1);
    }
    OK(cuMemFreeHost(numbers));
}

static void a_call_that_spans_two_servers_is_refused(void **state)
{
    CUcontext far = enter(2);
    CUstream stream = new_stream();
    CUevent event;
    OK(cuEventCreate(&event, 0));
    enter(0);
    FAILS(cuStreamWaitEvent(NULL, event, CU_EVENT_WAIT_EXTERNAL), NOT_SUPPORTED);
    FAILS(launch_add(0, 1, 1, stream), NOT_SUPPORTED);
    FAILS(cuCtxEnablePeerAccess(far, 0), PEER_ACCESS_UNSUPPORTED);
}

SCENARIO_GROUP(servers, SCENARIO(data_and_one_kernel_travel_over_all_devices),
               SCENARIO(pinned_memory_serves_kernels_on_both_servers_in_turn),
               SCENARIO(a_call_that_spans_two_servers_is_refused));
