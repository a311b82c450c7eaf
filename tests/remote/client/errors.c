#include "remote/client/scenario.h"

static void an_impossible_block_size_is_seen_and_is_not_sticky(void **state)
{
    CUdeviceptr numbers = device_numbers(1, 0);
    void *arguments[] = {&numbers, &(unsigned){1}};
    OK(launch_add(numbers, 1, 1, NULL));
    FAILS(cuLaunchKernel(add, 1, 1, 1, 4096, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
    FAILS(cuLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, GIB, NULL, arguments, NULL), INVALID_VALUE);
    OK(launch_add(numbers, 1, 1, NULL));
    OK(cuCtxSynchronize());
    assert_int_equal(first_number(numbers), 2);
}

static void an_error_that_the_client_cannot_foresee_comes_once_with_the_next_wait(void **state)
{
    CUgraph graph;
    CUgraphExec exec;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.bytesize = 4096};
    allocation.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    allocation.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    OK(cuGraphInstantiate(&exec, graph, 0));
    /* The second launch finds the first one's memory not yet freed. */
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphLaunch(exec, NULL));
    FAILS(cuCtxSynchronize(), INVALID_VALUE);
    OK(cuCtxSynchronize());
    OK(cuMemFree(allocation.dptr));
    OK(cuGraphDestroy(graph));
}

static void note_status(CUstream stream, CUresult status, void *seen)
{
    *(CUresult *)seen = status;
}

static void a_fault_is_sticky_in_its_own_context_only(void **state)
{
    CUresult seen = CUDA_SUCCESS;
    CUdeviceptr numbers = device_numbers(1, 0);
    CUstream stream = new_stream();
    sem_t gate;
    close_gate(stream, &gate);
    OK(launch_add(16, 1, 1, stream));
    OK(cuStreamAddCallback(stream, note_status, &seen, 0));
    FAILS(cuStreamQuery(stream), NOT_READY);
    sem_post(&gate);
    FAILS(cuStreamSynchronize(stream), ILLEGAL_ADDRESS);
    FAILS(launch_add(numbers, 1, 1, NULL), ILLEGAL_ADDRESS);
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    OK(cuCtxDestroy(context));
    assert_int_equal(seen, CUDA_ERROR_ILLEGAL_ADDRESS);
    scenario_start(state);
    assert_int_equal(first_number(device_numbers(1, 4)), 4);
}

static void bad_arguments_fail_in_the_call_that_has_them(void **state)
{
    unsigned host[4];
    CUdeviceptr numbers = device_numbers(2, 0);
    CUstream stream = new_stream();
    CUfunction function;
    CUevent event;
    FAILS(cuMemcpyHtoD(numbers, host, sizeof host), INVALID_VALUE);
    FAILS(cuMemsetD8(numbers + 4, 0, SIZE_MAX), INVALID_VALUE);
    FAILS(cuMemsetD32(numbers + 1, 0, 1), INVALID_VALUE);
    FAILS(cuMemFree(numbers + 4), INVALID_VALUE);
    FAILS(cuEventCreate(&event, 1 << 20), INVALID_VALUE);
    FAILS(cuModuleGetFunction(&function, module, "absent"), NOT_FOUND);
    OK(cuStreamDestroy(stream));
    FAILS(launch_add(numbers, 1, 1, stream), INVALID_HANDLE);
    FAILS(cuStreamDestroy((CUstream)module), INVALID_HANDLE);
    OK(cuMemFree(numbers));
    FAILS(cuMemFree(numbers), INVALID_VALUE);
    OK(cuCtxSynchronize());
}

static void bad_ptx_fills_the_error_log(void **state)
{
    char log[256] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUmodule bad;
    FAILS(cuModuleLoadDataEx(&bad, ".version 8.0\n.target sm_80\n.nonsense", 2, options, values),
          INVALID_PTX);
    assert_non_null(strstr(log, "nonsense"));
    FAILS(cuModuleLoad(&bad, "/no/such/file"), FILE_NOT_FOUND);
}

