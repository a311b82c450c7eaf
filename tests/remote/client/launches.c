#include <stdio.h>

#include "remote/client/scenario.h"

#define HEAD ".version 8.0\n.target sm_80\n.address_size 64\n"

static void packed_arguments_and_attributes_are_carried_whole(void **state)
{
    struct {
        CUdeviceptr numbers;
        unsigned amount;
    } packed = {device_numbers(1, 0), 3};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));

    CUlaunchAttribute attributes[] = {{.id = CU_LAUNCH_ATTRIBUTE_PRIORITY},
                                      {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE}};
    attributes[1].value.cooperative = 1;
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .attrs = attributes, .numAttrs = 2};
    OK(cuLaunchKernelEx(&config, add, NULL, extra));
    OK(cuLaunchKernelEx(&config, add, NULL, extra));
    /* Only the second attribute makes this grid too large. */
    config.gridDimX = 1 << 24;
    FAILS(cuLaunchKernelEx(&config, add, NULL, extra), COOPERATIVE_LAUNCH_TOO_LARGE);
    assert_int_equal(first_number(packed.numbers), 9);
}

static void a_new_module_never_gets_the_parameters_of_an_unloaded_one(void **state)
{
    static const char other[] =
        HEAD ".visible .entry add(.param .u32 amount, .param .align 8 .b8 gap[9000], "
             ".param .u64 numbers) { .reg .b32 %r1; .reg .b64 %rd1; ld.param.u32 %r1, [amount];"
             "ld.param.u64 %rd1, [numbers]; st.u32 [%rd1], %r1; ret; }";
    static char gap[9000];
    CUdeviceptr numbers = device_numbers(1, 0);
    for (unsigned round = 1; round < 4; round++) {
        OK(launch_add(numbers, 1, 1, NULL));
        OK(cuModuleUnload(module));
        FAILS(launch_add(numbers, 1, 1, NULL), INVALID_HANDLE);
        OK(cuModuleLoadData(&module, other));
        OK(cuModuleGetFunction(&add, module, "add"));
        OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&round, gap, &numbers}, NULL));
        assert_int_equal(first_number(numbers), round);
        OK(cuModuleUnload(module));
        OK(cuModuleLoadData(&module, scenario_ptx));
        OK(cuModuleGetFunction(&add, module, "add"));
    }
}

static void a_long_image_with_many_kernels_loads_and_lists_them(void **state)
{
    enum {
        KERNELS = 100,
        PADDING = 5 * MIB
    };
    char *text = malloc(PADDING + 64 * KIB), *end = stpcpy(text, scenario_ptx);
    end = (char *)memset(end, '\n', PADDING) + PADDING;
    for (int i = 4; i < KERNELS; i++)
        end += sprintf(end, ".visible .entry k%d(.param .u16 a, .param .u64 b) { ret; }\n", i);
    CUlibrary library;
    OK(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0));
    free(text);

    CUkernel kernels[KERNELS], last;
    unsigned count;
    size_t offset, size;
    OK(cuLibraryGetKernelCount(&count, library));
    assert_int_equal(count, KERNELS);
    OK(cuLibraryEnumerateKernels(kernels, KERNELS, library));
    OK(cuLibraryGetKernel(&last, library, "k99"));
    assert_non_null(memmem(kernels, sizeof kernels, &last, sizeof last));
    OK(cuKernelGetParamInfo(last, 1, &offset, &size));
    assert_true(offset == 8 && size == 8);
    OK(cuLibraryGetKernel((CUkernel *)&add, library, "add"));
    CUdeviceptr numbers = device_numbers(1, 1);
    OK(launch_add(numbers, 1, 1, NULL));
    assert_int_equal(first_number(numbers), 2);
    OK(cuLibraryUnload(library));
}

