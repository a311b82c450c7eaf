/* The benchmark's cases. Each reads `a` and `b`, COUNT numbers in [0, 1), and writes to `out`. */
#ifndef KERF_BENCH_SOFT_ENGINE_NATIVE_H
#define KERF_BENCH_SOFT_ENGINE_NATIVE_H

#include <stddef.h>
#include <stdint.h>

#include "sizes.h"

struct workload {
    const char *name;
    uint32_t grid[2], block[2];
    /* The same result in C, written for a CPU. */
    void (*native)(const float *restrict a, const float *restrict b, float *restrict out);
};

extern const struct workload workloads[];
extern const size_t workload_count;

#endif
