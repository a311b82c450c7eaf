/* A program built with CUDA 12's headers finds its own structures and calls in libcudart.so.12. */
#include <cuda_runtime_api.h>

#include "base/macros.h"
#include "support/unit.h"

_Static_assert(CUDART_VERSION / 1000 == 12, "this file needs CUDA 12's headers");

#define CHECK(call) assert_int_equal(call, cudaSuccess)

/* A structure, and a word after it that no call may touch. */
#define GUARDED(type)                                                                              \
    struct {                                                                                       \
        type value;                                                                                \
        uint64_t guard;                                                                            \
    }
#define GUARD UINT64_C(0x5a5a5a5a5a5a5a5a)

static void the_version_is_12(void **state)
{
    int version;
    CHECK(cudaRuntimeGetVersion(&version));
    assert_int_equal(version / 1000, 12);
}

static void properties_have_the_members_that_13_removed(void **state)
{
    GUARDED(struct cudaDeviceProp) out = {.guard = GUARD};
    CHECK(cudaGetDeviceProperties(&out.value, 0));
    const struct {
        enum cudaDeviceAttr attribute;
        size_t value;
    } pairs[] = {
        {cudaDevAttrMaxSharedMemoryPerBlock, out.value.sharedMemPerBlock},
        {cudaDevAttrClockRate, out.value.clockRate},
        {cudaDevAttrComputeCapabilityMajor, out.value.major},
        {cudaDevAttrMultiProcessorCount, out.value.multiProcessorCount},
        {cudaDevAttrMaxTexture1DLinearWidth, out.value.maxTexture1DLinear},
        {cudaDevAttrSurfaceAlignment, out.value.surfaceAlignment},
        {cudaDevAttrMemoryClockRate, out.value.memoryClockRate},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, out.value.sharedMemPerBlockOptin},
        {cudaDevAttrMaxBlocksPerMultiprocessor, out.value.maxBlocksPerMultiProcessor},
        {cudaDevAttrMemoryPoolsSupported, out.value.memoryPoolsSupported},
        {cudaDevAttrIpcEventSupport, out.value.ipcEventSupported},
    };
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        int value;
        CHECK(cudaDeviceGetAttribute(&value, pairs[i].attribute, 0));
        assert_int_equal(pairs[i].value, value);
    }
    assert_int_equal(out.guard, GUARD);

    int device = -1;
    CHECK(cudaChooseDevice(&device, &out.value));
    assert_int_equal(device, 0);
}

static void shorter_structures_are_not_overrun(void **state)
{
    void *memory;
    CHECK(cudaMalloc(&memory, 64));
    GUARDED(struct cudaPointerAttributes) attributes = {.guard = GUARD};
    CHECK(cudaPointerGetAttributes(&attributes.value, memory));
    assert_int_equal(attributes.value.type, cudaMemoryTypeDevice);
    assert_int_equal(attributes.guard, GUARD);

    struct cudaResourceDesc given = {
        .resType = cudaResourceTypeLinear,
        .res.linear = {memory, cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat), 64},
    };
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &given, &(struct cudaTextureDesc){0}, NULL));
    GUARDED(struct cudaResourceDesc) resource = {.guard = GUARD};
    CHECK(cudaGetTextureObjectResourceDesc(&resource.value, texture));
    assert_int_equal(resource.value.res.linear.sizeInBytes, 64);
    assert_int_equal(resource.guard, GUARD);
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFree(memory));
}

static void managed_memory_is_steered_by_device_number(void **state)
{
    void *memory;
    int location = 0;
    CHECK(cudaMallocManaged(&memory, 4096, cudaMemAttachGlobal));
    CHECK(cudaMemAdvise(memory, 4096, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    CHECK(cudaMemPrefetchAsync(memory, 4096, 0, NULL));
    CHECK(cudaMemRangeGetAttribute(&location, sizeof location,
                                   cudaMemRangeAttributePreferredLocation, memory, 4096));
    assert_true(location == cudaCpuDeviceId);
    CHECK(cudaFree(memory));
}

static void a_batch_of_copies_takes_a_failure_index(void **state)
{
    char given[] = "abcd", seen[] = "....", *memory;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc((void **)&memory, 4));
    void *to[] = {memory + 1, memory}, *from[] = {given, given + 3};
    size_t sizes[] = {3, 1}, first = 0, failed;
    struct cudaMemcpyAttributes attributes = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
    CHECK(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, &failed, stream));
    CHECK(cudaMemcpy(seen, memory, 4, cudaMemcpyDeviceToHost));
    assert_string_equal(seen, "dabc");
    CHECK(cudaFree(memory));
    CHECK(cudaStreamDestroy(stream));
}

static void graph_calls_take_no_edge_data(void **state)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    enum cudaStreamCaptureStatus status;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    CHECK(cudaStreamGetCaptureInfo(stream, &status, NULL, &graph, NULL, NULL));
    assert_int_equal(status, cudaStreamCaptureStatusActive);

    cudaGraphNode_t first, second, from, to;
    struct cudaGraphNodeParams empty = {.type = cudaGraphNodeTypeEmpty};
    CHECK(cudaGraphAddNode(&first, graph, NULL, 0, &empty));
    CHECK(cudaGraphAddNode_v2(&second, graph, NULL, NULL, 0, &empty));
    CHECK(cudaGraphAddDependencies(graph, &first, &second, 1));
    CHECK(
        cudaStreamUpdateCaptureDependencies(stream, &second, 1, cudaStreamSetCaptureDependencies));
    CHECK(cudaStreamEndCapture(stream, &graph));

    size_t count = 1;
    CHECK(cudaGraphGetEdges(graph, &from, &to, &count));
    assert_true(count == 1 && from == first && to == second);
    CHECK(cudaGraphNodeGetDependencies(second, &from, &count));
    assert_true(count == 1 && from == first);
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_is_12),
        cmocka_unit_test(properties_have_the_members_that_13_removed),
        cmocka_unit_test(shorter_structures_are_not_overrun),
        cmocka_unit_test(managed_memory_is_steered_by_device_number),
        cmocka_unit_test(a_batch_of_copies_takes_a_failure_index),
        cmocka_unit_test(graph_calls_take_no_edge_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
