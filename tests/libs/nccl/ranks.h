/* What the scenarios of NCCL's test program share. The first failure names its line and exits. */
#ifndef KERF_TESTS_LIBS_NCCL_RANKS_H
#define KERF_TESTS_LIBS_NCCL_RANKS_H

#include <libs/nccl/calls.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define RANKS 3
#define CONFIG(is_blocking)                                                                        \
    (&(ncclConfig_t){sizeof(ncclConfig_t), NCCL_CONFIG_MAGIC, 0, is_blocking})

static inline void expect(double actual, double expected, const char *what, const char *file,
                          int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %g, not %g\n", file, line, what, actual, expected);
    _exit(1);
}

#define EXPECT(actual, expected) expect(actual, expected, #actual, __FILE__, __LINE__)
#define OK(call) EXPECT(call, 0)

/* It has a current context, and a communicator of all ranks unless the scenario has ended that. */
struct rank {
    int rank, next, previous;
    ncclComm_t comm;
    CUstream stream;
};

/* Waits for all ranks, without NCCL. */
void barrier(void);
/* Every rank calls it, and gets the id that `maker` has made. */
ncclUniqueId shared_id(const struct rank *self, int maker);
/* What the communicator's state becomes once it is not `state`. */
ncclResult_t state_after(ncclComm_t comm, ncclResult_t state);

/* Device memory with `count` times that value. */
int *ints_new(size_t count, int value);
/* Waits for the stream, and holds each to the value. */
void ints_expect(const int *ints, size_t count, int value, CUstream stream);
void ints_free(int *ints);
/* The communicator sums up properly, and has that shape. */
void expect_working(ncclComm_t comm, int rank, int size, CUstream stream);

// clang-format off
#define SCENARIOS(X)                                                                               \
    X(reductions) X(movements) X(same_bits) X(messages) X(order) X(graphs) X(stale_graph)          \
    X(host_buffers) X(children) X(comings_and_goings) X(forming) X(bad_arguments) X(mismatches)    \
    X(aborts) X(death) X(death_unnoticed) X(steps) X(crossed) X(graph_update) X(graph_copies)      \
    X(meanwhile) X(walk_out) X(aborted_graph) X(revoked_graph) X(oversized) X(graph_memory)
// clang-format on

#define DECLARE(name) void name(struct rank *self);
SCENARIOS(DECLARE)
/* It is all ranks at once. */
void one_thread(void);

#endif
