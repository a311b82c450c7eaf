/*
 * The opaque structures that libraries have given out. They may hold pointers, so the worker takes
 * back no others. Call with the worker locked.
 */
#ifndef KERF_REMOTE_WORKER_LIBRARY_SEALS_H
#define KERF_REMOTE_WORKER_LIBRARY_SEALS_H

#include <stdbool.h>
#include <stddef.h>

/* `owner` tells one library's from another's. False where memory is short. */
bool seals_add(const void *owner, const void *bytes, size_t size);
bool seals_has(const void *owner, const void *bytes, size_t size);

#endif
