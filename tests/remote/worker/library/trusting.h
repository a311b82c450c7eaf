/*
 * Runs arbitrary calls of the toy table over a library that follows every pointer as far as its row
 * allows, and aborts when it is given one, or a handle, that it should not have been.
 */
#ifndef KERF_TESTS_REMOTE_WORKER_LIBRARY_TRUSTING_H
#define KERF_TESTS_REMOTE_WORKER_LIBRARY_TRUSTING_H

#include "libs/table/module.h"

/* Some handles that a script may choose. */
#define TRUSTING_FIRST_HANDLE 5000
#define TRUSTING_HANDLES 8

const struct table_module *trusting_module(void);

/*
 * `script` is calls, each a u8 row (top bit: queued), a u8 size, and the arguments. Returns a bit
 * for each row that reached the library.
 */
uint64_t trusting_run(const uint8_t *script, size_t size);

#endif
