/* Faults that kernels make: see planted.cuh. */
#include "check/planted.cuh"

/* Global memory */

__global__ void fill(int *out, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = i; // at write_past_end write_before_start far_overrun managed_overrun pool_overrun
}

__global__ void gather(int *out, const int *in, int shift)
{
    int value = in[(int)threadIdx.x + shift]; // at read_past_end read_before_start unwritten_global
    out[threadIdx.x] = value;
}

CASE(write_past_end)
{
    fill<<<4, 64>>>(Memory<>(200), 200 + bug);
}

__global__ void read_far(int *out, const int *in, int shift)
{
    out[blockIdx.x * blockDim.x + threadIdx.x] = in[threadIdx.x + shift];
}

CASE(every_block_overruns)
{
    read_far<<<512, 64>>>(Memory<>(512 * 64), Memory<>(64), 64 * bug);
}

CASE(write_before_start)
{
    fill<<<1, 32>>>(Memory<>(32) - bug, 32);
}

CASE(far_overrun)
{
    fill<<<1, 1>>>(Memory<>(32) + bug * (32 + 100), 1);
}

CASE(read_past_end)
{
    gather<<<1, 64>>>(Memory<>(64), Memory<>(64), bug);
}

CASE(read_before_start)
{
    gather<<<1, 64>>>(Memory<>(64), Memory<>(64), -bug);
}

CASE(managed_overrun)
{
    int *data;
    CHECK(cudaMallocManaged(&data, 4096));
    fill<<<5, 256>>>(data, 1024 + bug);
    cudaFree(data);
}

CASE(pool_overrun)
{
    int *data, *neighbour;
    CHECK(cudaMallocAsync(&data, 1024, 0));
    CHECK(cudaMallocAsync(&neighbour, 1024, 0));
    fill<<<2, 256>>>(data, 256 + bug);
    cudaFreeAsync(data, 0);
    cudaFreeAsync(neighbour, 0);
}

__global__ void mark(int *out, int index)
{
    out[index] = 1; // at null_pointer pinned_overrun graph_overrun write_after_free
}

CASE(null_pointer)
{
    Memory<> data(4);
    mark<<<1, 1>>>(bug ? nullptr : data.pointer, 2);
}

CASE(pinned_overrun)
{
    int *data;
    CHECK(cudaMallocHost(&data, 400));
    mark<<<1, 1>>>(data, 99 + bug);
    cudaDeviceSynchronize();
    cudaFreeHost(data);
}

CASE(graph_overrun)
{
    Memory<> data(10);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    mark<<<1, 1, 0, stream>>>(data, 9 + bug);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    cudaStreamSynchronize(stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
}

__global__ void copy_vectors(float4 *out, const float4 *in)
{
    out[threadIdx.x] = in[threadIdx.x]; // at vector_straddles_end misaligned_vector
}

CASE(vector_straddles_end)
{
    copy_vectors<<<1, 8>>>(Memory<float4>(8), (float4 *)Memory<float>(32 - 2 * bug).pointer);
}

CASE(misaligned_vector)
{
    copy_vectors<<<1, 4>>>(Memory<float4>(4), (float4 *)(Memory<float>(32) + 2 * bug));
}

__global__ void store_at_byte(char *out, int byte)
{
    *(int *)(out + byte) = 7; // at misaligned_write
}

CASE(misaligned_write)
{
    store_at_byte<<<1, 1>>>(Memory<char>(16), 4 + bug);
}

__global__ void count_into(int *bins, int bin)
{
    atomicAdd(&bins[bin], 1); // at atomic_past_end unwritten_counter
}

CASE(atomic_past_end)
{
    count_into<<<1, 1>>>(Memory<>(8), 7 + bug);
}

__global__ void fill_image(int *image, int width, int rows)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x == 0 && y < rows)
        image[y * width] = y; // at row_too_many
}

CASE(row_too_many)
{
    fill_image<<<dim3(2, 3), dim3(8, 4)>>>(Memory<>(16 * 10), 16, 10 + bug);
}

struct View {
    int length;
    int *items;
};

