/* A hash map from a non-zero 64-bit key to a non-NULL pointer. All zero is empty. Not locked. */
#ifndef KERF_BASE_MAP_H
#define KERF_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct map_slot {
    uint64_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* Keys are mostly aligned addresses, so the hash takes the product's top bits. */
static ALWAYS_INLINE size_t map_home_of(const struct map *map, uint64_t key)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - __builtin_ctzll(map->capacity));
}

/* The slot that holds the key, or the empty one where it belongs. */
static ALWAYS_INLINE struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t at = map_home_of(map, key);
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* NULL where the key is absent. */
static ALWAYS_INLINE void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : NULL;
}

/* Adds or replaces. 0, -ENOMEM, or -EINVAL for the key 0. */
int map_put(struct map *map, uint64_t key, void *value);
/* Returns what the key held, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Frees the slots, not the values, and leaves the map empty. */
void map_clear(struct map *map);

/* The used slot after `slot` (the first, for NULL), or NULL. */
struct map_slot *map_next(const struct map *map, struct map_slot *slot);

/* Declares `slot`. The body must not add or remove keys. */
// NOLINTBEGIN(bugprone-macro-parentheses): `slot` is declared here
#define map_for_each(slot, map)                                                                    \
    for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))
// NOLINTEND(bugprone-macro-parentheses)

#endif
