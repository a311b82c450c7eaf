/* Starts a thread of ours inside somebody's program. Any thread. */
#ifndef KERF_BASE_THREAD_H
#define KERF_BASE_THREAD_H

#include <pthread.h>

/*
 * The thread blocks all signals, so that the program's go to the program's threads. With NULL for
 * `thread` it is detached. `name` has at most 15 bytes. Returns 0 or a negative errno.
 */
int thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

#endif
