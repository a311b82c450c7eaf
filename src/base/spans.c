#include "base/spans.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/saturate.h"

struct span_node {
    struct span span;
    struct span_node *left, *right;
    atomic_uint references;
    /* Of the subtree. */
    uint32_t count;
};

/* A bijection of the key, so that two maps with the same keys have the same shape. */
static uint64_t priority(const struct span_node *node)
{
    uint64_t mixed = node->span.start;
    mixed = (mixed ^ (mixed >> 33)) * UINT64_C(0xff51afd7ed558ccd);
    mixed = (mixed ^ (mixed >> 33)) * UINT64_C(0xc4ceb9fe1a85ec53);
    return mixed ^ (mixed >> 33);
}

static struct span_node *retain(struct span_node *node)
{
    if (node)
        atomic_fetch_add_explicit(&node->references, 1, memory_order_relaxed);
    return node;
}

static void release(struct span_node *node)
{
    if (!node || atomic_fetch_sub_explicit(&node->references, 1, memory_order_acq_rel) != 1)
        return;
    release(node->left);
    release(node->right);
    free(node);
}

static uint32_t count_of(const struct span_node *node)
{
    return node ? node->count : 0;
}

static struct span_node *recount(struct span_node *node)
{
    node->count = count_of(node->left) + 1 + count_of(node->right);
    return node;
}

static struct span_node *leaf(struct spans *map, struct span span)
{
    struct span_node *node = malloc(sizeof *node);
    if (node)
        *node = (struct span_node){.span = span, .references = 1, .count = 1};
    else
        map->failed = true;
    return node;
}

/* Trades a reference to `node` for a node that may be written. */
static struct span_node *unshare(struct spans *map, struct span_node *node)
{
    /* Acquire pairs with release(): whoever let go last has finished reading. */
    if (!node || atomic_load_explicit(&node->references, memory_order_acquire) == 1)
        return node;
    struct span_node *copy = leaf(map, node->span);
    if (copy) {
        copy->left = retain(node->left);
        copy->right = retain(node->right);
    }
    release(node);
    return copy;
}

/* Consumes `node`. Spans that start below `key` go to `low`. */
static void split(struct spans *map, struct span_node *node, uint64_t key, struct span_node **low,
                  struct span_node **high)
{
    node = unshare(map, node);
    if (!node) {
        *low = *high = NULL;
    } else if (node->span.start < key) {
        split(map, node->right, key, &node->right, high);
        *low = recount(node);
    } else {
        split(map, node->left, key, low, &node->left);
        *high = recount(node);
    }
}

/* Consumes both. */
static struct span_node *join(struct spans *map, struct span_node *low, struct span_node *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low = unshare(map, low);
        if (!low)
            return high;
        low->right = join(map, low->right, high);
        return recount(low);
    }
    high = unshare(map, high);
    if (!high)
        return low;
    high->left = join(map, low, high->left);
    return recount(high);
}

struct spans spans_copy(const struct spans *map)
{
    return (struct spans){retain(map->root), map->failed};
}

void spans_release(struct spans *map)
{
    release(map->root);
    *map = (struct spans){0};
}

size_t spans_count(const struct spans *map)
{
    return count_of(map->root);
}

const struct span *spans_at_or_above(const struct spans *map, uint64_t address)
{
    const struct span *best = NULL;
    for (const struct span_node *node = map->root; node;) {
        if (node->span.end <= address) {
            node = node->right;
            continue;
        }
        best = &node->span;
        node = best->start > address ? node->left : NULL;
    }
    return best;
}

const struct span *spans_at_or_below(const struct spans *map, uint64_t address)
{
    const struct span *best = NULL;
    for (const struct span_node *node = map->root; node;) {
        if (node->span.start > address) {
            node = node->left;
            continue;
        }
        best = &node->span;
        node = best->end <= address ? node->right : NULL;
    }
    return best;
}

const struct span *spans_at(const struct spans *map, uint64_t address)
{
    const struct span *span = spans_at_or_above(map, address);
    return span && span->start <= address ? span : NULL;
}

