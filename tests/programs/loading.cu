/* The options of loading and linking, and what kernels and functions tell. */
#include <cuda.h>

#include "support/cuda_check.cuh"

static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry idle(.param .u32 unused) { ret; }\n";

static void the_compiler_says_how_much_of_each_log_it_filled()
{
    char information[512] = "stale", errors[512] = "stale";
    CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                              CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                              CU_JIT_WALL_TIME};
    void *values[] = {information, (void *)sizeof information, errors, (void *)sizeof errors,
                      (void *)-1};
    CUmodule module;
    float milliseconds;
    CHECK_DRIVER(cuModuleLoadDataEx, &module, ptx, 5, options, values);
    EXPECT((size_t)values[1] < sizeof information && (unsigned)(size_t)values[3] == 0);
    memcpy(&milliseconds, &values[4], sizeof milliseconds);
    EXPECT(milliseconds >= 0);
    CHECK_DRIVER(cuModuleUnload, module);
}

static void options_that_exclude_each_other_are_refused()
{
    CUmodule module;
    CUlinkState link;
    CUlibrary library;
    CUjit_option pair[] = {CU_JIT_TARGET, CU_JIT_THREADS_PER_BLOCK};
    CUjit_option fallback = CU_JIT_FALLBACK_STRATEGY;
    CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *values[] = {(void *)CU_TARGET_COMPUTE_80, (void *)64}, *one = (void *)1;
    EXPECT(TRY_DRIVER(cuModuleLoadDataEx, &module, ptx, 2, pair, values) != CUDA_SUCCESS);
    EXPECT(TRY_DRIVER(cuLinkCreate, 1, &fallback, &one, &link) != CUDA_SUCCESS);
    EXPECT_EQ(TRY_DRIVER(cuLibraryLoadFromFile, &library, "/proc/self/exe", nullptr, nullptr, 0,
                         &preserved, &one, 1),
              CUDA_ERROR_INVALID_VALUE);
}

static void a_library_copies_an_image_that_is_not_preserved()
{
    char image[sizeof ptx];
    CUlibraryOption preserved = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *no = nullptr;
    CUlibrary library;
    CUkernel kernel;
    CHECK_DRIVER(cuLibraryLoadData, &library, strcpy(image, ptx), nullptr, nullptr, 0, &preserved,
                 &no, 1);
    memset(image, '?', sizeof image - 1);
    CHECK_DRIVER(cuLibraryGetKernel, &kernel, library, "idle");
    CHECK_DRIVER(cuLibraryUnload, library);
}

static void a_kernel_keeps_its_own_attributes_and_needs_a_context_for_its_parameters()
{
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    int value;
    CHECK_DRIVER(cuLibraryLoadData, &library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CHECK_DRIVER(cuLibraryGetKernel, &kernel, library, "idle");
    CHECK_DRIVER(cuKernelGetFunction, &function, kernel);
    CHECK_DRIVER(cuFuncSetAttribute, function, shared, 2048);
    CHECK_DRIVER(cuKernelSetAttribute, shared, 1024, kernel, 0);
    CHECK_DRIVER(cuKernelGetAttribute, &value, shared, kernel, 0);
    EXPECT_EQ(value, 1024);
    CHECK_DRIVER(cuFuncGetAttribute, &value, shared, function);
    EXPECT_EQ(value, 2048);

    CUcontext context;
    size_t offset;
    CHECK_DRIVER(cuCtxPopCurrent, &context);
    EXPECT(TRY_DRIVER(cuKernelGetParamInfo, kernel, 0, &offset, nullptr) != CUDA_SUCCESS);
    CHECK_DRIVER(cuCtxPushCurrent, context);
    CHECK_DRIVER(cuKernelGetParamInfo, kernel, 0, &offset, nullptr);
    CHECK_DRIVER(cuLibraryUnload, library);
}

static void no_function_has_no_name()
{
    const char *name;
    EXPECT_EQ(TRY_DRIVER(cuFuncGetName, &name, nullptr), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(TRY_DRIVER(cuKernelGetName, &name, nullptr), CUDA_ERROR_INVALID_VALUE);
}

int main()
{
    CHECK(cudaSetDevice(0));
    RUN(the_compiler_says_how_much_of_each_log_it_filled);
    RUN(options_that_exclude_each_other_are_refused);
    RUN(a_library_copies_an_image_that_is_not_preserved);
    RUN(a_kernel_keeps_its_own_attributes_and_needs_a_context_for_its_parameters);
    RUN(no_function_has_no_name);
}