__device__ __noinline__ void set_last(int *items, int length)
{
    items[length - 1] = 1; // at overrun_in_function
}

template <int Extra> __global__ void finish_view(int unused, View view)
{
    set_last(view.items, view.length + Extra);
}

CASE(overrun_in_function)
{
    Memory<> data(12);
    finish_view<0><<<1, 1>>>(0, View{12 + bug, data});
}

__device__ int table[6];

__global__ void fill_table(int count)
{
    if (threadIdx.x < count)
        table[threadIdx.x] = 1; // at variable_overrun
}

CASE(variable_overrun)
{
    fill_table<<<1, 32>>>(6 + bug);
}

__global__ void use_heap(int index)
{
    volatile int *block = (int *)malloc(40);
    block[index] = 1; // at device_malloc_overrun
    free((void *)block);
}

CASE(device_malloc_overrun)
{
    use_heap<<<1, 1>>>(9 + bug);
}

__global__ void reuse_heap(bool frees_early)
{
    volatile int *block = (int *)malloc(40);
    block[0] = 1;
    if (frees_early)
        free((void *)block);
    block[1] = 2; // at write_after_device_free
    if (!frees_early)
        free((void *)block);
}

CASE(write_after_device_free)
{
    reuse_heap<<<1, 1>>>(bug);
}

/* Freed memory, reached without a freed argument */

__global__ void follow(int *const *holder, int *out, bool writes)
{
    int *target = *holder;
    if (writes)
        target[3] = 1; // at write_after_free_indirect stale_among_many
    else
        *out = target[3]; // at read_after_free_indirect read_after_async_free
}

static void follow_pointer(int *target, bool writes)
{
    Memory<int *> holder(1);
    CHECK(cudaMemcpy(holder, &target, sizeof target, cudaMemcpyHostToDevice));
    follow<<<1, 1>>>(holder, Memory<>(1), writes);
}

CASE(write_after_free_indirect)
{
    follow_pointer(bug ? freed_memory(8) : Memory<>(8).pointer, true);
}

CASE(read_after_free_indirect)
{
    follow_pointer(bug ? freed_memory(8) : Memory<>(8).pointer, false);
}

CASE(read_after_async_free)
{
    int *data;
    CHECK(cudaMallocAsync(&data, 32, 0));
    CHECK(cudaMemsetAsync(data, 0, 32, 0));
    if (bug)
        cudaFreeAsync(data, 0);
    follow_pointer(data, false);
    if (!bug)
        cudaFreeAsync(data, 0);
}

/* More changes than the device's table takes without being written anew. */
CASE(stale_among_many)
{
    constexpr int COUNT = 1500;
    static int *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        CHECK(cudaMalloc(&blocks[i], 32));
        if (i % 10 == 0)
            follow_pointer(blocks[i], true);
    }
    for (int i = 0; i < COUNT; i += 2)
        CHECK(cudaFree(blocks[i]));
    follow_pointer(blocks[701 - bug], true);
    for (int i = 1; i < COUNT; i += 2)
        CHECK(cudaFree(blocks[i]));
}

CASE(write_after_free)
{
    mark<<<1, 1>>>(bug ? freed_memory(8) : Memory<>(8).pointer, 1);
}

/* Memory that was never written */

CASE(unwritten_global)
{
    Memory<> in(64, false);
    CHECK(cudaMemset(in, 0, bug ? 64 : 64 * sizeof(int)));
    gather<<<1, 64>>>(Memory<>(64), in, 0);
}

CASE(unwritten_counter)
{
    count_into<<<1, 1>>>(Memory<>(8, !bug), 5);
}

__global__ void twice(int *values)
{
    values[threadIdx.x] *= 2; // at unwritten_last_byte unwritten_after_copy unwritten_pool_reuse
}

CASE(unwritten_last_byte)
{
    Memory<> values(10, false);
    CHECK(cudaMemset(values, 0, 40 - bug));
    twice<<<1, 10>>>(values);
}

CASE(unwritten_after_copy)
{
    Memory<> first(32, false), second(32);
    fill<<<1, 32>>>(first, 32 - bug);
    CHECK(cudaMemcpy(second, first, 32 * sizeof(int), cudaMemcpyDeviceToDevice));
    twice<<<1, 32>>>(second);
}

