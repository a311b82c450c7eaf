/* The problem sizes, which the kernels and their C counterparts share. */
#ifndef KERF_BENCH_SOFT_ENGINE_SIZES_H
#define KERF_BENCH_SOFT_ENGINE_SIZES_H

#define SIDE 1024
#define COUNT (SIDE * SIDE)
#define THREADS 256
#define TILE 16
#define MATRIX 256
#define BODIES 2048
#define BINS 256
#define PER_THREAD 16
#define PICTURE 512
#define ITERATIONS 256

#endif
