/*
 * The live handles of one shared object, so that a stale or made-up one gives a status and no
 * crash. A handle is its object's address, and `kind` is any number that the library chooses. An
 * address is not given out again until HANDLES_RESTING_SIZE bytes of later objects have ended,
 * which is thousands of them. Any thread.
 */
#ifndef KERF_LIBS_TABLE_HANDLES_H
#define KERF_LIBS_TABLE_HANDLES_H

#include <stdbool.h>
#include <stddef.h>

enum {
    HANDLES_RESTING_SIZE = 2 << 20
};

/* A zeroed object, or NULL. */
void *handles_new(unsigned kind, size_t size);
bool handles_is_live(unsigned kind, const void *handle);
/* Zeroes the object. False where it is not live. */
bool handles_end(unsigned kind, const void *handle);

/*
 * For an object that another thread may change or end meanwhile. The first gives it, or NULL, and
 * either way keeps all other calls out until the second.
 */
void *handles_hold(unsigned kind, const void *handle);
void handles_release(void);

#endif
