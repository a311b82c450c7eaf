/*
 * A map of disjoint address intervals, whose copies take O(1): a treap whose nodes are shared
 * between copies, and copied when one of them writes. One map is not locked, but two copies may be
 * used from two threads. All zero is empty.
 */
#ifndef KERF_BASE_SPANS_H
#define KERF_BASE_SPANS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    uint64_t start, end;
    uint64_t value;
    uint64_t tag;
};

struct spans {
    struct span_node *root;
    /* Sticky: a change ran out of memory, and spans are missing. Fall back on an earlier copy. */
    bool failed;
};

struct spans spans_copy(const struct spans *map);
void spans_release(struct spans *map);
size_t spans_count(const struct spans *map);

/* NULL where there is none. The result is good until the map changes. */
const struct span *spans_at(const struct spans *map, uint64_t address);
const struct span *spans_at_or_above(const struct spans *map, uint64_t address);
const struct span *spans_at_or_below(const struct spans *map, uint64_t address);
/* The lowest span that has a byte in [start, end). */
const struct span *spans_overlap(const struct spans *map, uint64_t start, uint64_t end);

/* For a map of things that lie at addresses: `value` is a pointer to the thing. */

/* 0, -EEXIST where another is in the way, -EINVAL for no bytes, or -ENOMEM. It never fails a map.
 */
int spans_insert(struct spans *map, uint64_t start, uint64_t size, void *thing);
/* The lowest thing that has a byte of the range, or NULL. */
void *spans_find(const struct spans *map, uint64_t start, uint64_t size);
/* Removes the span that holds `address`, if one does. Without copies that needs no memory. */
void spans_remove(struct spans *map, uint64_t address);

/* These trim the spans that reach into the interval. */
void spans_set(struct spans *map, struct span span);
void spans_clear(struct spans *map, uint64_t start, uint64_t end);
/* spans_set, joined with neighbours of the same value. */
void spans_paint(struct spans *map, uint64_t start, uint64_t end, uint64_t value);

/* Visits, in ascending order, the spans of `map` that `other` lacks. */
void spans_difference(const struct spans *map, const struct spans *other,
                      void (*visit)(void *context, const struct span *span), void *context);

#endif
