#include "remote/client/cache.h"

#include <stdlib.h>

#include "base/hash.h"

#define ENTRIES_MAX 16384

struct entry {
    uint64_t target;
    size_t request_size, reply_size;
    /* The request, then the reply. */
    uint8_t bytes[];
};

static struct map entries;

static uint64_t target_of(const struct call *call)
{
    return (uint64_t)call->route.server << 32 | call->function;
}

static uint64_t key_of(const struct call *call)
{
    return hash_bytes(target_of(call), call->codec.start, codec_size(&call->codec));
}

bool cache_find(const struct call *call, struct blob *reply)
{
    const struct entry *entry = map_get(&entries, key_of(call));
    size_t size = codec_size(&call->codec);
    if (!entry || entry->target != target_of(call) || entry->request_size != size ||
        memcmp(entry->bytes, call->codec.start, size) != 0)
        return false;
    *reply = (struct blob){entry->bytes + size, entry->reply_size};
    return true;
}

static void clear(void)
{
    map_for_each (slot, &entries)
        free(slot->value);
    map_clear(&entries);
}

void cache_store(const struct call *call, struct blob reply)
{
    if (entries.count >= ENTRIES_MAX)
        clear();
    size_t size = codec_size(&call->codec);
    struct entry *entry = malloc(sizeof *entry + size + reply.size);
    if (!entry)
        return;
    *entry = (struct entry){target_of(call), size, reply.size};
    memcpy(entry->bytes, call->codec.start, size);
    memcpy(entry->bytes + size, reply.bytes, reply.size);
    free(map_remove(&entries, key_of(call)));
    if (map_put(&entries, key_of(call), entry))
        free(entry);
}

void cache_forget(void)
{
    clear();
    client.generation++;
}
