/*
 * The parts of the worker's address space that a client may fill: the window, the gaps that were
 * taken to steer the driver, and whatever is unmapped. Under the worker's lock.
 */
#ifndef KERF_REMOTE_WORKER_PLACES_H
#define KERF_REMOTE_WORKER_PLACES_H

#include <stdbool.h>

#include "remote/calls/requests.h"

#define PLACES_PAGE UINT64_C(4096)

/* Maps `size` bytes without access, at `wish` if that is free. They can be taken. 0 on failure. */
uint64_t places_reserve(uint64_t wish, uint64_t size);
void places_unreserve(struct region region);

/* Puts zeros at these bytes. False where anything else has one of them. Pages may be shared. */
bool places_take(struct region bytes);
/* Puts whole pages of a file there instead. */
bool places_take_file(struct region pages, int file, uint64_t offset);
void places_give(struct region bytes);

static inline struct region places_pages_of(struct region bytes)
{
    uint64_t skew = bytes.start % PLACES_PAGE;
    return (struct region){bytes.start - skew,
                           (bytes.size + skew + PLACES_PAGE - 1) & -PLACES_PAGE};
}

#endif
