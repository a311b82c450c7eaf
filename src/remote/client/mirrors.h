/*
 * The client's half of each mirror: managed memory, host memory that the device has been told of,
 * and pageable memory that a graph copies. Call unlocked, unless a function says otherwise.
 */
#ifndef KERF_REMOTE_CLIENT_MIRRORS_H
#define KERF_REMOTE_CLIENT_MIRRORS_H

#include "remote/client/client.h"

/* Lets the program use managed memory that was just added to the objects. */
CUresult mirrors_open_managed(CUdeviceptr address);

/* Turns an address in pinned or registered memory into the device's, and mirrors that memory. */
CUresult mirrors_reach_host(int server, CUdeviceptr *address);
/* The same for `size` bytes of pageable memory, which stay mirrored while there are graphs. */
CUresult mirrors_reach_pageable(int server, CUdeviceptr *address, uint64_t size);
/* Drops the mirrors of the host memory at `address`. */
void mirrors_leave_host(CUdeviceptr address);
void mirrors_leave_pageable(void);

/* These with the client locked. */
bool mirrors_any_pageable(void);
/* As mirrors_reach_host or mirrors_reach_pageable, but false where there is no mirror yet. */
bool mirrors_translate(int server, CUdeviceptr *address, uint64_t size, bool pageable);
/* The server that mirrors some host memory: `preferred` if that does, else any, or SERVER_ANY. */
int mirrors_server_of(const struct object *memory, int preferred);
/* The host address that a device address mirrors, or 0. */
uint64_t mirrors_host_address(int server, CUdeviceptr address);
void mirrors_finalize(struct object *object);

#endif
