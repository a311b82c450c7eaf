/* The free parts of a range of offsets, for handing out pieces of a mapping. Not locked. */
#ifndef KERF_REMOTE_CALLS_SPANS_H
#define KERF_REMOTE_CALLS_SPANS_H

#include <stdbool.h>

#include "remote/calls/requests.h"

/* All zero is empty. The free regions are in order, and none touches the next. */
struct spans {
    struct region *free;
    size_t count, capacity;
};

/* Makes a region free. It stays taken where memory is short. */
void spans_give(struct spans *spans, uint64_t start, uint64_t size);
/* Takes the first free region of `size` bytes. */
bool spans_take(struct spans *spans, uint64_t size, uint64_t *start);
/* Takes that very region, if all of it is free. */
bool spans_take_at(struct spans *spans, uint64_t start, uint64_t size);
/* The first free part of a region. False where there is none. */
bool spans_first_within(const struct spans *spans, struct region within, struct region *part);

#endif
