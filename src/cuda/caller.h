/* What a library of ours needs of whichever driver the program has. Any thread. */
#ifndef KERF_CUDA_CALLER_H
#define KERF_CUDA_CALLER_H

#include "cuda/extension.h"

/* The driver's extension, if it has that version or a later one, or NULL. */
const struct driver_extension *caller_extension(uint32_t version);

/* cuInit. */
CUresult caller_start(void);
/* Gives a thread without a context the first device's, as the runtime does. */
CUresult caller_take_context(void);

/*
 * Gives the context an error that sticks. Callers such as MAGMA look neither at a library's status
 * nor at that of their own waits.
 */
void caller_fail_context(void);

#endif
