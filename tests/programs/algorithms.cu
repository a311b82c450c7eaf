/* Thrust and CUB sort, scan and reduce, on enough items that blocks must wait for each other. */
#include <algorithm>
#include <numeric>
#include <vector>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/find.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include "support/cuda_check.cuh"

constexpr int count = 20011;
using Items = Buffer<int, count>;

/* Fills `items` on both sides, and returns a copy. */
static std::vector<int> scramble(Items &items)
{
    for (int i = 0; i < count; i++)
        items[i] = (int)(i * 2654435761u) >> 15;
    items.upload();
    return {items.host, items.host + count};
}

static void expect_items(Items &items, const std::vector<int> &expected)
{
    items.download();
    for (int i = 0; i < count; i++)
        EXPECT_EQ(items[i], expected[i]);
}

/* An order of the program's own makes Thrust merge, where a standard one has it sort by radix. */
struct Descending {
    __host__ __device__ bool operator()(int a, int b) const
    {
        return a > b;
    }
};

static void thrust_reduces_scans_and_sorts()
{
    Items items;
    std::vector<int> expected = scramble(items);
    int *begin = items.device, *end = begin + count;
    EXPECT_EQ(thrust::reduce(thrust::device, begin, end),
              std::accumulate(expected.begin(), expected.end(), 0));

    thrust::inclusive_scan(thrust::device, begin, end, begin);
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    expect_items(items, expected);

    thrust::sort(thrust::device, begin, end, Descending());
    std::sort(expected.begin(), expected.end(), Descending());
    expect_items(items, expected);
}

/* CUB is called twice: to learn how much scratch memory it needs, and to work. */
template <typename Call> static void with_scratch(Call call)
{
    void *scratch = nullptr;
    size_t bytes = 0;
    CHECK(call(scratch, bytes));
    CHECK(cudaMalloc(&scratch, bytes));
    CHECK(call(scratch, bytes));
    CHECK(cudaFree(scratch));
}

/* Its partial results are structures with padding. */
static void thrust_finds()
{
    Items items;
    std::vector<int> given = scramble(items);
    int *found = thrust::find(thrust::device, items.device, items.device + count, given.back());
    EXPECT_EQ(found - items.device,
              std::find(given.begin(), given.end(), given.back()) - given.begin());
}

static void cub_reduces_scans_and_sorts()
{
    Items in, out;
    std::vector<int> given = scramble(in), expected(count);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Max(scratch, bytes, in.device, out.device, count);
    });
    EXPECT_EQ(*out.download(), *std::max_element(given.begin(), given.end()));

    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, in.device, out.device, count);
    });
    std::exclusive_scan(given.begin(), given.end(), expected.begin(), 0);
    expect_items(out, expected);

    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, in.device, out.device, count);
    });
    std::sort(given.begin(), given.end());
    expect_items(out, given);
}

int main()
{
    RUN(thrust_reduces_scans_and_sorts);
    RUN(thrust_finds);
    RUN(cub_reduces_scans_and_sorts);
}