static void a_kernels_first_launch_runs_after_a_request_without_a_context(void **state)
{
    CUlibrary library;
    CUdeviceptr numbers = device_numbers(1, 1);
    OK(cuLibraryLoadData(&library, scenario_ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel((CUkernel *)&add, library, "add"));
    /* The hook asks this at a first launch, which would bring the worker back to the context. */
    OK(cuFuncGetAttribute(&(int){0}, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, add));
    OK(cuCtxPopCurrent(&context));
    OK(cuDeviceGraphMemTrim(0));
    OK(cuCtxPushCurrent(context));
    OK(launch_add(numbers, 1, 1, NULL));
    assert_int_equal(first_number(numbers), 2);
    OK(cuLibraryUnload(library));
}

static void a_thread_without_a_context_names_and_launches_a_kernel(void **state)
{
    CUlibrary library;
    CUstream stream;
    const char *name;
    CUdeviceptr numbers = device_numbers(1, 1);
    OK(cuStreamCreate(&stream, 0));
    OK(cuCtxPopCurrent(&context));
    OK(cuLibraryLoadData(&library, scenario_ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel((CUkernel *)&add, library, "add"));
    OK(cuKernelGetName(&name, (CUkernel)add));
    assert_string_equal(name, "add");
    OK(launch_add(numbers, 1, 1, stream));
    OK(cuCtxPushCurrent(context));
    assert_int_equal(first_number(numbers), 2);
    OK(cuLibraryUnload(library));
}

static void the_linker_gives_an_image_that_loads(void **state)
{
    CUlinkState link;
    void *image;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)scenario_ptx, strlen(scenario_ptx), "a", 0,
                     NULL, NULL));
    OK(cuLinkComplete(link, &image, NULL));
    OK(cuModuleLoadData(&module, image));
    OK(cuLinkDestroy(link));
    OK(cuModuleGetFunction(&add, module, "add"));
    CUdeviceptr numbers = device_numbers(1, 1);
    OK(launch_add(numbers, 1, 4, NULL));
    assert_int_equal(first_number(numbers), 5);
}

static void a_changed_attribute_is_not_answered_from_memory(void **state)
{
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUdeviceptr numbers = device_numbers(1, 0);
    void *arguments[] = {&numbers, &(unsigned){1}};
    for (int wanted = 60000, value; wanted < 60002; wanted++) {
        FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, wanted, NULL, arguments, NULL), INVALID_VALUE);
        OK(cuFuncSetAttribute(add, limit, wanted));
        OK(cuFuncGetAttribute(&value, limit, add));
        assert_int_equal(value, wanted);
        OK(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, wanted, NULL, arguments, NULL));
    }
    OK(cuFuncSetAttribute(add, limit, 16));
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 32, NULL, arguments, NULL), INVALID_VALUE);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static void the_oldest_calls_launch_with_what_was_set_before(void **state)
{
    CUdeviceptr numbers = device_numbers(6, 1);
    CUcontext attached;
    OK(cuCtxAttach(&attached, 0));
    OK(cuFuncSetBlockShape(add, 3, 1, 1));
    OK(cuParamSetv(add, 0, &numbers, sizeof numbers));
    OK(cuParamSeti(add, 8, 4));
    FAILS(cuParamSeti(add, 4094, 4), INVALID_VALUE);
    OK(cuParamSetSize(add, 12));
    OK(cuLaunchGrid(add, 2, 1));
    OK(cuCtxDetach(attached));
    assert_int_equal(first_number(numbers + 20), 5);
}

SCENARIO_GROUP(launches, SCENARIO(the_oldest_calls_launch_with_what_was_set_before),
               SCENARIO(packed_arguments_and_attributes_are_carried_whole),
               SCENARIO(a_new_module_never_gets_the_parameters_of_an_unloaded_one),
               SCENARIO(a_long_image_with_many_kernels_loads_and_lists_them),
               SCENARIO(a_kernels_first_launch_runs_after_a_request_without_a_context),
               SCENARIO(a_thread_without_a_context_names_and_launches_a_kernel),
               SCENARIO(the_linker_gives_an_image_that_loads),
               SCENARIO(a_changed_attribute_is_not_answered_from_memory));
