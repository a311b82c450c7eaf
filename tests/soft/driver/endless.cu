// Starts a kernel that never ends, says so once it runs, and waits for it.
#include <cstdio>

__global__ void spin(volatile int *word)
{
    for (;;)
        *word = 1;
}

int main()
{
    int *word, seen = 0;
    cudaStream_t stream;
    if (cudaMalloc(&word, sizeof *word) || cudaMemset(word, 0, sizeof *word) ||
        cudaDeviceSynchronize() || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))
        return 1;
    spin<<<64, 64, 0, stream>>>(word);
    while (!seen)
        if (cudaMemcpy(&seen, word, sizeof seen, cudaMemcpyDeviceToHost))
            return 1;
    puts("running");
    fflush(stdout);
    return cudaDeviceSynchronize();
}
