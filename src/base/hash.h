/* Hashes of bytes. None is ever 0, so each can be the key of a map. Any thread. */
#ifndef KERF_BASE_HASH_H
#define KERF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* To hash several things, give each hash as the next one's seed. The values may change over time.
 */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
/* `text` may be NULL. */
uint64_t hash_text(uint64_t seed, const char *text);

/* FNV-1a, for what is stored: the ledger's format fixes its checksums and its folders' names. */
uint64_t hash_stored(const void *bytes, size_t size);

#endif
