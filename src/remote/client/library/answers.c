#include "remote/client/library/answers.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"

#define RECENT_SIZE_MAX (8 * MIB)
/* What the allocator and the map take for an entry. */
#define ENTRY_OVERHEAD 64

struct entry {
    size_t size;
    uint8_t bytes[];
};

/* When `recent` is full it becomes `older`, from where a use brings an entry back. */
static struct map recent, older, texts;
static size_t recent_size;

static bool add(uint64_t key, struct entry *entry)
{
    if (recent_size >= RECENT_SIZE_MAX) {
        map_for_each (slot, &older)
            free(slot->value);
        map_clear(&older);
        older = recent;
        recent = (struct map){0};
        recent_size = 0;
    }
    recent_size += entry->size + ENTRY_OVERHEAD;
    if (!map_put(&recent, key, entry))
        return true;
    free(entry);
    return false;
}

bool answers_find(uint64_t key, struct blob *answer)
{
    struct entry *entry = map_get(&recent, key);
    if (!entry && (!(entry = map_remove(&older, key)) || !add(key, entry)))
        return false;
    *answer = (struct blob){entry->bytes, entry->size};
    return true;
}

void answers_store(uint64_t key, struct blob answer)
{
    struct entry *entry = map_get(&recent, key) ? NULL : malloc(sizeof *entry + answer.size);
    if (!entry)
        return;
    entry->size = answer.size;
    memcpy(entry->bytes, answer.bytes, answer.size);
    add(key, entry);
}

const char *answers_keep_text(const char *text)
{
    uint64_t key = hash_text(0, text);
    char *kept = map_get(&texts, key);
    if (!kept && (kept = strdup(text)) && map_put(&texts, key, kept)) {
        free(kept);
        kept = NULL;
    }
    return kept ? kept : "";
}
