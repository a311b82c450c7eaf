/*
 * Holds running clients to what the keys folder says now: it ends those whose key has gone, and
 * gives a tenant's new limits to the others.
 */
#ifndef KERF_REMOTE_SERVER_REVIEW_H
#define KERF_REMOTE_SERVER_REVIEW_H

#include "share/settings/settings.h"

struct workers;

/* What the reviews remember of one worker. */
struct review {
    /* The last that its tenant's file gave. */
    struct limits limits;
    uint64_t host_memory;
    /* Since when its key, or all of its file, has been missing; else 0. */
    uint64_t keyless_since_ns, unlimited_since_ns;
    bool is_unreadable;
};

/* Returns when the next review is due, if nothing is seen to change before. */
uint64_t review_workers(struct workers *workers);

#endif
