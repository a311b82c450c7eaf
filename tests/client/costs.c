/* Loops whose round trips test_remote.py counts. ROUNDS says how often the first one runs. */
#include "client/scenario.h"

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
    CUevent done;
    OK(cuEventCreate(&done, 0));
    for (int launch = 0; launch < 20; launch++) {
        OK(launch_add(device, 32, 1, stream));
        OK(cuEventRecord(done, stream));
        for (int i = 0; i < 50; i++)
            OK(cuStreamSynchronize(stream));
        OK(cuEventQuery(done));
    }
    OK(cuEventDestroy(done));
    OK(cuStreamDestroy(stream));
}

SCENARIO_GROUP(costs, SCENARIO(copy_in_launch_a_hundred_times_and_copy_out));
SCENARIO_GROUP(waits, SCENARIO(wait_many_times_for_each_launch));
