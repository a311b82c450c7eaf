/* Many small allocations that are freed together. All zero is empty. Not locked. */
#ifndef KERF_CUDA_PTX_STASH_H
#define KERF_CUDA_PTX_STASH_H

#include <stddef.h>

struct stash {
    struct stash_chunk *chunks;
    char *next;
    size_t left;
};

/* Zeroed, and aligned as malloc aligns. NULL only where memory runs out. */
void *stash_alloc(struct stash *stash, size_t size);
void *stash_copy(struct stash *stash, const void *bytes, size_t size);
/* A copy with a terminator. */
char *stash_string(struct stash *stash, const char *start, size_t length);
void stash_clear(struct stash *stash);

#endif