const struct span *spans_overlap(const struct spans *map, uint64_t start, uint64_t end)
{
    const struct span *span = spans_at_or_above(map, start);
    return span && span->start < end ? span : NULL;
}

/* Puts `middle`, which may be NULL, in the place of whatever lies in [start, end). */
static void replace(struct spans *map, uint64_t start, uint64_t end, struct span_node *middle)
{
    const struct span *first = spans_at(map, start), *last = spans_at(map, end);
    uint64_t from = first ? first->start : start;
    if (first && first->start < start) {
        struct span head = *first;
        head.end = start;
        middle = join(map, leaf(map, head), middle);
    }
    if (last && last->start < end) {
        struct span tail = *last;
        tail.start = end;
        middle = join(map, middle, leaf(map, tail));
    }
    struct span_node *low, *rest, *dropped, *high;
    split(map, map->root, from, &low, &rest);
    split(map, rest, end, &dropped, &high);
    release(dropped);
    map->root = join(map, join(map, low, middle), high);
}

void spans_set(struct spans *map, struct span span)
{
    replace(map, span.start, span.end, leaf(map, span));
}

void spans_clear(struct spans *map, uint64_t start, uint64_t end)
{
    if (start < end && spans_overlap(map, start, end))
        replace(map, start, end, NULL);
}

int spans_insert(struct spans *map, uint64_t start, uint64_t size, void *thing)
{
    struct span span = {.start = start, .end = start + size, .value = (uintptr_t)thing};
    if (span.end <= start)
        return -EINVAL;
    if (spans_overlap(map, start, span.end))
        return -EEXIST;
    struct span_node *node = leaf(&(struct spans){0}, span), *low, *high;
    if (!node)
        return -ENOMEM;
    split(map, map->root, start, &low, &high);
    map->root = join(map, join(map, low, node), high);
    return 0;
}

void *spans_find(const struct spans *map, uint64_t start, uint64_t size)
{
    const struct span *span = spans_overlap(map, start, size_add(start, size));
    return span ? (void *)span->value : NULL;
}

void spans_remove(struct spans *map, uint64_t address)
{
    const struct span *span = spans_at(map, address);
    if (span)
        replace(map, span->start, span->end, NULL);
}

void spans_paint(struct spans *map, uint64_t start, uint64_t end, uint64_t value)
{
    const struct span *before = start ? spans_at(map, start - 1) : NULL;
    const struct span *after = spans_at(map, end);
    if (before && before->value == value)
        start = before->start;
    if (after && after->value == value)
        end = after->end;
    spans_set(map, (struct span){.start = start, .end = end, .value = value});
}

struct difference {
    void (*visit)(void *context, const struct span *span);
    void *context;
};

/* The top node whose key lies in [low, high). */
static const struct span_node *top_within(const struct span_node *node, uint64_t low, uint64_t high)
{
    while (node && (node->span.start < low || node->span.start >= high))
        node = node->span.start < low ? node->right : node->left;
    return node;
}

static void compare(const struct difference *job, const struct span_node *mine,
                    const struct span_node *theirs, uint64_t low, uint64_t high)
{
    mine = top_within(mine, low, high);
    theirs = top_within(theirs, low, high);
    if (!mine || mine == theirs)
        return;
    /* The key of highest priority is on top in each map that has it. */
    bool in_mine = !theirs || priority(mine) >= priority(theirs);
    uint64_t key = in_mine ? mine->span.start : theirs->span.start;
    bool in_both = in_mine && theirs && theirs->span.start == key &&
                   theirs->span.end == mine->span.end && theirs->span.value == mine->span.value;
    compare(job, mine, theirs, low, key);
    if (in_mine && !in_both)
        job->visit(job->context, &mine->span);
    compare(job, mine, theirs, key + 1, high);
}

void spans_difference(const struct spans *map, const struct spans *other,
                      void (*visit)(void *context, const struct span *span), void *context)
{
    compare(&(struct difference){visit, context}, map->root, other->root, 0, UINT64_MAX);
}
