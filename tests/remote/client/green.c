/* Green contexts. */
#include "remote/client/scenario.h"

#include "support/green.h"

static void resources_split_and_a_changed_one_does_not_reach_the_driver(void **state)
{
    CUdevResource all, groups[4], rest;
    CUdevResourceDesc description;
    CUgreenCtx green;
    unsigned count = 4;
    OK(cuCtxGetDevResource(context, &all, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(groups, &count, &all, &rest, 0, 5));
    assert_true(count == 1 && groups[0].sm.smCount == 6 && rest.sm.smCount == 2);
    OK(cuDevSmResourceSplitByCount(NULL, &count, &all, NULL, 0, 1));
    assert_int_equal(count, 2);
    OK(cuDevResourceGenerateDesc(&description, (CUdevResource[]){groups[0], rest}, 2));

    groups[0].sm.smCount = 8;
    OK(cuDevResourceGenerateDesc(&description, groups, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxGetDevResource(green, &all, CU_DEV_RESOURCE_TYPE_SM));
    assert_int_equal(all.sm.smCount, 6);
    OK(cuGreenCtxDestroy(green));
    memset(groups[0]._internal_padding, 0x55, sizeof groups[0]._internal_padding);
    FAILS(cuDevResourceGenerateDesc(&description, groups, 1), INVALID_RESOURCE_CONFIGURATION);
}

static void memory_and_code_outlive_a_green_context_and_its_streams_do_not(void **state)
{
    CUcontext primary, found;
    CUgreenCtx green_found;
    CUevent event;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    struct green green = new_green();
    OK(cuCtxPushCurrent(green.context));
    OK(cuModuleLoadData(&module, scenario_ptx));
    OK(cuModuleGetFunction(&add, module, "add"));
    CUdeviceptr numbers = device_numbers(1, 1);
    unsigned *pinned = pinned_numbers(1, 1);
    OK(launch_add(numbers, 1, 2, green.stream));
    OK(launch_add((CUdeviceptr)pinned, 1, 2, green.stream));
    OK(cuStreamGetCtx_v2(NULL, &found, &green_found));
    assert_true(found == primary && green_found == green.handle);
    OK(cuStreamGetCtx(green.stream, &found));
    assert_ptr_equal(found, green.context);
    FAILS(cuStreamQuery(CU_STREAM_PER_THREAD), INVALID_HANDLE);
    FAILS(cuCtxDestroy(green.context), INVALID_CONTEXT);
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuGreenCtxRecordEvent(green.handle, event));
    OK(cuEventSynchronize(event));

    OK(cuCtxSetCurrent(primary));
    OK(cuGreenCtxDestroy(green.handle));
    FAILS(cuGreenCtxDestroy(green.handle), CONTEXT_IS_DESTROYED);
    FAILS(cuStreamQuery(green.stream), INVALID_HANDLE);
    FAILS(cuEventQuery(event), INVALID_HANDLE);
    FAILS(cuCtxPushCurrent(green.context), INVALID_CONTEXT);
    OK(launch_add(numbers, 1, 4, NULL));
    OK(launch_add((CUdeviceptr)pinned, 1, 4, NULL));
    OK(cuCtxSynchronize());
    assert_true(first_number(numbers) == 7 && *pinned == 7);
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(0));
}

static void a_green_context_waits_for_an_event_and_holds_the_primary_one(void **state)
{
    struct green green = new_green();
    CUevent event;
    sem_t gate;
    int is_active;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    close_gate(NULL, &gate);
    OK(cuEventRecord(event, NULL));
    OK(cuGreenCtxWaitEvent(green.handle, event));
    FAILS(cuStreamQuery(green.stream), NOT_READY);
    sem_post(&gate);
    OK(cuStreamSynchronize(green.stream));

    OK(cuCtxPushCurrent(green.context));
    CUdeviceptr numbers = device_numbers(1, 1);
    OK(cuCtxPopCurrent(NULL));
    OK(cuGreenCtxDestroy(green.handle));
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &is_active));
    assert_false(is_active);
    FAILS(cuMemFree(numbers), INVALID_VALUE);
}

static void the_last_release_of_the_primary_context_takes_green_ones_along(void **state)
{
    struct green green = new_green();
    int is_active;
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &is_active));
    assert_false(is_active);
    FAILS(cuGreenCtxDestroy(green.handle), CONTEXT_IS_DESTROYED);
}

SCENARIO_GROUP(green, SCENARIO(the_last_release_of_the_primary_context_takes_green_ones_along),
               SCENARIO(resources_split_and_a_changed_one_does_not_reach_the_driver),
               SCENARIO(memory_and_code_outlive_a_green_context_and_its_streams_do_not),
               SCENARIO(a_green_context_waits_for_an_event_and_holds_the_primary_one));
