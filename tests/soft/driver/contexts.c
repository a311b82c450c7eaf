#include <pthread.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

static void every_attribute_has_an_answer(void **state)
{
    int value;
    for (int attribute = 1; attribute < CU_DEVICE_ATTRIBUTE_MAX; attribute++)
        OK(cuDeviceGetAttribute(&value, attribute, 1));
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
    assert_int_equal(value, 163 * KIB);
    FAILS(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_MAX, 0), INVALID_VALUE);
    FAILS(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 2), INVALID_DEVICE);
}

static void a_bus_id_leads_back_to_its_device(void **state)
{
    char id[16];
    CUdevice device;
    OK(cuDeviceGetPCIBusId(id, sizeof id, 1));
    OK(cuDeviceGetByPCIBusId(&device, id));
    assert_int_equal(device, 1);
    FAILS(cuDeviceGetByPCIBusId(&device, "0000:7f:00.0"), INVALID_DEVICE);
    FAILS(cuDeviceGetByPCIBusId(&device, "gpu"), INVALID_VALUE);
}

static void a_primary_context_lives_until_its_last_release(void **state)
{
    CUcontext first, second;
    CUdeviceptr address;
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxRetain(&first, 0));
    OK(cuDevicePrimaryCtxRetain(&second, 0));
    assert_ptr_equal(first, second);
    OK(cuCtxPushCurrent(first));
    OK(cuMemAlloc(&address, MIB));
    OK(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(read_word(address), 0);
    FAILS(cuCtxDestroy(first), INVALID_CONTEXT);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    assert_false(active);
    FAILS(cuMemAlloc(&address, 1), CONTEXT_IS_DESTROYED);
    FAILS(cuDevicePrimaryCtxRelease(0), INVALID_CONTEXT);
    OK(cuCtxPopCurrent(NULL));
}

static void the_last_detachment_destroys_a_context(void **state)
{
    CUcontext created, attached;
    OK(cuCtxCreate(&created, NULL, 0, 0));
    OK(cuCtxAttach(&attached, 0));
    OK(cuCtxDetach(attached));
    OK(cuCtxSynchronize_v2(created));
    OK(cuCtxDetach(created));
    FAILS(cuCtxSynchronize_v2(created), INVALID_CONTEXT);
}

static void *allocate(void *result)
{
    CUdeviceptr address;
    *(CUresult *)result = cuMemAlloc(&address, 1);
    return NULL;
}

static void the_current_context_belongs_to_the_thread(void **state)
{
    pthread_t thread;
    CUresult result;
    pthread_create(&thread, NULL, allocate, &result);
    pthread_join(thread, NULL);
    FAILS(result, INVALID_CONTEXT);
}

static void handles_end_with_their_context(void **state)
{
    CUcontext other, current;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUstream stream = new_stream(0);
    CUevent event = new_event();
    CUdeviceptr word = new_word();
    OK(cuCtxDestroy(other));
    OK(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, context);
    FAILS(cuStreamQuery(stream), INVALID_HANDLE);
    FAILS(cuEventQuery(event), INVALID_HANDLE);
    FAILS(cuMemFree(word), INVALID_VALUE);
    FAILS(cuCtxSetCurrent(other), INVALID_CONTEXT);
    FAILS(cuStreamQuery((CUstream)context), INVALID_HANDLE);
}

static void keep_status(CUstream stream, CUresult status, void *kept)
{
    *(CUresult *)kept = status;
}

static void a_wild_pointer_sticks_to_its_context_alone(void **state)
{
    static uint32_t host_word;
    sem_t gate;
    CUresult status = CUDA_SUCCESS;
    CUdeviceptr address;
    listen_to(STDERR_FILENO);
    gate_close(&gate, NULL);
    OK(launch_add(NULL, (uintptr_t)&host_word, 1));
    OK(cuStreamAddCallback(NULL, keep_status, &status, 0));
    gate_open(&gate);
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    assert_heard("add");
    FAILS(status, ILLEGAL_ADDRESS);
    FAILS(cuMemAlloc(&address, 1), ILLEGAL_ADDRESS);
    assert_int_equal(host_word, 0);

    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    assert_int_equal(read_word(new_word()), 0);
    OK(cuCtxDestroy(other));
}

static void another_device_needs_peer_access(void **state)
{
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 1));
    CUdeviceptr word = new_word();
    OK(cuCtxPopCurrent(NULL));
    OK(cuCtxEnablePeerAccess(other, 0));
    FAILS(cuCtxEnablePeerAccess(other, 0), PEER_ACCESS_ALREADY_ENABLED);
    OK(launch_add(NULL, word, 3));
    assert_int_equal(read_word(word), 3);
    OK(cuCtxDisablePeerAccess(other));
    OK(launch_add(NULL, word, 3));
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    OK(cuCtxDestroy(other));
}

static void limits_are_kept_and_checked(void **state)
{
    size_t value;
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4000));
    OK(cuCtxGetLimit(&value, CU_LIMIT_STACK_SIZE));
    assert_int_equal(value, 4000);
    FAILS(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, SIZE_MAX), INVALID_VALUE);
    FAILS(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, SIZE_MAX), OUT_OF_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_attribute_has_an_answer),
        TEST(a_bus_id_leads_back_to_its_device),
        TEST(a_primary_context_lives_until_its_last_release),
        TEST(the_last_detachment_destroys_a_context),
        TEST(the_current_context_belongs_to_the_thread),
        TEST(handles_end_with_their_context),
        TEST(a_wild_pointer_sticks_to_its_context_alone),
        TEST(another_device_needs_peer_access),
        TEST(limits_are_kept_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
