/*
 * Images that a tenant has sent before, as files named by their hashes. All of the tenant's workers
 * share the folder. A file is believed only if it has its hash, so nothing here can be damaged into
 * a wrong image, and every failure is a miss.
 */
#ifndef KERF_REMOTE_WORKER_IMAGE_CACHE_H
#define KERF_REMOTE_WORKER_IMAGE_CACHE_H

#include <stdbool.h>

#include "remote/calls/requests.h"

struct image_cache {
    int folder; /* -1 for no cache */
    uint64_t most_bytes;
};

/* Makes the folder where it is missing. `path` may be NULL. */
struct image_cache image_cache_open(const char *path, uint64_t most_bytes);

/* A descriptor for the image, if one of that size is there, or -1. */
int image_cache_find(const struct image_cache *cache, const uint8_t hash[IMAGE_HASH_SIZE],
                     uint64_t size);
/* Reads and closes it. False where the bytes do not have that hash. */
bool image_cache_read(int file, const uint8_t hash[IMAGE_HASH_SIZE], void *bytes, uint64_t size);

/* Under the hash of its bytes, whatever a client has called it. The longest unused make room. */
void image_cache_keep(const struct image_cache *cache, struct blob image);

#endif
