/*
 * Holds running clients to what the keys folder says now: it ends those whose key has gone, and
 * gives a tenant's new limits to the others.
 */
#ifndef KERF_REMOTE_SERVER_REVIEW_H
#define KERF_REMOTE_SERVER_REVIEW_H

#include <sys/types.h>

#include "share/settings/settings.h"

struct worker;
struct workers;

/* What the reviews remember of one worker. */
struct review {
    /* The last that its tenant's file gave. */
    struct limits limits;
    uint64_t host_memory, idle;
    /* Since when its key, or all of its file, has been missing; else 0. */
    uint64_t keyless_since_ns, unlimited_since_ns;
    /* The child that is putting new limits into its tenant's ledger, until it is reaped; else 0. */
    pid_t imposer;
    bool is_unreadable;
    /* It has put its own limits into the ledger, so it can no longer undo a change. */
    bool has_started;
    /* It joined a ledger that had other limits, and a worker can only lower those. */
    bool is_in_doubt;
};

/* For a worker that starts with `settings`, and is not yet in the list. */
void review_begin(struct workers *workers, struct worker *worker, const struct settings *settings);
/* In the worker's process, once it is in its ledger. 0 or -1. */
int review_report_start(int control);

/* Returns when the next review is due, if nothing is seen to change before. */
uint64_t review_workers(struct workers *workers);

#endif
