#include "remote/worker/library/seals.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"

/* The bytes themselves are compared, since a client could find others with the same hash. */
struct seal {
    const void *owner;
    size_t size;
    uint8_t bytes[];
};

static struct map seals;

bool seals_has(const void *owner, const void *bytes, size_t size)
{
    const struct seal *seal = map_get(&seals, hash_bytes((uintptr_t)owner, bytes, size));
    return seal && seal->owner == owner && seal->size == size &&
           memcmp(seal->bytes, bytes, size) == 0;
}

bool seals_add(const void *owner, const void *bytes, size_t size)
{
    uint64_t key = hash_bytes((uintptr_t)owner, bytes, size);
    if (map_get(&seals, key))
        return true;
    struct seal *seal = malloc(sizeof *seal + size);
    if (!seal || map_put(&seals, key, seal)) {
        free(seal);
        return false;
    }
    *seal = (struct seal){owner, size};
    memcpy(seal->bytes, bytes, size);
    return true;
}
