#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

static CUresult launch_plain(CUfunction function, unsigned threads, unsigned shared)
{
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, NULL, NULL, NULL);
}

static CUlibrary new_library(const char *ptx)
{
    CUlibrary library;
    OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static uint32_t variable(CUlibrary library, const char *name)
{
    CUdeviceptr address;
    OK(cuLibraryGetGlobal(&address, NULL, library, name));
    return read_word(address);
}

static void each_context_has_its_own_variables_but_shares_managed_ones(void **state)
{
    char *ptx;
    assert_true(asprintf(&ptx, "%s.visible .global .attribute(.managed) .align 4 .u32 shared = 1;",
                         fixture_ptx) > 0);
    CUlibrary library = new_library(ptx);
    free(ptx);
    CUkernel bump;
    CUcontext other;
    CUdeviceptr managed;
    OK(cuLibraryGetKernel(&bump, library, "bump"));
    FAILS(cuLibraryGetKernel(&bump, library, "absent"), NOT_FOUND);
    OK(launch_plain((CUfunction)bump, 1, 0));
    assert_int_equal(variable(library, "counter"), 42);
    OK(cuLibraryGetManaged(&managed, NULL, library, "shared"));
    ++*(uint32_t *)managed;

    OK(cuCtxCreate(&other, NULL, 0, 1));
    assert_int_equal(variable(library, "counter"), 37);
    assert_int_equal(variable(library, "shared"), 2);
    OK(cuCtxDestroy(other));
    OK(cuLibraryUnload(library));
    FAILS(launch_plain((CUfunction)bump, 1, 0), INVALID_HANDLE);
}

static void queued_launches_outlive_their_module(void **state)
{
    CUdeviceptr word = new_word();
    CUfunction add = kernel_named("add");
    CUmodule module;
    sem_t gate;
    gate_close(&gate, NULL);
    OK(launch_add(NULL, word, 5));
    OK(cuFuncGetModule(&module, add));
    OK(cuModuleUnload(module));
    FAILS(launch_plain(add, 1, 0), INVALID_HANDLE);
    gate_open(&gate);
    assert_int_equal(read_word(word), 5);
}

static void every_launch_form_passes_its_arguments(void **state)
{
    CUfunction add = kernel_named("add");
    struct {
        CUdeviceptr to;
        uint32_t amount;
    } packed = {new_word(), 1};
    size_t size = sizeof packed, offset;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    void *arguments[] = {&packed.to, &packed.amount};
    CUlaunchAttribute priority = {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = -1};
    OK(cuLaunchKernel(add, 2, 3, 4, 5, 1, 2, 0, NULL, NULL, extra));
    OK(cuLaunchKernelEx(&(CUlaunchConfig){1, 1, 1, 7, 1, 1, 0, NULL, &priority, 1}, add, arguments,
                        NULL));
    OK(cuLaunchCooperativeKernel(add, 4, 1, 1, 32, 1, 1, 0, NULL, arguments));
    assert_int_equal(read_word(packed.to), 240 + 7 + 128);
    FAILS(cuLaunchCooperativeKernel(add, 100000, 1, 1, 32, 1, 1, 0, NULL, arguments),
          COOPERATIVE_LAUNCH_TOO_LARGE);
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, extra), INVALID_VALUE);
    size = 8;
    FAILS(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra), INVALID_VALUE);
    OK(cuFuncGetParamInfo(add, 1, &offset, &size));
    assert_true(offset == 8 && size == 4);
    FAILS(cuFuncGetParamInfo(add, 2, &offset, &size), INVALID_VALUE);
}

static void the_oldest_launch_calls_work(void **state)
{
    CUfunction add = kernel_named("add");
    CUdeviceptr word = new_word();
    OK(cuFuncSetBlockShape(add, 2, 1, 1));
    OK(cuParamSetv(add, 0, &word, sizeof word));
    OK(cuParamSeti(add, 8, 5));
    FAILS(cuParamSeti(add, -4, 5), INVALID_VALUE);
    OK(cuParamSetSize(add, 12));
    OK(cuLaunchGrid(add, 3, 1));
    OK(cuLaunch(add));
    assert_int_equal(read_word(word), 40);
}

