#include "cuda/ptx/stash.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define CHUNK_BYTES (16 * KIB)

struct stash_chunk {
    struct stash_chunk *next;
    alignas(max_align_t) char bytes[];
};

void *stash_alloc(struct stash *stash, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = align_up(max_u64(size, 1), alignof(max_align_t));
    if (size > stash->left) {
        size_t room = max_u64(size, CHUNK_BYTES);
        struct stash_chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk)
            return NULL;
        chunk->next = stash->chunks;
        stash->chunks = chunk;
        if (room == size)
            return chunk->bytes;
        stash->next = chunk->bytes;
        stash->left = room;
    }
    stash->next += size;
    stash->left -= size;
    return stash->next - size;
}

void *stash_copy(struct stash *stash, const void *bytes, size_t size)
{
    void *copy = stash_alloc(stash, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *stash_string(struct stash *stash, const char *start, size_t length)
{
    char *copy = stash_alloc(stash, length + 1);
    return copy && length ? memcpy(copy, start, length) : copy;
}

void stash_clear(struct stash *stash)
{
    while (stash->chunks) {
        struct stash_chunk *chunk = stash->chunks;
        stash->chunks = chunk->next;
        free(chunk);
    }
    *stash = (struct stash){0};
}
