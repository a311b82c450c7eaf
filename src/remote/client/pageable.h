/*
 * Pageable memory that graphs copy, which stays mirrored while there are graphs. Each byte has one
 * mirror on a server, and neighbours are neighbours there too, so ranges may overlap in any way.
 */
#ifndef KERF_REMOTE_CLIENT_PAGEABLE_H
#define KERF_REMOTE_CLIENT_PAGEABLE_H

#include "remote/client/mirrors.h"

/* Mirrors what is not yet, and turns the address into the server's. Call these two unlocked. */
CUresult pageable_reach(int server, CUdeviceptr *address, uint64_t size);
void pageable_leave(void);

/* The rest with the client locked. This one is pageable_reach, or false where a part is missing. */
bool pageable_translate(int server, CUdeviceptr *address, uint64_t size);
bool pageable_any(void);
CUresult pageable_add(struct client_mirror *mirror);
void pageable_remove(const struct client_mirror *mirror);

#endif