static void an_impossible_launch_fails_and_does_not_stick(void **state)
{
    CUfunction bump = kernel_named("bump");
    int blocks, threads;
    FAILS(launch_plain(bump, 0, 0), INVALID_VALUE);
    FAILS(launch_plain(bump, 65, 0), INVALID_VALUE);
    FAILS(launch_plain(bump, 1, 64 * KIB), INVALID_VALUE);
    OK(cuFuncSetAttribute(bump, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 * KIB));
    OK(launch_plain(bump, 1, 64 * KIB));
    OK(cuCtxSynchronize());
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bump, 64, 64 * KIB));
    assert_int_equal(blocks, 2);
    OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, bump, NULL, 0, 0));
    assert_int_equal(threads, 64);
}

static void a_module_lists_its_kernels(void **state)
{
    CUfunction functions[4];
    CUmodule module;
    unsigned count;
    const char *name;
    OK(cuFuncGetModule(&module, kernel_named("add")));
    OK(cuModuleGetFunctionCount(&count, module));
    assert_int_equal(count, ARRAY_SIZE(functions));
    OK(cuModuleEnumerateFunctions(functions, count, module));
    for (unsigned i = 0; i < count; i++) {
        OK(cuFuncGetName(&name, functions[i]));
        assert_ptr_equal(kernel_named(name), functions[i]);
    }
}

static void kernel_output_appears_at_the_synchronisation(void **state)
{
    listen_to(STDOUT_FILENO);
    CUresult launched = launch_plain(kernel_named("greet"), 2, 0);
    fputs("host\n", stdout);
    CUresult finished = cuCtxSynchronize();
    assert_string_equal(heard(), "host\nhi\nhi\n");
    OK(launched | finished);
}

static void bad_code_gets_its_cause_and_a_remedy(void **state)
{
    static const _Alignas(8) uint8_t empty_fatbin[16] = {0x50, 0xed, 0x55, 0xba, 1, 0, 16};
    static const _Alignas(8) uint8_t huge_fatbin[16] = {0x50, 0xed, 0x55, 0xba, 1, 0, 16, [14] = 1};
    static const struct {
        const void *image;
        CUresult result;
        const char *message;
    } cases[] = {
        {"int main() {}", CUDA_ERROR_INVALID_IMAGE, "nvcc -ptx"},
        {huge_fatbin, CUDA_ERROR_INVALID_IMAGE, "damaged"},
        {empty_fatbin, CUDA_ERROR_NO_BINARY_FOR_GPU, "code=compute_80"},
        {".version 8.0\n.target sm_90\n.address_size 64\n", CUDA_ERROR_NO_BINARY_FOR_GPU,
         "KERF_SOFT_CAPABILITY=9.0"},
        {PTX_HEADER ".entry (", CUDA_ERROR_INVALID_PTX, "line 4"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char log[512];
        CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        void *values[] = {log, (void *)sizeof log};
        CUmodule module;
        listen_to(STDERR_FILENO);
        CUresult result = cuModuleLoadDataEx(&module, cases[i].image, 2, options, values);
        assert_heard(cases[i].message);
        assert_int_equal(result, cases[i].result);
        assert_non_null(strstr(log, cases[i].message));
    }
}

static void an_unknown_instruction_spoils_only_its_own_kernel(void **state)
{
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module,
                        PTX_HEADER ".entry good() { ret; }\n.entry bad() { frobnicate.b32; }"));
    OK(cuModuleGetFunction(&function, module, "good"));
    listen_to(STDERR_FILENO);
    CUresult result = cuModuleGetFunction(&function, module, "bad");
    const char *message = heard();
    FAILS(result, INVALID_PTX);
    assert_true(strstr(message, "frobnicate") && strstr(message, "line 5"));
}

static void the_linker_joins_units(void **state)
{
    char caller[] = PTX_HEADER ".extern .func store(.param .u64 to);\n"
                               ".visible .entry run(.param .u64 to) {\n"
                               "  .reg .b64 %p; .param .u64 argument;\n"
                               "  ld.param.u64 %p, [to]; st.param.u64 [argument], %p;\n"
                               "  call.uni store, (argument); ret;\n"
                               "}\n";
    char callee[] = PTX_HEADER ".visible .func store(.param .u64 to) {\n"
                               "  .reg .b64 %p; ld.param.u64 %p, [to]; st.u32 [%p], 77; ret;\n"
                               "}\n";
    CUlinkState linker;
    CUmodule module;
    CUfunction run;
    CUdeviceptr word = new_word();
    void *output;
    OK(cuLinkCreate(0, NULL, NULL, &linker));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, caller, sizeof caller, "caller", 0, NULL, NULL));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, callee, strlen(callee), "callee", 0, NULL, NULL));
    FAILS(cuLinkAddFile(linker, CU_JIT_INPUT_PTX, "/no/such/file", 0, NULL, NULL), FILE_NOT_FOUND);
    OK(cuLinkComplete(linker, &output, NULL));
    OK(cuModuleLoadData(&module, output));
    OK(cuLinkDestroy(linker));
    OK(cuModuleGetFunction(&run, module, "run"));
    OK(cuLaunchKernel(run, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL));
    assert_int_equal(read_word(word), 77);
}

