/* Gives idle blocks back, so that a server's pool holds no more than a local one would. */
#ifndef KERF_REMOTE_CLIENT_POOL_RETURNS_H
#define KERF_REMOTE_CLIENT_POOL_RETURNS_H

#include "remote/client/blocks.h"

/* Unlocked: with a request's flags before one that syncs or reclaims, and after one that syncs. */
void pools_before_call(unsigned flags);
void pools_after_wait(void);

/* The rest with the client locked. A new pool has one user. */
struct pool *pool_new(const struct pool_facts *facts);
/* NULL before its first allocation. */
struct pool *pool_of(CUmemoryPool handle);
void pool_release(struct pool *pool);
/* For the object of a pool or a block. */
void pools_finalize(struct object *object);

/* These let go of the lock meanwhile, so the caller must be a user. False: no block was idle. */
bool pool_return_one(struct pool *pool, bool must_ask);
void pool_return_all(struct pool *pool, bool must_ask);

#endif
