/* Plain memory, arrays, virtual memory, modules and contexts, under a quota. */
#include <stdio.h>
#include <unistd.h>

#include "quota.h"

static const char variables_ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                                    ".visible .global .align 4 .b8 table[94371840];\n"
                                    ".visible .const .align 4 .u32 weights[256];\n"
                                    ".visible .entry idle() { ret; }\n";
#define VARIABLES_BYTES (90 * MIB + KIB)

static void an_exact_fit_succeeds_and_one_byte_more_does_not(void **state)
{
    CUdeviceptr most, rest, more;
    assert_ok(cuMemAlloc(&most, QUOTA - 1));
    assert_ok(cuMemAllocManaged(&rest, 1, CU_MEM_ATTACH_GLOBAL));
    assert_refused(cuMemAlloc(&more, 1));
    assert_refused(cuMemAllocManaged(&more, 1, CU_MEM_ATTACH_GLOBAL));
    assert_ok(cuMemFree(most));
    assert_ok(cuMemFree(rest));
}

static void sizes_near_the_top_do_not_wrap_the_count(void **state)
{
    CUdeviceptr held, address;
    CUarray array;
    size_t pitch;
    CUDA_ARRAY3D_DESCRIPTOR shape = {1UL << 32, 1UL << 32, 4, CU_AD_FORMAT_FLOAT, 4, 0};
    assert_ok(cuMemAlloc(&held, MIB));
    assert_refused(cuMemAlloc(&address, SIZE_MAX));
    assert_refused(cuMemAlloc(&address, SIZE_MAX - MIB + 2));
    assert_refused(cuMemAllocAsync(&address, SIZE_MAX, NULL));
    assert_refused(cuMemAllocPitch(&address, &pitch, SIZE_MAX, 1, 4));
    assert_refused(cuMemAllocPitch(&address, &pitch, 1UL << 32, 1UL << 32, 4));
    assert_refused(cuArray3DCreate(&array, &shape));
    assert_int_equal(charged(), MIB);
    assert_ok(cuMemFree(held));
}

static void what_the_driver_rejects_changes_no_count(void **state)
{
    CUdeviceptr held, address;
    assert_ok(cuMemAlloc(&held, MIB));
    assert_int_equal(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemAlloc(NULL, MIB), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemFree(held + 256), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(charged(), MIB);
    assert_ok(cuMemFree(held));
    assert_int_equal(cuMemFree(held), CUDA_ERROR_INVALID_VALUE);
}

static void pitched_memory_is_charged_by_its_pitch(void **state)
{
    CUdeviceptr address, more;
    size_t pitch;
    assert_ok(cuMemAllocPitch(&address, &pitch, 100, 1000, 4));
    assert_true(pitch > 100);
    assert_int_equal(charged(), pitch * 1000);
    assert_refused(cuMemAllocPitch(&more, &pitch, 4, MIB, 4));
    assert_ok(cuMemFree(address));
}

static void arrays_and_mipmaps_are_charged(void **state)
{
    CUarray flat, deep, more;
    CUmipmappedArray mipmap;
    CUDA_ARRAY_DESCRIPTOR plane = {1024, 1024, CU_AD_FORMAT_FLOAT, 4};
    CUDA_ARRAY3D_DESCRIPTOR volume = {256, 256, 256, CU_AD_FORMAT_HALF, 2, 0};
    CUDA_ARRAY3D_DESCRIPTOR layers = {
        1024, 1024, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_LAYERED};
    assert_ok(cuArrayCreate(&flat, &plane));
    assert_int_equal(charged(), 16 * MIB);
    assert_ok(cuArray3DCreate(&deep, &volume));
    assert_int_equal(charged(), 80 * MIB);
    assert_refused(cuArray3DCreate(&more, &volume));
    assert_refused(cuMipmappedArrayCreate(&mipmap, &volume, 2));
    assert_ok(cuMipmappedArrayCreate(&mipmap, &layers, 3));
    assert_int_equal(charged(), 80 * MIB + 2 * (MIB + MIB / 4 + MIB / 16));
    assert_ok(cuMipmappedArrayDestroy(mipmap));
    assert_ok(cuArrayDestroy(deep));
    assert_ok(cuArrayDestroy(flat));
}

static void virtual_memory_is_charged_until_released_and_unmapped(void **state)
{
    const size_t piece = 48 * MIB;
    CUmemAllocationProp properties = memory_on(CU_MEM_LOCATION_TYPE_DEVICE);
    CUmemGenericAllocationHandle first, second, again;
    CUdeviceptr base;
    assert_ok(cuMemAddressReserve(&base, 3 * piece, 0, 0, 0));
    assert_ok(cuMemCreate(&first, piece, &properties, 0));
    assert_ok(cuMemCreate(&second, piece, &properties, 0));
    assert_refused(cuMemCreate(&again, piece, &properties, 0));
    assert_ok(cuMemMap(base, piece, 0, first, 0));
    assert_ok(cuMemMap(base + piece, piece, 0, second, 0));
    assert_ok(cuMemMap(base + 2 * piece, piece, 0, first, 0));
    assert_ok(cuMemRelease(first));
    assert_ok(cuMemRelease(second));
    assert_int_equal(charged(), 2 * piece);

    assert_ok(cuMemRetainAllocationHandle(&again, (void *)(base + piece + 64)));
    assert_ok(cuMemUnmap(base, 2 * piece));
    assert_int_equal(charged(), 2 * piece);
    assert_ok(cuMemRelease(again));
    assert_int_equal(charged(), piece);
    assert_ok(cuMemUnmap(base + 2 * piece, piece));
    assert_ok(cuMemAddressFree(base, 3 * piece));
}

static void host_memory_needs_no_context_and_is_not_charged(void **state)
{
    CUmemAllocationProp properties = memory_on(CU_MEM_LOCATION_TYPE_HOST_NUMA);
    CUmemGenericAllocationHandle handle;
    CUcontext context;
    assert_ok(cuCtxPopCurrent(&context));
    assert_ok(cuMemCreate(&handle, 2 * QUOTA, &properties, 0));
    assert_ok(cuCtxPushCurrent(context));
    assert_int_equal(charged(), 0);
    assert_ok(cuMemRelease(handle));
}

static void an_imported_handle_is_not_charged_again(void **state)
{
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = memory_on(CU_MEM_LOCATION_TYPE_DEVICE);
    properties.requestedHandleTypes = type;
    CUmemGenericAllocationHandle made, imported;
    int descriptor;
    assert_ok(cuMemCreate(&made, 100 * MIB, &properties, 0));
    assert_ok(cuMemExportToShareableHandle(&descriptor, made, type, 0));
    assert_ok(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, type));
    close(descriptor);
    assert_int_equal(charged(), 100 * MIB);
    assert_ok(cuMemRelease(imported));
    assert_int_equal(charged(), 100 * MIB);
    assert_ok(cuMemRelease(made));
}