static void a_library_with_bad_ptx_fails_at_its_first_use(void **state)
{
    char log[256];
    CUlibrary library;
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    OK(cuLibraryLoadData(&library, PTX_HEADER "nonsense", options, values, 2, NULL, NULL, 0));
    FAILS(cuLibraryGetKernel(&(CUkernel){0}, library, "k"), INVALID_PTX);
    OK(cuLibraryUnload(library));
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
    values[1] = (void *)sizeof log;
    FAILS(cuLibraryLoadData(&library, PTX_HEADER "nonsense", options, values, 2, NULL, NULL, 0),
          INVALID_PTX);
    unsetenv("CUDA_MODULE_LOADING");
    assert_non_null(strstr(log, "nonsense"));
}

static void a_library_without_code_loads_and_says_why_it_has_no_kernels(void **state)
{
    static const char *const cases[][2] = {{"\xed\x43\x4e\x7f", "nvJitLink"}, {"", "empty"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CUlibrary library;
        listen_to(STDERR_FILENO);
        CUresult result = cuLibraryLoadData(&library, cases[i][0], NULL, NULL, 0, NULL, NULL, 0);
        assert_heard(cases[i][1]);
        OK(result);
        FAILS(cuLibraryGetKernel(&(CUkernel){0}, library, "k"), NOT_FOUND);
        OK(cuLibraryUnload(library));
    }
}

static void a_launch_grows_the_stack_which_takes_device_memory(void **state)
{
    CUmodule module;
    CUfunction fits, too_large;
    size_t stack;
    OK(cuModuleLoadData(&module, PTX_HEADER ".func f() { .local .b8 l[1024]; ret; }"
                                            ".entry fits() { .local .b8 l[2048]; call f; ret; }"
                                            ".entry too_large() { .local .b8 l[16384]; ret; }"));
    OK(cuModuleGetFunction(&fits, module, "fits"));
    OK(cuModuleGetFunction(&too_large, module, "too_large"));
    assert_int_equal(used_memory(), 0);
    OK(launch_plain(fits, 1, 0));
    FAILS(launch_plain(too_large, 1, 0), OUT_OF_MEMORY);
    OK(cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE));
    assert_true(stack == 3072 && used_memory() == 2048 * 8 * 2048);
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024));
    assert_int_equal(used_memory(), 0);
}

static void an_input_of_the_linker_takes_only_the_compilers_options(void **state)
{
    CUlinkState link;
    char ptx[] = PTX_HEADER;
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, "a", 1,
                     &(CUjit_option){CU_JIT_MAX_REGISTERS}, (void *[]){(void *)32}));
    FAILS(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, sizeof ptx, "a", 1,
                        &(CUjit_option){CU_JIT_TARGET}, (void *[]){(void *)80}),
          INVALID_VALUE);
    OK(cuLinkDestroy(link));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_context_has_its_own_variables_but_shares_managed_ones),
        TEST(queued_launches_outlive_their_module),
        TEST(every_launch_form_passes_its_arguments),
        TEST(the_oldest_launch_calls_work),
        TEST(an_impossible_launch_fails_and_does_not_stick),
        TEST(a_module_lists_its_kernels),
        TEST(kernel_output_appears_at_the_synchronisation),
        TEST(bad_code_gets_its_cause_and_a_remedy),
        TEST(an_unknown_instruction_spoils_only_its_own_kernel),
        TEST(the_linker_joins_units),
        TEST(a_library_with_bad_ptx_fails_at_its_first_use),
        TEST(a_library_without_code_loads_and_says_why_it_has_no_kernels),
        TEST(a_launch_grows_the_stack_which_takes_device_memory),
        TEST(an_input_of_the_linker_takes_only_the_compilers_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
