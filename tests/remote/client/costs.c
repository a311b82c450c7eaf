/* Loops whose round trips test_remote.py counts. ROUNDS says how often the first one runs. */
#include "remote/client/scenario.h"

static void ask_what_cannot_change(void)
{
    char name[64];
    int value;
    CUdeviceptr counter;
    OK(cuDeviceGetName(name, sizeof name, 0));
    OK(cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, add));
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &value));
    OK(cuModuleGetFunction(&add, module, "add"));
    OK(cuModuleGetGlobal(&counter, NULL, module, "counter"));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 32, 0));
}

static void make_and_end_handles(void)
{
    CUevent event;
    CUstream stream = new_stream();
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(NULL, event, 0));
    OK(cuEventDestroy(event));
    OK(cuStreamDestroy(stream));
    OK(cuMemFreeHost(pinned_numbers(16, 0)));
}

static void copy_in_launch_a_hundred_times_and_copy_out(void **state)
{
    const char *rounds = getenv("ROUNDS");
    CUdeviceptr device = device_numbers(32, 0);
    unsigned host[32] = {0};
    for (int round = 1; rounds && round <= atoi(rounds); round++) {
        ask_what_cannot_change();
        make_and_end_handles();
        OK(cuMemcpyHtoD(device, host, sizeof host));
        for (int i = 0; i < 100; i++)
            OK(launch_add(device, 32, 1, NULL));
        OK(cuMemcpyDtoH(host, device, sizeof host));
        assert_all(host, 32, round * 100);
    }
}

static void wait_many_times_for_each_launch(void **state)
{
    CUdeviceptr device = device_numbers(32, 0);
    CUstream stream = new_stream();
    for (int launch = 0; launch < 20; launch++) {
        OK(launch_add(device, 32, 1, stream));
        for (int i = 0; i < 50; i++)
            OK(cuStreamSynchronize(stream));
    }
    OK(cuStreamDestroy(stream));
}

/* The legacy stream's copy does not wait for this stream, so it shows what has run. */
static void a_wait_covers_each_kind_of_new_work(void **state)
{
    const unsigned count = 1 << 20;
    CUdeviceptr device = device_numbers(count, 0), last = device + (count - 1) * sizeof count;
    CUstream stream = new_stream();
    for (unsigned round = 0; round < 10; round++) {
        OK(cuStreamSynchronize(stream));
        OK(cuMemsetD32Async(device, round, count, stream));
        OK(cuStreamSynchronize(stream));
        assert_int_equal(first_number(last), round);
        OK(cuStreamSynchronize(stream));
        OK(launch_add(device, count, 100, stream));
        OK(cuStreamSynchronize(stream));
        assert_int_equal(first_number(last), round + 100);
    }
    OK(cuStreamDestroy(stream));
}

SCENARIO_GROUP(costs, SCENARIO(copy_in_launch_a_hundred_times_and_copy_out));
SCENARIO_GROUP(waits, SCENARIO(wait_many_times_for_each_launch),
               SCENARIO(a_wait_covers_each_kind_of_new_work));
