/* Applying the other end's changes. Its notices are not trusted. */
#include <stdlib.h>

#include "remote/calls/mirror.h"
#include "remote/calls/requests.h"
#include "remote/wire/protocol.h"

#define WORD sizeof(uint64_t)

struct word_store {
    uint64_t *memory;
    uint64_t mask, value;
};

struct word_store *mirror_new_stores(void)
{
    return malloc(MIRROR_WORDS_MAX * sizeof(struct word_store));
}

static struct mirror *find(const struct mirrors *mirrors, uint64_t id)
{
    struct mirror *mirror = map_get(&mirrors->by_id, id);
    return mirror && !mirror->paused ? mirror : NULL;
}

/* Where the sender's old bytes are not the twin's, two changes to them have crossed on the way. */
static void apply(struct mirrors *mirrors, const struct change_header *header,
                  const uint8_t *changes, bool is_checked)
{
    struct mirror *mirror = find(mirrors, header->mirror);
    if (!mirror || header->offset > mirror->size || header->size > mirror->size - header->offset)
        return;
    uint8_t *twin = mirror->twin + header->offset;
    bool crossed = is_checked && changes_check(twin, changes, header->size, false) != header->check;
    if (changes_apply(mirror->memory + header->offset, twin, changes, header->size) || crossed)
        mirrors->conflicted = true;
}

static void receive_one(struct mirrors *mirrors, const uint8_t *notice, size_t size)
{
    if (size >= 16)
        apply(mirrors,
              &(struct change_header){size - 16, 0, wire_get64(notice), wire_get64(notice + 8)},
              notice + 16, false);
}

static void receive_changes(struct mirrors *mirrors, const uint8_t *notice, size_t size)
{
    struct change_header header;
    for (size_t at = 0; size - at >= sizeof header; at += header.size) {
        memcpy(&header, notice + at, sizeof header);
        at += sizeof header;
        if (header.size > size - at)
            return;
        apply(mirrors, &header, notice + at, true);
    }
}

/* Whether all the changed bytes are the mirror's. Its first and last word may have others. */
static bool is_inside(const struct mirror *mirror, const struct word_change *word)
{
    size_t skew = (uintptr_t)mirror->memory % WORD;
    if (!word->change || word->index > (skew + mirror->size) / WORD)
        return false;
    size_t first = word->index * WORD + __builtin_ctzll(word->change) / 8;
    size_t last = word->index * WORD + 7 - __builtin_clzll(word->change) / 8;
    return first >= skew && last < skew + mirror->size;
}

/* It also takes the word's page fault and cache miss, so that neither comes between two stores. */
RACY static bool prepare(struct mirrors *mirrors, const struct word_change *word,
                         struct word_store *store)
{
    struct mirror *mirror = find(mirrors, word->mirror);
    if (!mirror || !is_inside(mirror, word))
        return false;
    uint64_t *twin = mirror_word(mirror->twin, word->index), agreed = *twin;
    uint64_t *memory = mirror_word(mirror->memory, word->index);
    uint64_t mask = change_mask(word->change), wanted = *twin ^= word->change;
    uint64_t seen = __atomic_fetch_add(memory, 0, __ATOMIC_RELAXED);
    if (mask & ((agreed ^ word->old) | (change_mask(seen ^ agreed) & change_mask(seen ^ wanted))))
        mirrors->conflicted = true;
    *store = (struct word_store){memory, mask, wanted & mask};
    return true;
}

/* A polled word must not be seen half changed, nor lose a write to its other bytes. */
RACY static void store_all(const struct word_store *stores, size_t count)
{
    for (const struct word_store *store = stores; store < stores + count; store++) {
        uint64_t seen = *(volatile uint64_t *)store->memory;
        while (!__atomic_compare_exchange_n(store->memory, &seen,
                                            (seen & ~store->mask) | store->value, true,
                                            __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            continue;
    }
}

static void receive_words(struct mirrors *mirrors, const uint8_t *notice, size_t size)
{
    struct word_change word;
    size_t count = 0;
    for (size_t at = 0; size - at >= sizeof word && count < MIRROR_WORDS_MAX; at += sizeof word) {
        memcpy(&word, notice + at, sizeof word);
        count += prepare(mirrors, &word, &mirrors->stores[count]);
    }
    store_all(mirrors->stores, count);
}

void mirrors_receive(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size)
{
    if (!mirrors->count)
        return;
    pthread_mutex_lock(&mirrors->lock);
    if (kind == NOTICE_MIRROR)
        receive_one(mirrors, notice, size);
    else if (kind == NOTICE_CHANGES)
        receive_changes(mirrors, notice, size);
    else if (kind == NOTICE_WORDS)
        receive_words(mirrors, notice, size);
    pthread_mutex_unlock(&mirrors->lock);
}

bool mirrors_take_conflict(struct mirrors *mirrors)
{
    return mirrors->conflicted && atomic_exchange(&mirrors->conflicted, false);
}
