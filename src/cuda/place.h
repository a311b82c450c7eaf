/* The two sides of a copy, and its size. The generator reads this file, so it stays plain C. */
#ifndef KERF_CUDA_PLACE_H
#define KERF_CUDA_PLACE_H

#include <cuda.h>
#include <stdint.h>

struct extent {
    uint64_t width; /* in bytes */
    uint64_t height;
    uint64_t depth;
};

/* One side of a copy: a corner in an array, or in linear memory. */
struct place {
    CUarray array;
    CUdeviceptr address; /* also for host memory */
    uint64_t x, y, z;    /* x is in bytes */
    uint64_t pitch;
    uint64_t rows; /* in a slice */
    /* What the caller said that it is. 0 stands for an array or device memory. */
    CUmemorytype type;
};

#endif
