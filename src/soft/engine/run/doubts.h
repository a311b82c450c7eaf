/*
 * Follows values that were read from unwritten shared memory, since many correct kernels load a
 * whole tile and discard a part. The observer hears of one only where it decides a branch or an
 * address, or leaves the block. A block runs at full speed until its first such read.
 */
#ifndef KERF_SOFT_ENGINE_RUN_DOUBTS_H
#define KERF_SOFT_ENGINE_RUN_DOUBTS_H

#include "soft/engine/run/machine.h"

/* Starts to follow values, from `op`, which runs again. Returns the NULL that a handler must. */
const struct op *doubts_begin(const struct op *op, struct warp *warp);
void doubts_end(struct block *block);

/* The rest are for a block that has `doubts`. */

/* As a kit's run_some(). */
const struct op *doubts_run(const struct op *op, char *regs, struct warp *warp,
                            const struct op *stop);
/* A call passes the word of local memory at `from` to `to`. */
void doubts_pass(struct warp *warp, uint32_t lanes, uint32_t to, uint32_t from);
/* `op` uses the value at this generic address. */
void doubts_use_memory(const struct op *op, struct warp *warp, uint32_t lane, uint64_t address,
                       uint32_t size);

#endif
