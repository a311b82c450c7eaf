/*
 * Keeps the device busy with kernels of a known length, from the end of its input on.
 * Usage: load MILLISECONDS KERNEL_MICROSECONDS LAUNCHES_BETWEEN_WAITS [graph]
 */
#include <chrono>

#include "support/cuda_check.cuh"

using Clock = std::chrono::steady_clock;

/* A longer step of the device's clock means that someone else had the device meanwhile. */
constexpr unsigned long long longest_step_ns = 100000;

__device__ unsigned long long now_ns()
{
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

/* The time is counted without events, so it does not share the governor's errors. */
__global__ void spin(unsigned long long length_ns, unsigned long long *total_ns)
{
    unsigned long long spent = 0;
    for (unsigned long long last = now_ns(), next; spent < length_ns; last = next) {
        next = now_ns();
        spent += next - last < longest_step_ns ? next - last : 0;
    }
    atomicAdd(total_ns, spent);
}

int main(int argc, char **argv)
{
    EXPECT(argc >= 4);
    std::chrono::milliseconds length(atoi(argv[1]));
    unsigned long long kernel_ns = 1000ull * atoi(argv[2]);
    int batch = atoi(argv[3]);

    Buffer<unsigned long long, 1> total_ns;
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    auto launch_batch = [&] {
        for (int i = 0; i < batch; i++)
            spin<<<1, 1, 0, stream>>>(kernel_ns, total_ns.device);
        CHECK(cudaGetLastError());
    };
    /* Loads the kernel, and adds nothing. */
    spin<<<1, 1, 0, stream>>>(0, total_ns.device);
    cudaGraphExec_t executable = nullptr;
    if (argc > 4) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        launch_batch();
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
    }
    CHECK(cudaStreamSynchronize(stream));
    puts("ready");
    fflush(stdout);
    getchar();

    long kernels = 0;
    Clock::time_point start = Clock::now();
    for (; Clock::now() - start < length; kernels += batch) {
        if (executable)
            CHECK(cudaGraphLaunch(executable, stream));
        else
            launch_batch();
        CHECK(cudaStreamSynchronize(stream));
    }
    double took_ns = std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    printf("%.2f%% of the time, %.3f us a kernel\n", 100 * *total_ns.download() / took_ns,
           took_ns / 1000 / kernels);
}
