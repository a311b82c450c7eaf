#include "check/intern.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"

#define TEXT_MAX 4096

struct interned {
    struct interned *next;
    size_t size;
    unsigned char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map by_hash;

static struct interned *add(uint64_t hash, const void *bytes, size_t size)
{
    struct interned *value = malloc(sizeof *value + size);
    if (!value)
        return NULL;
    value->next = map_get(&by_hash, hash);
    value->size = size;
    memcpy(value->bytes, bytes, size);
    if (!map_put(&by_hash, hash, value))
        return value;
    free(value);
    return NULL;
}

const void *intern_bytes(const void *bytes, size_t size)
{
    uint64_t hash = hash_bytes(0, bytes, size);
    pthread_mutex_lock(&lock);
    struct interned *value = map_get(&by_hash, hash);
    while (value && (value->size != size || memcmp(value->bytes, bytes, size) != 0))
        value = value->next;
    if (!value)
        value = add(hash, bytes, size);
    pthread_mutex_unlock(&lock);
    return value ? value->bytes : NULL;
}

const char *intern_text(const char *text)
{
    if (!text)
        return NULL;
    size_t length = strnlen(text, TEXT_MAX);
    if (length < TEXT_MAX)
        return intern_bytes(text, length + 1);
    char cut[TEXT_MAX];
    snprintf(cut, sizeof cut, "%.*s", TEXT_MAX - 1, text);
    return intern_bytes(cut, sizeof cut);
}
