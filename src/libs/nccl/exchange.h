/*
 * Running tasks whose buffers are on the host. Each element of a reduction is computed by one rank,
 * in the order of the ranks, so all get the same bits on every run. In each collective every rank
 * sends every other at least a label, so all see it if their calls differ.
 */
#ifndef KERF_LIBS_NCCL_EXCHANGE_H
#define KERF_LIBS_NCCL_EXCHANGE_H

#include "libs/nccl/net/flows.h"
#include "libs/nccl/task.h"

/* The collectives in their order, and then all sends and receives at once. Fails as flows_run. */
int exchange_run(const struct mesh *mesh, const struct task *tasks, size_t count, int cancel,
                 struct culprit *culprit);

/* Puts any bytes that came as a label into words. */
void exchange_describe(const struct label *label, char *text, size_t size);

#endif
