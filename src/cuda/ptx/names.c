#include "cuda/ptx/names.h"

#include <errno.h>

#include "base/hash.h"

struct entry {
    struct entry *older; /* with the same hash */
    struct ptx_text name;
    void *value;
};

static uint64_t hash(struct ptx_text name)
{
    return hash_bytes(0, name.start, name.length);
}

int names_add(struct names *names, struct ptx_text name, void *value)
{
    struct entry *entry = stash_alloc(&names->entries, sizeof *entry);
    if (!entry)
        return -ENOMEM;
    uint64_t key = hash(name);
    *entry = (struct entry){map_get(&names->by_hash, key), name, value};
    return map_put(&names->by_hash, key, entry);
}

void *names_find(const struct names *names, struct ptx_text name)
{
    for (struct entry *entry = map_get(&names->by_hash, hash(name)); entry; entry = entry->older)
        if (entry->name.length == name.length &&
            memcmp(entry->name.start, name.start, name.length) == 0)
            return entry->value;
    return NULL;
}

void names_undo(struct names *names, struct ptx_text name)
{
    uint64_t key = hash(name);
    struct entry *entry = map_get(&names->by_hash, key);
    if (entry->older)
        *entry = *entry->older;
    else
        map_remove(&names->by_hash, key);
}

void names_clear(struct names *names)
{
    map_clear(&names->by_hash);
    stash_clear(&names->entries);
}
