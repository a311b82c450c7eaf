/* Green contexts, and the calls that order whole contexts. */
#include "soft/driver/fixture.h"

#include "support/green.h"

static CUcontext enter_primary(void)
{
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent(primary));
    return primary;
}

static void leave_primary(void)
{
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(0));
}

static void multiprocessors_are_split_into_equal_groups(void **state)
{
    CUdevResource all, groups[4], rest, other;
    CUdevResourceDesc description;
    unsigned count = 4;
    OK(cuCtxGetDevResource(context, &all, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(groups, &count, &all, &rest, 0, 5));
    assert_true(count == 1 && groups[0].sm.smCount == 6 && rest.sm.smCount == 2);
    OK(cuDevSmResourceSplitByCount(NULL, &count, &all, NULL, 0, 1));
    assert_int_equal(count, 2);
    FAILS(cuDevSmResourceSplitByCount(NULL, &count, groups, NULL, 0, 1),
          INVALID_RESOURCE_CONFIGURATION);
    OK(cuDevResourceGenerateDesc(&description, (CUdevResource[]){groups[0], rest}, 2));
    OK(cuDevSmResourceSplitByCount(&other, &(unsigned){1}, &all, NULL, 0, 4));
    FAILS(cuDevResourceGenerateDesc(&description, (CUdevResource[]){other, rest}, 2),
          INVALID_RESOURCE_CONFIGURATION);
    FAILS(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_INVALID), INVALID_RESOURCE_TYPE);
}

static void a_green_context_shares_the_memory_and_code_of_the_primary_one(void **state)
{
    CUcontext primary = enter_primary(), found;
    CUgreenCtx green_found;
    CUdevResource resource;
    kernel_named("add");
    struct green green = new_green();
    FAILS(cuCtxPushCurrent((CUcontext)green.handle), INVALID_CONTEXT);
    OK(cuCtxPushCurrent(green.context));
    CUdeviceptr word = new_word();
    OK(launch_add(NULL, word, 3));
    OK(cuCtxGetDevResource(NULL, &resource, CU_DEV_RESOURCE_TYPE_SM));
    assert_int_equal(resource.sm.smCount, 4);
    OK(cuStreamGetCtx_v2(NULL, &found, &green_found));
    assert_true(found == primary && green_found == green.handle);
    OK(cuStreamGetCtx(green.stream, &found));
    assert_ptr_equal(found, green.context);
    FAILS(cuStreamQuery(CU_STREAM_PER_THREAD), INVALID_HANDLE);
    OK(cuCtxPopCurrent(NULL));
    OK(cuGreenCtxDestroy(green.handle));
    assert_int_equal(read_word(word), 3);
    leave_primary();
}

static void a_cooperative_launch_must_fit_its_multiprocessors(void **state)
{
    enter_primary();
    struct green green = new_green();
    void *arguments[] = {&(CUdeviceptr){new_word()}, &(uint32_t){1}};
    CUfunction add = kernel_named("add");
    FAILS(cuLaunchCooperativeKernel(add, 9, 1, 1, 1024, 1, 1, 0, green.stream, arguments),
          COOPERATIVE_LAUNCH_TOO_LARGE);
    OK(cuLaunchCooperativeKernel(add, 8, 1, 1, 1024, 1, 1, 0, green.stream, arguments));
    OK(cuLaunchCooperativeKernel(add, 9, 1, 1, 1024, 1, 1, 0, NULL, arguments));
    OK(cuGreenCtxDestroy(green.handle));
    leave_primary();
}

static void the_primary_context_covers_its_green_ones_and_not_the_reverse(void **state)
{
    CUcontext primary = enter_primary();
    struct green green = new_green();
    CUevent event = new_event();
    sem_t gate;
    gate_close(&gate, NULL);
    OK(cuCtxSynchronize_v2(green.context));
    gate_open(&gate);
    OK(cuCtxSynchronize());
    gate_close(&gate, green.stream);
    OK(cuCtxRecordEvent(primary, event));
    FAILS(cuEventQuery(event), NOT_READY);
    gate_open(&gate);
    OK(cuEventSynchronize(event));
    OK(cuGreenCtxDestroy(green.handle));
    leave_primary();
}

static void a_context_that_waits_holds_up_its_later_streams_too(void **state)
{
    CUevent event = new_event();
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    sem_t gate;
    gate_close(&gate, own);
    OK(cuEventRecord(event, own));
    CUcontext primary = enter_primary();
    struct green green = new_green();
    OK(cuCtxWaitEvent(primary, event));
    CUstream later = new_stream(CU_STREAM_NON_BLOCKING);
    FAILS(cuStreamQuery(later), NOT_READY);
    FAILS(cuStreamQuery(green.stream), NOT_READY);
    gate_open(&gate);
    OK(cuCtxSynchronize());
    OK(cuGreenCtxDestroy(green.handle));
    leave_primary();
}

static void what_a_green_context_leaves_behind_says_that_it_has_ended(void **state)
{
    int active;
    enter_primary();
    struct green green = new_green();
    OK(cuCtxPushCurrent(green.context));
    CUevent event = new_event();
    OK(cuCtxPopCurrent(NULL));
    OK(cuGreenCtxDestroy(green.handle));
    FAILS(cuEventQuery(event), CONTEXT_IS_DESTROYED);
    FAILS(cuStreamDestroy(green.stream), CONTEXT_IS_DESTROYED);
    FAILS(cuGreenCtxDestroy(green.handle), CONTEXT_IS_DESTROYED);
    green = new_green();
    leave_primary();
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active));
    assert_true(active);
    OK(cuGreenCtxDestroy(green.handle));
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active));
    assert_false(active);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(multiprocessors_are_split_into_equal_groups),
        TEST(a_green_context_shares_the_memory_and_code_of_the_primary_one),
        TEST(a_cooperative_launch_must_fit_its_multiprocessors),
        TEST(the_primary_context_covers_its_green_ones_and_not_the_reverse),
        TEST(a_context_that_waits_holds_up_its_later_streams_too),
        TEST(what_a_green_context_leaves_behind_says_that_it_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
