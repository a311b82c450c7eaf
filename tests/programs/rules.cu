/* What CUDA's headers say of limits, callbacks, attributes, arrays and pointers. */
#include <cuda.h>
#include <thread>

#include "support/cuda_check.cuh"

__global__ void nothing()
{
}

__global__ void could_print(bool does)
{
    if (does)
        printf("printed\n");
}

__global__ void could_allocate(void **block)
{
    if (block)
        *block = malloc(16);
}

static void two_limits_are_fixed_by_the_first_kernel_that_needs_them()
{
    nothing<<<1, 1>>>();
    CHECK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 2 << 20));
    could_print<<<1, 1>>>(false);
    CHECK_FAILS(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20), cudaErrorInvalidValue);
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 4 << 20));
    could_allocate<<<1, 1>>>(nullptr);
    CHECK_FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 6 << 20), cudaErrorInvalidValue);
}

__global__ void use_stack(int *at)
{
    volatile int frame[512];
    for (int i = 0; i < 512; i++)
        frame[i] = i;
    *at = frame[*at];
}

static void the_stack_limit_shows_what_a_launch_has_made_it()
{
    Buffer<int, 1> at;
    size_t stack;
    CHECK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    use_stack<<<1, 1>>>(at.device);
    CHECK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    EXPECT(stack >= 512 * sizeof(int));
}

static void a_callback_may_not_call_cuda()
{
    static auto create = (decltype(&cuEventCreate))driver_entry("cuEventCreate", CUDA_VERSION);
    CUresult result = CUDA_SUCCESS;
    auto callback = [](cudaStream_t, cudaError_t, void *out) {
        CUevent event;
        *(CUresult *)out = create(&event, 0);
    };
    CHECK(cudaStreamAddCallback(0, callback, &result, 0));
    CHECK(cudaStreamSynchronize(0));
    EXPECT_EQ(result, CUDA_ERROR_NOT_PERMITTED);
}

static void attributes_have_owners_and_ranges()
{
    Buffer<char, 4096> bytes;
    cudaStream_t stream;
    cudaLaunchAttributeValue value = {};
    CHECK(cudaStreamCreate(&stream));
    CHECK_REFUSED(
        cudaStreamSetAttribute(stream, cudaLaunchAttributeProgrammaticStreamSerialization, &value));
    const cudaAccessProperty stays = cudaAccessPropertyPersisting, goes = cudaAccessPropertyNormal;
    const cudaAccessPolicyWindow wrong[] = {{bytes.device, 4096, 1.5, stays, goes},
                                            {bytes.device, 4096, 1, stays, stays},
                                            {bytes.device, size_t{1} << 40, 1, stays, goes}};
    for (const cudaAccessPolicyWindow &window : wrong) {
        value.accessPolicyWindow = window;
        CHECK_FAILS(cudaStreamSetAttribute(stream, cudaLaunchAttributeAccessPolicyWindow, &value),
                    cudaErrorInvalidValue);
    }
    value.accessPolicyWindow = {bytes.device, 4096, 1, stays, goes};
    CHECK(cudaStreamSetAttribute(stream, cudaLaunchAttributeAccessPolicyWindow, &value));
    CHECK(cudaStreamDestroy(stream));
}

static cudaError_t launch_with_event(unsigned event_flags, int record_flags)
{
    cudaLaunchAttribute attribute = {cudaLaunchAttributeLaunchCompletionEvent};
    cudaLaunchConfig_t config = {1, 1, 0, 0, &attribute, 1};
    /* Events are kept, so that no launch looks like the one before. */
    CHECK(cudaEventCreateWithFlags(&attribute.val.launchCompletionEvent.event, event_flags));
    attribute.val.launchCompletionEvent.flags = record_flags;
    return cudaLaunchKernelEx(&config, nothing);
}

static void a_launch_records_only_a_plain_event_without_timing()
{
    CHECK_REFUSED(launch_with_event(cudaEventDefault, 0));
    CHECK_REFUSED(launch_with_event(cudaEventDisableTiming, cudaEventRecordExternal));
    CHECK(launch_with_event(cudaEventDisableTiming, 0));
}

