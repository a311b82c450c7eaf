/* Usage: client_scenarios GROUP [PATTERN] */
#include <unistd.h>

#include "remote/client/scenario.h"

extern const struct scenario_group copies_group, costs_group, waits_group, coherence_group,
    errors_group, graphs_group, launches_group, pressure_group, room_group, handles_group,
    servers_group, threads_group, reach_group, gates_group, races_group, rest_group, lender_group,
    borrower_group, leaver_group, heir_group, keeper_group, stranger_group, green_group,
    tensors_group, no_tensors_group, tidy_leaver_group, tidy_heir_group, pool_leaver_group,
    pool_heir_group, event_leaver_group, event_heir_group, small_lender_group, small_heir_group,
    readers_group, slow_recorder_group, waiter_group, virtual_leaver_group, virtual_heir_group,
    green_heir_group, pools_group, pool_costs_group, host_pools_group, host_pool_limits_group,
    full_pools_group;

const char scenario_ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".visible .global .align 4 .u32 counter = 5;\n"
    ".visible .global .attribute(.managed) .align 4 .u32 shared_count = 9;\n"
    ".visible .entry add(.param .u64 numbers, .param .u32 amount) {\n"
    " .reg .b32 %r<7>; .reg .b64 %rd<4>;\n"
    " ld.param.u64 %rd1, [numbers]; ld.param.u32 %r1, [amount];\n"
    " mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %tid.x;\n"
    " mad.lo.u32 %r5, %r2, %r3, %r4; mul.wide.u32 %rd2, %r5, 4;\n"
    " add.u64 %rd3, %rd1, %rd2; ld.u32 %r6, [%rd3];\n"
    " add.u32 %r6, %r6, %r1; st.u32 [%rd3], %r6; ret; }\n"
    ".visible .entry add_through(.param .u64 link) {\n"
    " .reg .b32 %r1; .reg .b64 %rd<3>;\n"
    " ld.param.u64 %rd1, [link]; ld.u64 %rd2, [%rd1];\n"
    " ld.u32 %r1, [%rd2]; add.u32 %r1, %r1, 1; st.u32 [%rd2], %r1; ret; }\n"
    ".visible .entry put(.param .u64 where, .param .u64 mask, .param .u64 value) {\n"
    " .reg .b64 %rd<4>;\n"
    " ld.param.u64 %rd1, [where]; ld.param.u64 %rd2, [mask]; ld.param.u64 %rd3, [value];\n"
    " xor.b64 %rd1, %rd1, %rd2; st.volatile.u64 [%rd1], %rd3; ret; }\n"
    ".visible .entry await(.param .u64 flag, .param .u32 value) {\n"
    " .reg .b32 %r<3>; .reg .b64 %rd1; .reg .pred %p;\n"
    " ld.param.u64 %rd1, [flag]; ld.param.u32 %r1, [value];\n"
    "again: nanosleep.u32 20000; ld.volatile.u32 %r2, [%rd1]; setp.ne.u32 %p, %r1, %r2;\n"
    " @%p bra again; membar.sys; ret; }\n";

CUcontext context;
CUmodule module;
CUfunction add;

int scenario_start(void **state)
{
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuModuleLoadData(&module, scenario_ptx));
    OK(cuModuleGetFunction(&add, module, "add"));
    return 0;
}

int scenario_stop(void **state)
{
    return cuCtxDestroy(context);
}

CUresult launch_add(CUdeviceptr numbers, unsigned count, unsigned amount, CUstream stream)
{
    void *arguments[] = {&numbers, &amount};
    return cuLaunchKernel(add, (count + 255) / 256, 1, 1, min_u64(count, 256), 1, 1, 0, stream,
                          arguments, NULL);
}

void launch(const char *name, CUstream stream, void **arguments)
{
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

void launch_put(const void *where, uint64_t mask, uint64_t value, CUstream stream)
{
    launch("put", stream, (void *[]){&(uint64_t){(uint64_t)where ^ mask}, &mask, &value});
}

void launch_await(const void *flag, unsigned value, CUstream stream)
{
    launch("await", stream, (void *[]){&flag, &value});
}

/* What it waits for is written by another process, or by a thread that has no lock for it. */
__attribute__((no_sanitize("thread"))) void poll_for(const void *flag, unsigned value)
{
    while (__atomic_load_n((const unsigned *)flag, __ATOMIC_ACQUIRE) != value)
        usleep(50);
}

CUdeviceptr device_numbers(size_t count, unsigned value)
{
    CUdeviceptr numbers;
    OK(cuMemAlloc(&numbers, count * sizeof value));
    OK(cuMemsetD32(numbers, value, count));
    OK(cuStreamSynchronize(NULL));
    return numbers;
}

unsigned *pinned_numbers(size_t count, unsigned value)
{
    unsigned *numbers;
    OK(cuMemAllocHost((void **)&numbers, count * sizeof value));
    for (size_t i = 0; i < count; i++)
        numbers[i] = value;
    return numbers;
}

unsigned first_number(CUdeviceptr numbers)
{
    unsigned number = 0;
    OK(cuMemcpyDtoH(&number, numbers, sizeof number));
    return number;
}

void assert_all(const unsigned *numbers, size_t count, unsigned value)
{
    size_t same = 0;
    while (same < count && numbers[same] == value)
        same++;
    assert_int_equal(same, count);
}

CUstream new_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static void wait_at_gate(void *gate)
{
    sem_wait(gate);
}

void close_gate(CUstream stream, sem_t *gate)
{
    sem_init(gate, 0, 0);
    OK(cuLaunchHostFunc(stream, wait_at_gate, gate));
}

static void pause_briefly(void *unused)
{
    usleep(50000);
}

void delay(CUstream stream)
{
    OK(cuLaunchHostFunc(stream, pause_briefly, NULL));
}

int main(int argc, char **argv)
{
    const struct scenario_group *groups[] = {
        &copies_group,         &costs_group,        &waits_group,         &coherence_group,
        &errors_group,         &graphs_group,       &launches_group,      &pressure_group,
        &room_group,           &handles_group,      &servers_group,       &threads_group,
        &reach_group,          &gates_group,        &races_group,         &rest_group,
        &lender_group,         &borrower_group,     &leaver_group,        &heir_group,
        &keeper_group,         &stranger_group,     &green_group,         &tensors_group,
        &no_tensors_group,     &tidy_leaver_group,  &tidy_heir_group,     &pool_leaver_group,
        &pool_heir_group,      &event_leaver_group, &event_heir_group,    &small_lender_group,
        &small_heir_group,     &readers_group,      &slow_recorder_group, &waiter_group,
        &virtual_leaver_group, &virtual_heir_group, &green_heir_group,    &pools_group,
        &pool_costs_group,     &full_pools_group,   &host_pools_group,    &host_pool_limits_group,
    };
    if (argc == 3)
        cmocka_set_test_filter(argv[2]);
    for (size_t i = 0; argc >= 2 && i < ARRAY_SIZE(groups); i++) {
        if (strcmp(argv[1], groups[i]->name) == 0)
            return _cmocka_run_group_tests(argv[1], groups[i]->tests, groups[i]->count, NULL, NULL);
    }
    return 2;
}
