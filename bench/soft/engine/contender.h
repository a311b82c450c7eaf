/*
 * What runs a kernel in this benchmark: the engine or OpenCL. Each is linked with main.c into a
 * program of its own. Both functions end the program if they fail.
 */
#ifndef KERF_BENCH_SOFT_ENGINE_CONTENDER_H
#define KERF_BENCH_SOFT_ENGINE_CONTENDER_H

#include "native.h"

#define ARRAYS 3

/* `source` holds the kernels, and `arrays` their arguments: COUNT numbers each, on whole pages. */
void contender_open(const char *source, unsigned threads, float *arrays[ARRAYS]);
void contender_run(const struct workload *workload);

#endif