CASE(unwritten_pool_reuse)
{
    for (int round = 0; round < 2; round++) {
        int *values;
        CHECK(cudaMallocAsync(&values, 128, 0));
        if (!round || !bug)
            fill<<<1, 32>>>(values, 32);
        twice<<<1, 32>>>(values);
        CHECK(cudaFreeAsync(values, 0));
    }
}

/* Shared and local memory */

extern __shared__ int dynamic_shared[];

__global__ void stage(int *out, int written, int read)
{
    if (threadIdx.x < written)
        dynamic_shared[threadIdx.x] = 1; // at shared_write_past_end
    __syncthreads();
    int value = dynamic_shared[read]; // at shared_read_before_start unwritten_shared
    out[threadIdx.x] = value;
}

CASE(shared_write_past_end)
{
    stage<<<1, 64, (64 - bug) * sizeof(int)>>>(Memory<>(64), 64, 0);
}

CASE(shared_read_before_start)
{
    stage<<<1, 1, 16>>>(Memory<>(1), 1, -bug);
}

CASE(unwritten_shared)
{
    stage<<<1, 64, 64 * sizeof(int)>>>(Memory<>(64), 64 - bug, 63);
}

enum Route {
    SELECTED,
    SHUFFLED,
    COPIED,
    CALLED,
    PACKED,
    BRANCHED,
    INDEXED,
    PRINTED,
};

__device__ __noinline__ int second_of(int first, int second, volatile int *room)
{
    *room = first;
    return second + 1;
}

/* Every thread reads a word, of which the first 16 are written. Only the first `kept` use theirs.
 */
template <Route route> __global__ void discard(int *out, unsigned kept)
{
    volatile int *tile = dynamic_shared;
    unsigned own = threadIdx.x;
    if (own < 16)
        tile[own] = 0;
    __syncthreads();
    int value = tile[own]; // at unwritten_value
    if (route == SELECTED) {
        out[own] = own < kept ? value * 3 : 7;
        return;
    }
    if (route == SHUFFLED) {
        value = __shfl_xor_sync(~0U, value, 31);
        own = 31 - own;
    } else if (route == COPIED) {
        tile[63 - own] = value;
        __syncthreads();
        value = tile[32 + own];
        own = 31 - own;
    } else if (route == CALLED) {
        int room;
        value = second_of(tile[31], value, &room);
    } else if (route == PACKED) {
        volatile char bytes[8];
        bytes[out[32]] = value;
        bytes[out[32] + 1] = tile[31];
        bytes[out[32] + 2] = 0;
        value = bytes[out[32]];
    }
    if (own >= kept)
        return;
    if (route == BRANCHED && value == 12345)
        __nanosleep(1);
    if (route == PRINTED)
        printf("%.0d", value & out[0]);
    if (route == INDEXED)
        out[value & 1] = 1;
    if (route < BRANCHED)
        out[own] = value;
}

#define DISCARDING_CASE(name, route)                                                               \
    CASE(name)                                                                                     \
    {                                                                                              \
        Memory<> out(33);                                                                          \
        CHECK(cudaMemset(out, 0, 33 * sizeof(int)));                                               \
        discard<route><<<2, 32, 64 * sizeof(int)>>>(out, 16 + bug);                                \
    }
DISCARDING_CASE(unwritten_value_selected, SELECTED)
DISCARDING_CASE(unwritten_value_shuffled, SHUFFLED)
DISCARDING_CASE(unwritten_value_copied, COPIED)
DISCARDING_CASE(unwritten_value_called, CALLED)
DISCARDING_CASE(unwritten_value_packed, PACKED)
DISCARDING_CASE(unwritten_value_branched, BRANCHED)
DISCARDING_CASE(unwritten_value_indexed, INDEXED)
DISCARDING_CASE(unwritten_value_printed, PRINTED)

__global__ void read_widely(int *out, bool uses_last)
{
    dynamic_shared[threadIdx.x] = 1;
    __syncthreads();
    int4 four = *(int4 *)__builtin_assume_aligned(dynamic_shared + 4, 16); // at widened_shared_read
    out[threadIdx.x] = four.x + four.y + four.z + (uses_last ? four.w : 0);
}