static void a_free_credits_the_device_that_owns_the_memory(void **state)
{
    CUdeviceptr first, second;
    CUcontext home;
    assert_ok(cuCtxGetCurrent(&home));
    assert_ok(cuMemAlloc(&first, 100 * MIB));
    use_device(1);
    assert_ok(cuMemAlloc(&second, 90 * MIB));
    assert_ok(cuMemFree(first));
    assert_int_equal(charged(), 90 * MIB);
    assert_ok(cuMemFree(second));
    assert_ok(cuDevicePrimaryCtxRelease(1));
    assert_ok(cuCtxSetCurrent(home));
}

static void a_modules_variables_are_charged(void **state)
{
    CUmodule module, second;
    char path[] = "/tmp/kerf-module-XXXXXX";
    int file = mkstemp(path);
    assert_true(dprintf(file, "%s", variables_ptx) > 0);
    close(file);
    assert_ok(cuModuleLoad(&module, path));
    unlink(path);
    assert_int_equal(charged(), VARIABLES_BYTES);
    assert_refused(cuModuleLoadData(&second, variables_ptx));
    assert_ok(cuModuleUnload(module));
}

static void a_librarys_variables_are_charged_once_at_first_use(void **state)
{
    CUlibrary library;
    CUkernel kernel;
    CUdeviceptr address;
    assert_ok(cuMemAlloc(&address, 64 * MIB));
    assert_ok(cuLibraryLoadData(&library, variables_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_refused(cuLibraryGetKernel(&kernel, library, "idle"));
    assert_ok(cuMemFree(address));
    assert_int_equal(charged(), 0);
    assert_ok(cuLibraryGetKernel(&kernel, library, "idle"));
    assert_ok(cuLibraryGetGlobal(&address, NULL, library, "table"));
    assert_int_equal(charged(), VARIABLES_BYTES);
    assert_ok(cuLibraryUnload(library));
}

static CUresult launch(CUkernel kernel)
{
    return cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static void a_library_is_charged_where_its_kernels_are_only_listed(void **state)
{
    CUlibrary library;
    CUkernel kernels[2];
    CUdeviceptr address;
    assert_ok(cuMemAlloc(&address, 64 * MIB));
    assert_ok(cuLibraryLoadData(&library, variables_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_refused(cuLibraryEnumerateKernels(kernels, ARRAY_SIZE(kernels), library));
    assert_ok(cuMemFree(address));
    assert_ok(cuLibraryEnumerateKernels(kernels, ARRAY_SIZE(kernels), library));
    assert_ok(launch(kernels[0]));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(charged(), VARIABLES_BYTES);
    assert_ok(cuLibraryUnload(library));
}

static void a_launch_on_another_device_charges_the_library_there(void **state)
{
    CUlibrary library;
    CUkernel kernel;
    CUdeviceptr address;
    CUcontext home;
    assert_ok(cuCtxGetCurrent(&home));
    assert_ok(cuLibraryLoadData(&library, variables_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_ok(cuLibraryGetKernel(&kernel, library, "idle"));
    use_device(1);
    assert_ok(cuMemAlloc(&address, 64 * MIB));
    assert_refused(launch(kernel));
    assert_ok(cuMemFree(address));
    assert_ok(launch(kernel));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(charged(), VARIABLES_BYTES);
    assert_ok(cuLibraryUnload(library));
    assert_int_equal(charged(), 0);
    assert_ok(cuDevicePrimaryCtxRelease(1));
    assert_ok(cuCtxSetCurrent(home));
}

static void a_launch_is_charged_to_the_device_of_its_stream(void **state)
{
    CUlibrary library;
    CUkernel kernel;
    CUstream stream;
    CUcontext home, current;
    assert_ok(cuCtxGetCurrent(&home));
    assert_ok(cuLibraryLoadData(&library, variables_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_ok(cuLibraryGetKernel(&kernel, library, "idle"));
    CUcontext away = use_device(1);
    assert_int_equal(charged(), 0);
    assert_ok(cuStreamCreate(&stream, 0));
    assert_ok(cuCtxSetCurrent(home));
    assert_ok(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    assert_ok(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, home);

    assert_ok(cuCtxSetCurrent(away));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(charged(), VARIABLES_BYTES);
    assert_ok(cuStreamDestroy(stream));
    assert_ok(cuLibraryUnload(library));
    assert_ok(cuDevicePrimaryCtxRelease(1));
    assert_ok(cuCtxSetCurrent(home));
}

static void fill_context(void)
{
    CUdeviceptr address;
    CUarray array;
    CUmodule module;
    for (int index = 0; index < 100; index++)
        assert_ok(cuMemAlloc(&address, KIB));
    assert_ok(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, CU_AD_FORMAT_FLOAT, 1}));
    assert_ok(cuModuleLoadData(&module, variables_ptx));
}

static void destroying_a_context_gives_back_its_memory_and_no_other(void **state)
{
    CUdeviceptr kept;
    CUcontext context;
    assert_ok(cuMemAlloc(&kept, MIB));
    assert_ok(cuCtxCreate(&context, NULL, 0, 0));
    fill_context();
    assert_ok(cuCtxDestroy(context));
    assert_int_equal(charged(), MIB);
    assert_ok(cuMemFree(kept));
}

static void a_primary_context_gives_back_at_its_reset_or_last_release(void **state)
{
    CUdeviceptr kept;
    CUcontext other;
    assert_ok(cuCtxCreate(&other, NULL, 0, 0));
    assert_ok(cuMemAlloc(&kept, MIB));
    /* On the strict device the further context has a price of its own. */
    uint64_t others = charged();
    use_device(0);
    fill_context();
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_true(charged() > VARIABLES_BYTES);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    use_device(0);
    assert_int_equal(charged(), others);

    fill_context();
    assert_ok(cuDevicePrimaryCtxReset(0));
    use_device(0);
    assert_int_equal(charged(), others);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(cuCtxDestroy(other));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(an_exact_fit_succeeds_and_one_byte_more_does_not),
        QUOTA_TEST(sizes_near_the_top_do_not_wrap_the_count),
        QUOTA_TEST(what_the_driver_rejects_changes_no_count),
        QUOTA_TEST(pitched_memory_is_charged_by_its_pitch),
        QUOTA_TEST(arrays_and_mipmaps_are_charged),
        QUOTA_TEST(virtual_memory_is_charged_until_released_and_unmapped),
        QUOTA_TEST(host_memory_needs_no_context_and_is_not_charged),
        QUOTA_TEST(an_imported_handle_is_not_charged_again),
        QUOTA_TEST(a_free_credits_the_device_that_owns_the_memory),
        QUOTA_TEST(a_modules_variables_are_charged),
        QUOTA_TEST(a_librarys_variables_are_charged_once_at_first_use),
        QUOTA_TEST(a_library_is_charged_where_its_kernels_are_only_listed),
        QUOTA_TEST(a_launch_is_charged_to_the_device_of_its_stream),
        QUOTA_TEST(a_launch_on_another_device_charges_the_library_there),
        QUOTA_TEST(destroying_a_context_gives_back_its_memory_and_no_other),
        QUOTA_TEST(a_primary_context_gives_back_at_its_reset_or_last_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
