/* Copies and memsets that are in order with more than their own stream. Some take two devices. */
#include <atomic>
#include <cuda.h>
#include <unistd.h>

#include "support/cuda_check.cuh"

static std::atomic<bool> delay_is_over;

/* Keeps the current device's default stream busy for long enough that a missing wait shows. */
static void delay()
{
    delay_is_over = false;
    auto sleep = [](void *) {
        usleep(50000);
        delay_is_over = true;
    };
    CHECK(cudaLaunchHostFunc(0, sleep, nullptr));
}

static void a_copy_between_peers_waits_for_both_and_both_wait_for_it()
{
    Buffer<int, 1> near;
    CHECK(cudaSetDevice(1));
    Buffer<int, 1> far;
    delay();
    CHECK(cudaMemsetAsync(far.device, 1, far.bytes));
    CHECK(cudaSetDevice(0));
    CHECK(cudaMemcpyPeer(near.device, 0, far.device, 1, far.bytes));
    EXPECT_EQ(*near.download(), 0x01010101);

    delay();
    CHECK(cudaMemsetAsync(near.device, 2, near.bytes));
    CHECK(cudaMemcpyPeer(far.device, 1, near.device, 0, near.bytes));
    CHECK(cudaSetDevice(1));
    EXPECT_EQ(*far.download(), 0x02020202);
    CHECK(cudaSetDevice(0));
}

static void only_a_copy_between_peers_reaches_the_pool_of_another_device()
{
    Buffer<int, 1> near;
    int *far;
    CHECK(cudaSetDevice(1));
    CHECK(cudaMallocAsync(&far, near.bytes, 0));
    CHECK(cudaMemsetAsync(far, 3, near.bytes));
    CHECK(cudaStreamSynchronize(0));
    CHECK(cudaSetDevice(0));
    CHECK_FAILS(cudaMemcpyAsync(near.device, far, near.bytes, cudaMemcpyDefault),
                cudaErrorInvalidValue);
    CHECK(cudaMemcpyPeerAsync(near.device, 0, far, 1, near.bytes));
    EXPECT_EQ(*near.download(), 0x03030303);
    CHECK(cudaSetDevice(1));
    CHECK(cudaFreeAsync(far, 0));
    CHECK(cudaSetDevice(0));
}

static void memory_can_ask_that_blocking_calls_really_block()
{
    Buffer<int, 1> to, from;
    const unsigned yes = 1;
    CHECK_DRIVER(cuPointerSetAttribute, &yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                 (CUdeviceptr)to.device);
    delay();
    CHECK(cudaMemset(to.device, 1, to.bytes));
    EXPECT(delay_is_over);
    delay();
    CHECK(cudaMemcpy(to.device, from.device, to.bytes, cudaMemcpyDeviceToDevice));
    EXPECT(delay_is_over);
}

static void so_can_a_context()
{
    Buffer<int, 1> number;
    CHECK(cudaSetDeviceFlags(cudaDeviceSyncMemops));
    delay();
    CHECK(cudaMemset(number.device, 1, number.bytes));
    EXPECT(delay_is_over);
}

int main()
{
    int devices;
    CHECK(cudaGetDeviceCount(&devices));
    if (devices > 1) {
        RUN(a_copy_between_peers_waits_for_both_and_both_wait_for_it);
        RUN(only_a_copy_between_peers_reaches_the_pool_of_another_device);
    }
    RUN(memory_can_ask_that_blocking_calls_really_block);
    RUN(so_can_a_context);
}
