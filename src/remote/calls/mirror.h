/*
 * Memory that both ends hold and both may write: managed memory, and host memory that kernels use.
 *
 * Each end keeps a twin, which holds the bytes as the two last agreed on them. To publish is to
 * send memory XOR twin wherever that is not zero. The receiver changes exactly those bytes, so the
 * host and a running kernel can write neighbouring bytes, and messages that cross do no harm.
 * Write tracking tells where to compare; without it, all is compared. Any thread may call.
 */
#ifndef KERF_REMOTE_CALLS_MIRROR_H
#define KERF_REMOTE_CALLS_MIRROR_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "base/map.h"
#include "remote/calls/changes.h"
#include "remote/calls/tracking.h"

/* A mirror up to this size is cheap enough to compare thousands of times a second. */
#define MIRROR_SMALL (64 * KIB)
/* The most words in a NOTICE_WORDS. */
#define MIRROR_WORDS_MAX 4096

enum mirror_trait {
    /* Write tracking would see every write to it, and no other set tracks it. */
    MIRROR_TRACKABLE = 1,
    /* The program's own memory, which it may have unmapped. */
    MIRROR_FOREIGN = 2,
    /* Only graphs use it. */
    MIRROR_FOR_GRAPHS = 4,
    /* Reading it takes its pages away from a GPU. */
    MIRROR_MIGRATES = 8,
};

struct mirror {
    uint64_t id;
    uint8_t *memory;
    size_t size;
    unsigned traits;

    /* The set's own. */
    bool paused, is_tracked;
    /* Aligned like `memory`, with whole words around it. */
    uint8_t *twin;
    struct list compared_link, watched_link;
};

enum publish_option {
    /* A graph may be about to run. */
    PUBLISH_FOR_GRAPHS = 1,
    /* No call of the program's is waiting, so take time over the order, and trust no mapping. */
    PUBLISH_UNASKED = 2,
};

struct mirrors {
    void (*send)(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size);
    /* Is shown the new bytes of each change, under both locks. May be NULL. */
    void (*inspect)(const void *bytes, size_t size);
    /* The other end takes NOTICE_CHANGES and NOTICE_WORDS. */
    atomic_bool is_ordered;
    atomic_size_t count;
    /* A change has come for bytes that this end had changed too. */
    atomic_bool conflicted;

    /* Held through a whole publication, so that nobody passes changes that are not yet sent. */
    pthread_mutex_t publishing;
    struct tracking tracking;
    /* Each mirror is in one of these two. Small ones come first in the list. */
    struct spans tracked;
    struct list compared;
    /* The small ones in which a flag is looked for. */
    struct list watched;
    size_t small_compared_size, watched_size;
    struct publication *publication;

    /* Guards the twins and the map. Never held while sending. Taken after `publishing`. */
    pthread_mutex_t lock;
    struct map by_id;
    struct word_store *stores;
};

void mirrors_init(struct mirrors *mirrors, void (*send)(struct mirrors *mirrors, uint32_t kind,
                                                        const void *notice, size_t size));

/* Both ends start from a twin of zeros. 0 or -ENOMEM. The caller keeps owning `mirror`. */
int mirrors_add(struct mirrors *mirrors, struct mirror *mirror);
void mirrors_remove(struct mirrors *mirrors, struct mirror *mirror);
/* The memory of a paused mirror is not touched. */
void mirrors_pause(struct mirrors *mirrors, struct mirror *mirror, bool paused);
/* Has the next publication compare these bytes, in case a device has written them by DMA. */
void mirrors_doubt(struct mirrors *mirrors, uint64_t start, uint64_t size);
/* Shows `inspect` all bytes that the two ends have agreed on. */
void mirrors_inspect_again(struct mirrors *mirrors);

void mirrors_publish_slowly(struct mirrors *mirrors, unsigned options);

static inline void mirrors_publish(struct mirrors *mirrors, unsigned options)
{
    if (atomic_load_explicit(&mirrors->count, memory_order_relaxed))
        mirrors_publish_slowly(mirrors, options);
}

/* For a mirror that has just been made, or is about to go. */
void mirrors_publish_one(struct mirrors *mirrors, struct mirror *mirror);
/* Whether a small mirror has changed, so that somebody may be waiting for a publication. */
bool mirrors_have_flag(struct mirrors *mirrors);

/*
 * Applies a notice of any of the three kinds, as far as it is sound and its mirrors are there.
 * Never waits for the connection.
 */
void mirrors_receive(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size);
/* Whether an update was lost since the last call. */
bool mirrors_take_conflict(struct mirrors *mirrors);

/* For the set's own files. These give NULL where memory is short. */
struct publication *mirror_new_publication(void);
struct word_store *mirror_new_stores(void);

/* The word that a word_change names, in `bytes`, which is the memory or the twin. */
static inline uint64_t *mirror_word(uint8_t *bytes, uint64_t index)
{
    return (uint64_t *)(bytes - (uintptr_t)bytes % sizeof(uint64_t)) + index;
}

#endif
