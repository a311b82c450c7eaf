/*
 * What libraries have answered, by the hash of the call. Space is bounded, and what has gone
 * longest without use is forgotten first. Call with the client locked.
 */
#ifndef KERF_REMOTE_CLIENT_LIBRARY_ANSWERS_H
#define KERF_REMOTE_CLIENT_LIBRARY_ANSWERS_H

#include <stdbool.h>

#include "remote/calls/requests.h"

/* The bytes last until the next call of either function. */
bool answers_find(uint64_t key, struct blob *answer);
void answers_store(uint64_t key, struct blob answer);
/* A copy of `text` that never ends. */
const char *answers_keep_text(const char *text);

#endif