static void an_array_must_suit_its_use()
{
    cudaChannelFormatDesc channel = cudaCreateChannelDesc<float>();
    cudaDeviceProp limits;
    cudaArray_t array;
    cudaMipmappedArray_t mipmap;
    CHECK(cudaGetDeviceProperties(&limits, 0));
    CHECK_REFUSED(cudaMallocArray(&array, &channel, 8, 8, 1u << 20));
    CHECK_REFUSED(cudaMallocArray(&array, &channel, 8, 0, cudaArrayTextureGather));
    CHECK_REFUSED(cudaMalloc3DArray(&array, &channel, {8, 8, 8}, cudaArrayTextureGather));
    CHECK_REFUSED(cudaMallocArray(&array, &channel, limits.maxTexture2DGather[0] + 1, 1,
                                  cudaArrayTextureGather));
    CHECK_REFUSED(
        cudaMallocArray(&array, &channel, limits.maxSurface1D + 1, 0, cudaArraySurfaceLoadStore));
    CHECK_REFUSED(cudaMallocMipmappedArray(&mipmap, &channel,
                                           {(size_t)limits.maxTexture1DMipmap + 1, 0, 0}, 1));
}

static void a_texture_must_suit_its_memory()
{
    Buffer<float, 1024> line;
    cudaTextureObject_t texture;
    cudaTextureDesc sampling = {};
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaChannelFormatDesc channel = cudaCreateChannelDesc<float>();
    resource.res.linear = {line.device + 1, channel, 64};
    CHECK_REFUSED(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

    cudaMipmappedArray_t mipmap;
    CHECK(cudaMallocMipmappedArray(&mipmap, &channel, {8, 8, 0}, 2));
    resource = {cudaResourceTypeMipmappedArray};
    resource.res.mipmap.mipmap = mipmap;
    CHECK_REFUSED(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling.normalizedCoords = sampling.seamlessCubemap = 1;
    CHECK_REFUSED(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling.seamlessCubemap = 0;
    cudaResourceViewDesc view = {cudaResViewFormatFloat1, 16, 8};
    CHECK_REFUSED(cudaCreateTextureObject(&texture, &resource, &sampling, &view));
    view.width = 8;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, &view));
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFreeMipmappedArray(mipmap));
}

static void a_device_pointer_takes_a_context()
{
    Buffer<int, 1> number;
    auto get =
        (decltype(&cuPointerGetAttribute))driver_entry("cuPointerGetAttribute", CUDA_VERSION);
    CUdeviceptr address = (CUdeviceptr)number.device, found;
    std::thread([&] {
        EXPECT_EQ(get(&found, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address),
                  CUDA_ERROR_INVALID_CONTEXT);
    }).join();
    EXPECT_EQ(get(&found, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address), CUDA_SUCCESS);
    EXPECT_EQ(found, address);
}

static void a_context_is_not_its_own_peer()
{
    CUcontext context;
    const char *text;
    CHECK_DRIVER(cuCtxGetCurrent, &context);
    EXPECT_EQ(TRY_DRIVER(cuCtxEnablePeerAccess, context, 0), CUDA_ERROR_INVALID_CONTEXT);
    CHECK_FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorInvalidDevice);
    CHECK_DRIVER(cuGetErrorString, CUDA_ERROR_INVALID_DEVICE, &text);
    EXPECT(strcmp(text, "invalid device ordinal") == 0);
}

int main()
{
    RUN(two_limits_are_fixed_by_the_first_kernel_that_needs_them);
    RUN(the_stack_limit_shows_what_a_launch_has_made_it);
    RUN(a_callback_may_not_call_cuda);
    RUN(attributes_have_owners_and_ranges);
    RUN(a_launch_records_only_a_plain_event_without_timing);
    RUN(an_array_must_suit_its_use);
    RUN(a_texture_must_suit_its_memory);
    RUN(a_device_pointer_takes_a_context);
    RUN(a_context_is_not_its_own_peer);
}
