/* Answers that cannot change, by the bytes of their request. Call with the client locked. */
#ifndef KERF_REMOTE_CLIENT_CACHE_H
#define KERF_REMOTE_CLIENT_CACHE_H

#include "remote/client/call.h"

/* The reply is valid until the client is unlocked. */
bool cache_find(const struct call *call, struct blob *reply);
void cache_store(const struct call *call, struct blob reply);
void cache_forget(void);

#endif
