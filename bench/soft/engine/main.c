/*
 * Usage: PROGRAM THREADS [KERNEL] < SOURCE. Prints for each kernel its name, and the best time in
 * nanoseconds of the C version and of the contender. It fails if their results differ.
 */
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "contender.h"

#define BYTES (COUNT * sizeof(float))
#define SPELL_NS (600 * NS_PER_MS)
#define RUNS_A_ROUND 4
#define TOLERANCE 1e-3

static float *new_array(void)
{
    float *array = aligned_alloc(4 * KIB, BYTES);
    if (!array)
        err(1, "allocating an array");
    for (int i = 0; i < COUNT; i++)
        array[i] = (float)(lrand48() >> 7) / (1 << 24);
    return array;
}

/* Summed over the array, since one rounding can change a point of the Mandelbrot set entirely. */
static void compare(const char *name, const float *expected, const float *actual)
{
    double total = 0, error = 0;
    for (int i = 0; i < COUNT; i++) {
        total += fabsf(expected[i]);
        error += fabsf(expected[i] - actual[i]);
    }
    if (!(error < total * TOLERANCE))
        errx(1, "%s: the results differ by %g of %g", name, error, total);
}

static void measure(const struct workload *workload, float *arrays[ARRAYS], float *expected)
{
    uint64_t best[2] = {UINT64_MAX, UINT64_MAX};
    memset(expected, 0, BYTES);
    memset(arrays[2], 0, BYTES);
    uint64_t deadline = clock_now_ns() + SPELL_NS;
    for (int run = 0; run % (2 * RUNS_A_ROUND) || clock_now_ns() < deadline; run++) {
        int contends = run / RUNS_A_ROUND % 2;
        uint64_t start = clock_now_ns();
        if (contends)
            contender_run(workload);
        else
            workload->native(arrays[0], arrays[1], expected);
        best[contends] = min_u64(best[contends], clock_now_ns() - start);
    }
    compare(workload->name, expected, arrays[2]);
    printf("%s %" PRIu64 " %" PRIu64 "\n", workload->name, best[0], best[1]);
}

int main(int argc, char **argv)
{
    char *source = NULL;
    size_t capacity = 0;
    if (argc < 2 || getdelim(&source, &capacity, '\0', stdin) < 0)
        errx(2, "usage: %s THREADS [KERNEL] < SOURCE", argv[0]);
    float *arrays[ARRAYS] = {new_array(), new_array(), new_array()}, *expected = new_array();
    contender_open(source, strtoul(argv[1], NULL, 10), arrays);
    for (size_t i = 0; i < workload_count; i++)
        if (argc < 3 || strcmp(argv[2], workloads[i].name) == 0)
            measure(&workloads[i], arrays, expected);
    free(expected);
    free(source);
    return 0;
}
