/* KERF_SOFT_STRICT: what only a GPU is harsh about. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

#define CONTEXT_BYTES (26 * MIB)

static sigjmp_buf after_crash;

static void survive(int signal)
{
    siglongjmp(after_crash, 1);
}

static bool host_can_read(CUdeviceptr address)
{
    struct sigaction before;
    volatile bool could = false;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = survive}, &before);
    if (!sigsetjmp(after_crash, 1)) {
        (void)*(volatile char *)address;
        could = true;
    }
    sigaction(SIGSEGV, &before, NULL);
    return could;
}

static CUdeviceptr new_virtual(CUmemLocationType where)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = where};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    OK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    OK(cuMemAddressReserve(&address, 2 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemSetAccess(address, 2 * MIB,
                      &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                      1));
    return address;
}

static void fresh_memory_holds_garbage_that_the_host_cannot_read(void **state)
{
    CUdeviceptr kept = new_word(), used = new_word(), pooled, managed;
    OK(cuMemsetD32(used, 0, 1));
    OK(cuMemFree(used));
    OK(cuMemAllocAsync(&pooled, 4, NULL));
    CUdeviceptr all[] = {kept, new_word(), pooled, new_virtual(CU_MEM_LOCATION_TYPE_DEVICE)};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        uint32_t garbage = read_word(all[i]);
        assert_int_not_equal(garbage, 0);
        OK(launch_add(NULL, all[i], 1));
        assert_int_equal(read_word(all[i]), garbage + 1);
        assert_false(host_can_read(all[i]));
    }
    CUdeviceptr on_host = new_virtual(CU_MEM_LOCATION_TYPE_HOST);
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    assert_true(host_can_read(managed) && host_can_read(on_host));
    OK(cuMemFree(managed));
    assert_false(host_can_read(managed));
    OK(cuMemFree(pooled));
    OK(cuMemUnmap(all[3], 2 * MIB));
    OK(cuMemUnmap(on_host, 2 * MIB));
}

static void contexts_and_code_take_memory(void **state)
{
    CUcontext second;
    assert_int_equal(used_memory(), CONTEXT_BYTES);
    CUmodule module;
    OK(cuModuleLoadData(&module, PTX_HEADER ".entry k() { ret; }"));
    assert_int_equal(used_memory(), CONTEXT_BYTES + 2 * MIB);
    OK(cuModuleUnload(module));
    OK(cuCtxCreate(&second, NULL, 0, 0));
    assert_int_equal(used_memory(), 2 * CONTEXT_BYTES);
    FAILS(cuCtxCreate(&(CUcontext){0}, NULL, 0, 0), OUT_OF_MEMORY);
    OK(cuCtxDestroy(second));
}

static atomic_uint recorded;

static void *record_many(void *stream)
{
    CUevent event;
    cuCtxSetCurrent(context);
    cuEventCreate(&event, 0);
    while (recorded < 2000 && cuEventRecord(event, stream) == CUDA_SUCCESS)
        recorded++;
    return NULL;
}

static void recording_an_event_blocks_in_a_full_queue(void **state)
{
    CUstream stream = new_stream(0);
    pthread_t thread;
    sem_t gate;
    gate_close(&gate, stream);
    pthread_create(&thread, NULL, record_many, stream);
    while (recorded < 1023)
        usleep(1000);
    usleep(50000);
    assert_int_equal(recorded, 1023);
    gate_open(&gate);
    pthread_join(thread, NULL);
    assert_int_equal(recorded, 2000);
}

static void a_handle_that_has_ended_is_given_out_again(void **state)
{
    CUstream stream = new_stream(0);
    CUevent event = new_event();
    CUcontext first, second;
    CUmodule module;
    CUfunction functions[2];
    OK(cuStreamDestroy(stream));
    assert_ptr_equal(new_stream(0), stream);
    OK(cuEventDestroy(event));
    assert_ptr_equal(new_event(), event);
    for (int i = 0; i < 2; i++) {
        OK(cuModuleLoadData(&module, fixture_ptx));
        OK(cuModuleGetFunction(&functions[i], module, "add"));
        OK(cuModuleUnload(module));
    }
    assert_ptr_equal(functions[0], functions[1]);
    OK(cuCtxCreate(&first, NULL, 0, 0));
    OK(cuCtxDestroy(first));
    OK(cuCtxCreate(&second, NULL, 0, 0));
    assert_ptr_equal(first, second);
    OK(cuCtxDestroy(second));
}

static void ask_for_devices(void *result)
{
    *(_Atomic int *)result = cuDeviceGetCount(&(int){0});
}

static void host_functions_and_destructors_may_call_nothing(void **state)
{
    _Atomic int in_stream = -1, in_destructor = -1;
    CUuserObject object;
    OK(cuLaunchHostFunc(NULL, ask_for_devices, &in_stream));
    OK(cuUserObjectCreate(&object, &in_destructor, ask_for_devices, 1,
                          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuUserObjectRelease(object, 1));
    while (in_stream < 0 || in_destructor < 0)
        usleep(100);
    FAILS(in_stream, NOT_PERMITTED);
    FAILS(in_destructor, NOT_PERMITTED);
}

static int set_up(void **state)
{
    return setenv("KERF_SOFT_STRICT", "1", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(fresh_memory_holds_garbage_that_the_host_cannot_read),
        TEST(contexts_and_code_take_memory),
        TEST(recording_an_event_blocks_in_a_full_queue),
        TEST(a_handle_that_has_ended_is_given_out_again),
        TEST(host_functions_and_destructors_may_call_nothing),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