static void a_library_with_bad_ptx_loads_and_fails_at_each_use(void **state)
{
    CUlibrary bad;
    CUkernel kernel;
    OK(cuLibraryLoadData(&bad, ".version 8.0\n.target sm_80\n.nonsense", NULL, NULL, 0, NULL, NULL,
                         0));
    FAILS(cuLibraryGetKernel(&kernel, bad, "add"), INVALID_PTX);
    FAILS(cuLibraryGetKernelCount(&(unsigned){0}, bad), INVALID_PTX);
    FAILS(cuLibraryEnumerateKernels(&kernel, 1, bad), INVALID_PTX);
    FAILS(cuLibraryGetModule(&(CUmodule){0}, bad), INVALID_PTX);
    OK(cuLibraryUnload(bad));
    OK(cuCtxSynchronize());
}

static void a_library_of_lto_ir_loads_and_has_no_kernels(void **state)
{
    static const _Alignas(8) unsigned char lto_ir[64] = {0xed, 0x43, 0x4e, 0x7f};
    CUlibrary library;
    OK(cuLibraryLoadData(&library, lto_ir, NULL, NULL, 0, NULL, NULL, 0));
    FAILS(cuLibraryGetKernel(&(CUkernel){0}, library, "add"), NOT_FOUND);
    OK(cuLibraryUnload(library));
}

static void a_failed_link_says_how_much_of_the_log_it_filled(void **state)
{
    char log[256] = "", ptx[] = ".version 8.0\n.target sm_80\n.nonsense";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUlinkState link;
    OK(cuLinkCreate(2, options, values, &link));
    CUresult added = cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, NULL, 0, NULL, NULL);
    FAILS(added ? added : cuLinkComplete(link, &(void *){0}, NULL), INVALID_PTX);
    assert_non_null(strstr(log, "nonsense"));
    assert_int_equal((size_t)values[1], strlen(log));
    OK(cuLinkDestroy(link));
}

static void what_a_server_cannot_do_is_refused_and_not_ignored(void **state)
{
    static _Alignas(4096) char page[4096];
    CUDA_MEM_ALLOC_NODE_PARAMS managed = {.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED,
                                          .bytesize = 4};
    CUgraph graph;
    unsigned access = 0;
    OK(cuGraphCreate(&graph, 0));
    FAILS(cuGraphAddMemAllocNode(&(CUgraphNode){0}, graph, NULL, 0, &managed), NOT_SUPPORTED);
    OK(cuGraphDestroy(graph));
    FAILS(cuMemHostRegister(page, sizeof page, CU_MEMHOSTREGISTER_IOMEMORY), NOT_SUPPORTED);
    OK(cuMemHostRegister(page, sizeof page, CU_MEMHOSTREGISTER_READ_ONLY));
    OK(cuPointerGetAttribute(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, (CUdeviceptr)page));
    assert_int_equal(access, CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ);
    OK(cuMemHostUnregister(page));
}

static void a_primary_context_takes_its_objects_along_when_reset(void **state)
{
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent(primary));
    CUdeviceptr numbers = device_numbers(1, 0);
    CUstream stream = new_stream();
    OK(cuDevicePrimaryCtxReset(0));
    FAILS(cuStreamCreate(&(CUstream){0}, 0), CONTEXT_IS_DESTROYED);
    int active[2];
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active[0]));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active[1]));
    assert_true(!active[0] && active[1]);
    FAILS(cuMemFree(numbers), INVALID_VALUE);
    FAILS(cuStreamSynchronize(stream), INVALID_HANDLE);
    assert_int_equal(first_number(device_numbers(1, 3)), 3);
    OK(cuCtxPopCurrent(NULL));
}

SCENARIO_GROUP(errors, SCENARIO(an_impossible_block_size_is_seen_and_is_not_sticky),
               SCENARIO(an_error_that_the_client_cannot_foresee_comes_once_with_the_next_wait),
               SCENARIO(a_fault_is_sticky_in_its_own_context_only),
               SCENARIO(bad_arguments_fail_in_the_call_that_has_them),
               SCENARIO(bad_ptx_fills_the_error_log),
               SCENARIO(a_library_with_bad_ptx_loads_and_fails_at_each_use),
               SCENARIO(a_library_of_lto_ir_loads_and_has_no_kernels),
               SCENARIO(a_failed_link_says_how_much_of_the_log_it_filled),
               SCENARIO(what_a_server_cannot_do_is_refused_and_not_ignored),
               SCENARIO(a_primary_context_takes_its_objects_along_when_reset));
