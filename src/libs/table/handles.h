/*
 * The live handles of one shared object, so that a stale or made-up one gives a status and no
 * crash. A handle is its object's address, and `kind` is any number that the library chooses. Any
 * thread.
 */
#ifndef KERF_LIBS_TABLE_HANDLES_H
#define KERF_LIBS_TABLE_HANDLES_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed object, or NULL. */
void *handles_new(unsigned kind, size_t size);
bool handles_is_live(unsigned kind, const void *handle);
/* Frees the object. False where it is not live. */
bool handles_end(unsigned kind, const void *handle);

#endif
