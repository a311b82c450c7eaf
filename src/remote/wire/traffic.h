/*
 * A server's totals, for its metrics. They lie in memory that the server shares with all workers,
 * and are for show: nothing depends on them. Any thread.
 */
#ifndef KERF_REMOTE_WIRE_TRAFFIC_H
#define KERF_REMOTE_WIRE_TRAFFIC_H

#include <stdatomic.h>
#include <stdint.h>

struct traffic {
    /* The server's: clients now, and counts since it started. */
    _Atomic uint64_t clients, sessions, refusals;
    /* The workers' counts, a millisecond or so behind. A round trip is an answered request. */
    _Atomic uint64_t round_trips, bytes_received, bytes_sent, resumes;
};

/* Zeroed totals, and a descriptor that a worker can map. NULL with errno set. */
struct traffic *traffic_create(int *fd);
/* NULL for -1, or on failure. */
struct traffic *traffic_map(int fd);

#endif