CASE(widened_shared_read)
{
    read_widely<<<1, 7, 7 * sizeof(int)>>>(Memory<>(7), bug);
}

__global__ void count_in_shared(int *out, bool clears)
{
    if (clears)
        dynamic_shared[threadIdx.x] = 0;
    *out = atomicAdd(&dynamic_shared[threadIdx.x], 1); // at unwritten_shared_counter
}

CASE(unwritten_shared_counter)
{
    count_in_shared<<<1, 1, sizeof(int)>>>(Memory<>(1), !bug);
}

__global__ void static_tile(int *out, int index)
{
    __shared__ volatile int tile[16];
    tile[index] = 1; // at static_shared_overrun
    *out = 0;
}

CASE(static_shared_overrun)
{
    static_tile<<<1, 1>>>(Memory<>(1), 15 + bug);
}

__global__ void shared_at_byte(int byte)
{
    *(volatile int *)((char *)dynamic_shared + byte) = 1; // at misaligned_shared
}

CASE(misaligned_shared)
{
    shared_at_byte<<<1, 1, 16>>>(4 + 2 * bug);
}

__global__ void scratch(int *out, int byte, int read)
{
    int items[16];
    for (int i = 0; i < 16; i++)
        items[i] = out[0];
    *(int *)((char *)items + byte) = 5; // at local_overrun misaligned_local
    *out = items[read];
}

CASE(local_overrun)
{
    scratch<<<1, 1>>>(Memory<>(1), 60 + 4 * bug, 0);
}

CASE(misaligned_local)
{
    scratch<<<1, 1>>>(Memory<>(1), 8 + bug, 0);
}

/* Races */

__global__ void reverse(int *out, bool waits)
{
    __shared__ int items[64];
    items[threadIdx.x] = threadIdx.x; // at race_read_after_write
    if (waits)
        __syncthreads();
    else
        out[0] = 0;
    int value = items[63 - threadIdx.x]; // at race_read_after_write
    out[threadIdx.x] = value;
}

CASE(race_read_after_write)
{
    reverse<<<1, 64>>>(Memory<>(64), !bug);
}

__global__ void rotate(int *out, bool waits)
{
    __shared__ int items[64];
    items[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int next = items[(threadIdx.x + 32) % 64]; // at race_write_after_read
    if (waits)
        __syncthreads();
    items[threadIdx.x] = next + 1; // at race_write_after_read
    __syncthreads();
    out[threadIdx.x] = items[0];
}

CASE(race_write_after_read)
{
    rotate<<<1, 64>>>(Memory<>(64), !bug);
}

__global__ void elect(int *out, int step)
{
    __shared__ int winner;
    winner = 1 + threadIdx.x * step; // at race_two_writes
    __syncthreads();
    out[threadIdx.x] = winner;
}

/* All threads may store one and the same value. */
CASE(race_two_writes)
{
    elect<<<1, 64>>>(Memory<>(64), bug);
}

__global__ void warp_sum(int *out, bool waits)
{
    __shared__ int sums[32];
    sums[threadIdx.x] = 1;
    __syncwarp();
#pragma unroll 1
    for (int step = 16; step; step /= 2) {
        if (threadIdx.x < step)
            sums[threadIdx.x] += sums[threadIdx.x + step]; // at race_inside_warp
        if (waits)
            __syncwarp();
    }
    if (threadIdx.x == 0)
        *out = sums[0];
}

CASE(race_inside_warp)
{
    warp_sum<<<1, 32>>>(Memory<>(1), !bug);
}

__global__ void half_warps(int *out, int partner)
{
    __shared__ int items[32];
    items[threadIdx.x] = threadIdx.x; // at race_across_half_warps
    __syncwarp(threadIdx.x < 16 ? 0x0000ffff : 0xffff0000);
    int value = items[threadIdx.x ^ partner]; // at race_across_half_warps
    out[threadIdx.x] = value;
}

CASE(race_across_half_warps)
{
    half_warps<<<1, 32>>>(Memory<>(32), bug ? 16 : 8);
}

__global__ void tally(int *out, bool waits)
{
    __shared__ int total;
    if (threadIdx.x == 0)
        total = 0; // at race_with_atomic
    if (waits)
        __syncthreads();
    atomicAdd(&total, 1); // at race_with_atomic
    __syncthreads();
    out[threadIdx.x] = total;
}

CASE(race_with_atomic)
{
    tally<<<1, 64>>>(Memory<>(64), !bug);
}

__global__ void bytes_of_words(char *out, int shift)
{
    __shared__ char bytes[64];
    bytes[threadIdx.x >> shift] = threadIdx.x; // at race_on_bytes
    __syncthreads();
    out[threadIdx.x] = bytes[0];
}

CASE(race_on_bytes)
{
    bytes_of_words<<<1, 64>>>(Memory<char>(64), bug);
}

__global__ void hand_over(int *out, bool fences)
{
    __shared__ int message;
    __shared__ volatile int ready;
    if (threadIdx.x == 0)
        ready = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        message = out[1]; // at race_without_fence
        if (fences)
            __threadfence_block();
        ready = 1;
    } else if (threadIdx.x == 32) {
        while (!ready)
            continue;
        asm volatile("" ::: "memory");
        *out = message; // at race_without_fence
    }
}

