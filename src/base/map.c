#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

static int grow(struct map *map)
{
    struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 16, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -ENOMEM;
    map_for_each (slot, map)
        *map_probe(&larger, slot->key) = *slot;
    free(map->slots);
    *map = larger;
    return 0;
}

int map_put(struct map *map, uint64_t key, void *value)
{
    if (!key)
        return -EINVAL;
    if (map->count * 2 >= map->capacity && grow(map))
        return -ENOMEM;
    struct map_slot *slot = map_probe(map, key);
    map->count += !slot->key;
    *slot = (struct map_slot){key, value};
    return 0;
}

void *map_remove(struct map *map, uint64_t key)
{
    struct map_slot *slot = map->count ? map_probe(map, key) : NULL;
    if (!slot || !slot->key)
        return NULL;
    void *value = slot->value;

    /* Pull later keys of the run into the hole, so that no tombstones pile up. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - map_home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct map_slot){0};
    map->count--;
    return value;
}

void map_clear(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
    for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].key)
            return &map->slots[at];
    return NULL;
}
