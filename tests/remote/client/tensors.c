/* Clusters and tensor maps, on the null driver, whose answers show the arguments that it got. */
#include "remote/client/scenario.h"

static const cuuint64_t sizes[] = {11, 12, 13, 14, 15}, strides[] = {16, 32, 48, 64};
static const cuuint32_t box[] = {21, 22, 23, 24, 25}, steps[] = {3, 4, 5, 6, 7};

static int attribute(CUdevice_attribute which)
{
    int value = -1;
    OK(cuDeviceGetAttribute(&value, which, 0));
    return value;
}

static CUresult tiled(CUtensorMap *map, unsigned rank, CUdeviceptr address)
{
    return cuTensorMapEncodeTiled(map, 9, rank, (void *)address, sizes, rank > 1 ? strides : NULL,
                                  box, steps, 2, 4, 3, 1);
}

#define ASSERT_MAP(map, ...)                                                                       \
    assert_memory_equal(&(map), (&(CUtensorMap){{__VA_ARGS__}}), sizeof(map))

static void every_argument_of_a_map_reaches_the_driver(void **state)
{
    CUdeviceptr memory = device_numbers(64, 0);
    CUtensorMap map;
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED), 1);
    OK(tiled(&map, 1, 0));
    ASSERT_MAP(map, 0, 9, 11, 0, 3, 2, 4, 3, 1, 21);
    OK(tiled(&map, 5, memory));
    ASSERT_MAP(map, memory, 9, 15, 64, 7, 2, 4, 3, 1, 25);
    OK(cuTensorMapReplaceAddress(&map, (void *)(memory + 16)));
    ASSERT_MAP(map, memory + 16, 9, 15, 64, 7, 2, 4, 3, 1, 25);
    OK(cuTensorMapEncodeIm2col(&map, 9, 4, (void *)memory, sizes, strides, (int[]){-1, -2},
                               (int[]){31, 32}, 40, 50, steps, 2, 4, 3, 1));
    ASSERT_MAP(map, memory, 9, 14, 48, 6, 2, 4, 3, 1, -2, 32, 40, 50);
    OK(cuTensorMapEncodeIm2colWide(&map, 9, 3, (void *)memory, sizes, strides, -7, 8, 40, 50, steps,
                                   2, 1, 4, 3, 0));
    ASSERT_MAP(map, memory, 9, 13, 32, 5, 2, 4, 3, 0, -7, 8, 40, 50, 1);
}

static void a_map_of_foreign_memory_or_too_many_dimensions_is_refused(void **state)
{
    CUdeviceptr memory = device_numbers(64, 0);
    CUtensorMap map;
    OK(tiled(&map, 2, memory));
    FAILS(tiled(&map, 0, memory), INVALID_VALUE);
    FAILS(tiled(&map, 6, memory), INVALID_VALUE);
    OK(cuMemFree(memory));
    FAILS(tiled(&map, 2, memory), INVALID_VALUE);
    FAILS(cuTensorMapReplaceAddress(&map, (void *)memory), INVALID_VALUE);
}

static void clusters_are_counted_and_launched_by_the_driver(void **state)
{
    CUlaunchAttribute shape = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                               .value.clusterDim = {2, 3, 1}};
    CUlaunchConfig config = {60, 3, 1, 32, 1, 1, 100, new_stream(), &shape, 1};
    void *arguments[] = {&(CUdeviceptr){0}, &(int){0}};
    int answer;
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), 1);
    OK(cuOccupancyMaxActiveClusters(&answer, add, &config));
    assert_int_equal(answer, 10);
    OK(cuOccupancyMaxPotentialClusterSize(&answer, add, &config));
    assert_int_equal(answer, 132);
    OK(cuLaunchKernelEx(&config, add, arguments, NULL));
    shape.value.clusterDim.x = 7;
    FAILS(cuLaunchKernelEx(&config, add, arguments, NULL), INVALID_CLUSTER_SIZE);
}

static void a_device_without_them_says_so(void **state)
{
    CUlaunchConfig config = {.gridDimX = 1, 1, 1, 32, 1, 1};
    CUtensorMap map;
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), 0);
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED), 0);
    FAILS(cuOccupancyMaxActiveClusters(&(int){0}, add, &config), NOT_SUPPORTED);
    FAILS(tiled(&map, 2, device_numbers(64, 0)), NOT_SUPPORTED);
}

SCENARIO_GROUP(tensors, SCENARIO(every_argument_of_a_map_reaches_the_driver),
               SCENARIO(a_map_of_foreign_memory_or_too_many_dimensions_is_refused),
               SCENARIO(clusters_are_counted_and_launched_by_the_driver));
SCENARIO_GROUP(no_tensors, SCENARIO(a_device_without_them_says_so));
