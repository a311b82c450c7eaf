/*
 * A library that is loaded with RTLD_DEEPBIND finds the driver, and the C library's dlsym, ahead of
 * the hook. So before the program takes anything from it, those imports are pointed at what any
 * other library gets. Any thread, with no lock of ours held.
 */
#ifndef KERF_SHARE_HOOK_REBIND_H
#define KERF_SHARE_HOOK_REBIND_H

#include <stdatomic.h>
#include <stdbool.h>

/* Set for good once the program has asked for such a library, or for another namespace. */
extern atomic_bool rebind_needed __attribute__((visibility("hidden")));

/* For a handle from dlopen, and all that it depends on. What stays out of reach is said once. */
void rebind_library(void *handle);

#endif
