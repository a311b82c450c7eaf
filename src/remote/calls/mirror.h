/*
 * Memory that both ends hold and both may write: managed memory, and host memory that kernels use.
 *
 * Each end keeps a twin, which holds the bytes as the two last agreed on them. To publish is to
 * send memory XOR twin wherever that is not zero. The receiver changes exactly those bytes, so the
 * host and a running kernel can write neighbouring bytes, and messages that cross do no harm.
 * Any thread may call.
 */
#ifndef KERF_REMOTE_CALLS_MIRROR_H
#define KERF_REMOTE_CALLS_MIRROR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/list.h"
#include "base/map.h"

struct mirror {
    uint64_t id;
    uint8_t *memory;
    size_t size;
    /* Pageable memory, which only graphs use, and which the program may have unmapped since. */
    bool graphs_only;

    /* The set's own. */
    bool paused;
    uint8_t *twin;
    struct list link;
};

struct mirrors {
    /* Sends a NOTICE_MIRROR. */
    void (*send)(struct mirrors *mirrors, const void *notice, size_t size);
    atomic_size_t count;
    /* Held through a whole publication, so that nobody passes changes that are not yet sent. */
    pthread_mutex_t publishing;
    /* Guards the twins and the map. Never held while sending. Taken after `publishing`. */
    pthread_mutex_t lock;
    struct list all;
    struct map by_id;
    uint8_t *notice;
};

void mirrors_init(struct mirrors *mirrors,
                  void (*send)(struct mirrors *mirrors, const void *notice, size_t size));

/* Both ends start from a twin of zeros. 0 or -ENOMEM. The caller keeps owning `mirror`. */
int mirrors_add(struct mirrors *mirrors, struct mirror *mirror);
void mirrors_remove(struct mirrors *mirrors, struct mirror *mirror);
/* The memory of a paused mirror is not touched. */
void mirrors_pause(struct mirrors *mirrors, struct mirror *mirror, bool paused);

void mirrors_publish_slowly(struct mirrors *mirrors, bool for_graph);

static inline void mirrors_publish(struct mirrors *mirrors, bool for_graph)
{
    if (atomic_load_explicit(&mirrors->count, memory_order_relaxed))
        mirrors_publish_slowly(mirrors, for_graph);
}

/* Applies a notice, unless it is malformed or its mirror is gone. Never waits for the connection.
 */
void mirrors_receive(struct mirrors *mirrors, const void *notice, size_t size);

#endif
