/* One way to time, for both sides of every comparison. */
#ifndef KERF_BENCH_REMOTE_WIRE_TIMING_H
#define KERF_BENCH_REMOTE_WIRE_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define SLICE_NS (20 * NS_PER_MS)
#define LARGEST_COPY (256 * MIB)

struct step {
    const char *name;
    void (*run)(size_t amount);
};

static inline double mean_ns(const struct step *step, size_t amount, uint64_t span_ns)
{
    uint64_t start = clock_now_ns(), now, count = 0;
    do {
        step->run(amount);
        count++;
    } while ((now = clock_now_ns()) < start + span_ns);
    return (double)(now - start) / count;
}

/*
 * For each line "NAME AMOUNT" on stdin, repeats that step for a short slice and prints its mean
 * nanoseconds. So the two sides can take turns faster than the machine's speed changes.
 */
static inline void time_on_request(const struct step *steps, size_t count)
{
    for (char line[64], *amount; fgets(line, sizeof line, stdin) && (amount = strchr(line, ' '));) {
        *amount++ = '\0';
        size_t size = min_u64(strtoul(amount, NULL, 10), LARGEST_COPY);
        for (const struct step *step = steps; step < steps + count; step++) {
            if (strcmp(step->name, line) != 0)
                continue;
            /* To warm up. */
            mean_ns(step, min_u64(size, 16 * MIB), SLICE_NS / 4);
            printf("%.1f\n", mean_ns(step, size, SLICE_NS));
            fflush(stdout);
        }
    }
}

/* Memory whose pages exist. */
static inline void *touched(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    return memset(memory, 1, size);
}

#endif
