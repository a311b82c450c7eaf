/* A library with one kernel, which is built for many architectures. With MAIN it is a program. */
#include <stdio.h>

#ifndef HOST_ONLY
static __global__ void say_architecture(int major, int minor)
{
#ifdef __CUDA_ARCH__
    printf("code %d on %d.%d\n", __CUDA_ARCH__ / 10, major, minor);
#endif
}
#endif

#ifndef ENTRY
#define ENTRY run
#endif

extern "C" int ENTRY()
{
    cudaDeviceProp device = {};
    cudaError_t error = cudaGetDeviceProperties(&device, 0);
#ifndef HOST_ONLY
    if (!error)
        say_architecture<<<1, 1>>>(device.major, device.minor);
#endif
    error = error ? error : cudaGetLastError();
    error = error ? error : cudaDeviceSynchronize();
    if (error)
        puts(cudaGetErrorName(error));
    return error != cudaSuccess;
}

#ifdef MAIN
int main()
{
    return run();
}
#endif