CASE(race_without_fence)
{
    hand_over<<<1, 64>>>(Memory<>(2), !bug);
}

/* Barriers and warp masks */

__global__ void some_wait(int *out, int waiters)
{
    if (threadIdx.x < waiters)
        __syncthreads(); // at barrier_skipped_by_lanes barrier_skipped_by_warp
    out[threadIdx.x] = 1;
}

CASE(barrier_skipped_by_lanes)
{
    some_wait<<<1, 32>>>(Memory<>(32), bug ? 20 : 32);
}

CASE(barrier_skipped_by_warp)
{
    some_wait<<<1, 64>>>(Memory<>(64), bug ? 32 : 64);
}

__global__ void uneven_loop(int count)
{
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        __syncthreads(); // at barrier_in_uneven_loop
}

CASE(barrier_in_uneven_loop)
{
    uneven_loop<<<1, 64>>>(128 - 5 * bug);
}

__global__ void either_barrier(int *out, int split)
{
    if (threadIdx.x < split) {
        __syncthreads(); // at two_barriers
        out[threadIdx.x] = 1;
    } else {
        out[threadIdx.x] = 2;
        __syncthreads(); // at two_barriers
    }
}

CASE(two_barriers)
{
    either_barrier<<<1, 64>>>(Memory<>(64), bug ? 32 : 64);
}

__global__ void sync_some(int *out, int lanes, unsigned mask)
{
    if (threadIdx.x < lanes)
        __syncwarp(mask); // at lane_not_in_mask mask_names_waiting_lanes
    __syncthreads();
    out[threadIdx.x] = 1;
}

CASE(lane_not_in_mask)
{
    sync_some<<<1, 32>>>(Memory<>(32), 16 + bug, 0xffff);
}

CASE(mask_names_waiting_lanes)
{
    sync_some<<<1, 32>>>(Memory<>(32), 16, bug ? 0x1ffff : 0xffff);
}

__global__ void shuffle_some(int *out, unsigned mask)
{
    int value = threadIdx.x;
    if (threadIdx.x < 16)
        value = __shfl_xor_sync(mask, value, 1); // at full_mask_in_branch
    out[threadIdx.x] = value;
}

CASE(full_mask_in_branch)
{
    shuffle_some<<<1, 32>>>(Memory<>(32), bug ? 0xffffffff : 0xffff);
}

/* Has no fault either way: threads with no work may leave before a barrier or a shuffle. */
__global__ void leave_early(int *out, int count)
{
    if (threadIdx.x >= count)
        return;
    __syncthreads();
    out[threadIdx.x] = __shfl_sync(0xffffffff, 1, 0);
    __syncthreads();
}

CASE(early_exit)
{
    leave_early<<<1, 96>>>(Memory<>(40), 40);
}
