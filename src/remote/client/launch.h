/* A kernel's arguments. */
#ifndef KERF_REMOTE_CLIENT_LAUNCH_H
#define KERF_REMOTE_CLIENT_LAUNCH_H

#include "remote/client/client.h"

/*
 * Mirrors the pinned and registered memory that packed arguments point into, and puts the device's
 * addresses in their place. Call unlocked.
 */
CUresult launch_reach_host_memory(int server, uint8_t *arguments, size_t size);

#endif
