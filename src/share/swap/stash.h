/*
 * Where a backing's bytes lie while it is away, page by page: nowhere if they are all zero, else in
 * host memory up to the tenant's limit, else in a file that has no name. For the keeper.
 */
#ifndef KERF_SHARE_SWAP_STASH_H
#define KERF_SHARE_SWAP_STASH_H

#include "share/swap/state.h"

#define STASH_PAGE (2 * MIB)

/* NULL without memory. */
struct stash *stash_create(uint64_t size);
void stash_free(struct stash *stash);

/* These two return 0 or a negative errno. `offset` is that of a page, and `size` at most one. */
int stash_put(struct stash *stash, uint64_t offset, const void *bytes, size_t size);
/* After the last page. Only now is it certain that the disk has had room. */
int stash_seal(struct stash *stash);

bool stash_is_zero(const struct stash *stash, uint64_t offset);
/* For any other page. False where the bytes are not those that were put. */
bool stash_get(const struct stash *stash, uint64_t offset, void *bytes, size_t size);

/* The folder of the file, for messages. */
const char *stash_folder(void);
/* These two are not for the keeper: before it starts, and in the child of a fork. */
void stash_init(void);
void stash_after_fork(void);

#endif
