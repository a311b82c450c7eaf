/* The software device is made to act as a driver that hands out memory as its last user left it. */
#include "remote/worker/job.h"
#include "remote/worker/rig.h"
#include "support/unit.h"

#define OK(call) assert_int_equal(call, CUDA_SUCCESS)
#define SIZE (2 * MIB)

static struct driver real;
static uint8_t bytes[SIZE];

static CUresult soil(CUresult result, const CUdeviceptr *address, size_t size)
{
    OK(result);
    OK(real.cuMemsetD8Async(*address, 0xa5, size, NULL));
    return real.cuCtxSynchronize();
}

static CUresult soiled_plain(CUdeviceptr *address, size_t size)
{
    return soil(real.cuMemAlloc_v2(address, size), address, size);
}

static CUresult soiled_managed(CUdeviceptr *address, size_t size, unsigned flags)
{
    return soil(real.cuMemAllocManaged(address, size, flags), address, size);
}

static CUresult soiled_async(CUdeviceptr *address, size_t size, CUstream stream)
{
    return soil(real.cuMemAllocAsync(address, size, stream), address, size);
}

static CUresult soiled_pitch(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                             unsigned element)
{
    CUresult result = real.cuMemAllocPitch_v2(address, pitch, width, height, element);
    return soil(result, address, *pitch * height);
}

static CUdeviceptr map(CUmemGenericAllocationHandle handle)
{
    CUdeviceptr address;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(real.cuMemAddressReserve(&address, SIZE, 0, 0, 0));
    OK(real.cuMemMap(address, SIZE, 0, handle, 0));
    OK(real.cuMemSetAccess(address, SIZE, &access, 1));
    return address;
}

static CUresult soiled_physical(CUmemGenericAllocationHandle *handle, size_t size,
                                const CUmemAllocationProp *prop, unsigned long long flags)
{
    OK(real.cuMemCreate(handle, size, prop, flags));
    return soil(CUDA_SUCCESS, &(CUdeviceptr){map(*handle)}, size);
}

static const CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 64, CU_AD_FORMAT_HALF, 4, 0};

static CUresult soiled_array(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *wanted)
{
    OK(real.cuArray3DCreate_v2(array, wanted));
    return real.cuMemcpy3D_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                               .srcHost = memset(bytes, 0xa5, SIZE),
                                               .srcPitch = 512,
                                               .srcHeight = 64,
                                               .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                               .dstArray = *array,
                                               .WidthInBytes = 512,
                                               .Height = 64,
                                               .Depth = 64});
}

static int act_as_another_driver(void **state)
{
    OK(rig_send(WIRE_SYNC, true, "", 0));
    real = driver;
    driver.is_software = false;
    driver.cuMemAlloc_v2 = soiled_plain;
    driver.cuMemAllocManaged = soiled_managed;
    driver.cuMemAllocAsync = soiled_async;
    driver.cuMemAllocPitch_v2 = soiled_pitch;
    driver.cuMemCreate = soiled_physical;
    driver.cuArray3DCreate_v2 = soiled_array;
    return 0;
}

static void assert_bytes_are_zero(void)
{
    assert_true(!bytes[0] && memcmp(bytes, bytes + 1, SIZE - 1) == 0);
}

static void assert_zero(CUdeviceptr address)
{
    OK(real.cuMemcpyDtoH_v2(memset(bytes, 1, SIZE), address, SIZE));
    assert_bytes_are_zero();
}

static void linear_memory_of_every_kind_is_zero(void **state)
{
    assert_zero(rig_malloc(SIZE));
    OK(RIG_ASK(ID_cuMemAllocAsync, CONTEXT_DEFAULT, SIZE, 0));
    assert_zero(wire_get64(rig_answer.data));
    OK(rig_send(ID_cuMemAllocManaged, true, (uint64_t[]){0, SIZE, CU_MEM_ATTACH_GLOBAL}, 20));
    assert_zero(wire_get64(rig_answer.data));
    /* The rows are shorter than the pitch, and what lies between them counts too. */
    OK(rig_send(ID_cuMemAllocPitch_v2, true, (uint64_t[]){0, 1000, SIZE / 1024, 4}, 28));
    assert_zero(wire_get64(rig_answer.data));
}

static void physical_memory_and_arrays_are_zero(void **state)
{
    struct job job;
    job_begin_basic(&job, &(struct service_request){0}, 0);
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    OK(work_cuMemCreate(&job, &handle, SIZE, &prop, 0));
    assert_zero(map(handle));

    CUarray array;
    OK(work_cuArray3DCreate_v2(&job, &array, &shape));
    OK(real.cuMemcpy3D_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                           .srcArray = array,
                                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                                           .dstHost = bytes,
                                           .dstPitch = 512,
                                           .dstHeight = 64,
                                           .WidthInBytes = 512,
                                           .Height = 64,
                                           .Depth = 64}));
    assert_bytes_are_zero();
    job_end(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(linear_memory_of_every_kind_is_zero),
        cmocka_unit_test(physical_memory_and_arrays_are_zero),
    };
    return cmocka_run_group_tests(tests, act_as_another_driver, NULL);
}
