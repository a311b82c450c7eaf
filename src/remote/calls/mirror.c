/* Which mirrors a set has, and how the changes in each are found. */
#include "remote/calls/mirror.h"

#include <errno.h>
#include <stdlib.h>

/* Comparing this much costs no more than asking the kernel whether anything was written. */
#define SMALL_COMPARED_MOST (16 * KIB)
#define WATCHED_MOST (256 * KIB)
/* What looking at a mirror costs, in bytes compared. */
#define OVERHEAD 256

void mirrors_init(struct mirrors *mirrors, void (*send)(struct mirrors *mirrors, uint32_t kind,
                                                        const void *notice, size_t size))
{
    *mirrors = (struct mirrors){
        .send = send, .publishing = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&mirrors->compared);
    list_init(&mirrors->watched);
}

static void lock_both(struct mirrors *mirrors)
{
    pthread_mutex_lock(&mirrors->publishing);
    pthread_mutex_lock(&mirrors->lock);
}

static void unlock_both(struct mirrors *mirrors)
{
    pthread_mutex_unlock(&mirrors->lock);
    pthread_mutex_unlock(&mirrors->publishing);
}

static size_t cost_of(const struct mirror *mirror)
{
    return mirror->size + OVERHEAD;
}

static struct span pages_of(uint64_t start, uint64_t size)
{
    return (struct span){.start = start - start % TRACKING_PAGE,
                         .end = align_up(start + size, TRACKING_PAGE)};
}

static bool track(struct mirrors *mirrors, struct mirror *mirror)
{
    uint64_t start = (uint64_t)mirror->memory;
    struct span pages = pages_of(start, mirror->size);
    if (!(mirror->traits & MIRROR_TRACKABLE) ||
        mirrors->small_compared_size + cost_of(mirror) <= SMALL_COMPARED_MOST ||
        spans_insert(&mirrors->tracked, start, mirror->size, mirror))
        return false;
    if (tracking_add(&mirrors->tracking, pages.start, pages.end))
        return true;
    spans_remove(&mirrors->tracked, start);
    return false;
}

/* Its first and last page may have neighbours. */
static void untrack(struct mirrors *mirrors, const struct mirror *mirror)
{
    struct span pages = pages_of((uint64_t)mirror->memory, mirror->size);
    spans_remove(&mirrors->tracked, (uint64_t)mirror->memory);
    if (spans_find(&mirrors->tracked, pages.start, TRACKING_PAGE))
        pages.start += TRACKING_PAGE;
    if (spans_find(&mirrors->tracked, pages.end - TRACKING_PAGE, TRACKING_PAGE))
        pages.end -= TRACKING_PAGE;
    if (pages.start < pages.end)
        tracking_remove(&mirrors->tracking, pages.start, pages.end);
}

static void enlist(struct mirrors *mirrors, struct mirror *mirror)
{
    bool is_small = mirror->size <= MIRROR_SMALL;
    list_init(&mirror->compared_link);
    list_init(&mirror->watched_link);
    mirror->is_tracked = track(mirrors, mirror);
    if (!mirror->is_tracked) {
        list_append(is_small ? mirrors->compared.next : &mirrors->compared, &mirror->compared_link);
        mirrors->small_compared_size += is_small ? cost_of(mirror) : 0;
    }
    if (is_small && !(mirror->traits & (MIRROR_FOR_GRAPHS | MIRROR_MIGRATES)) &&
        mirrors->watched_size + cost_of(mirror) <= WATCHED_MOST) {
        list_append(&mirrors->watched, &mirror->watched_link);
        mirrors->watched_size += cost_of(mirror);
    }
    mirrors->count++;
}

int mirrors_add(struct mirrors *mirrors, struct mirror *mirror)
{
    uint8_t *words = calloc(1, mirror->size + 2 * sizeof(uint64_t));
    if (!words)
        return -ENOMEM;
    mirror->twin = words + (uintptr_t)mirror->memory % sizeof(uint64_t);
    mirror->paused = false;
    lock_both(mirrors);
    if (!mirrors->publication)
        mirrors->publication = mirror_new_publication();
    if (!mirrors->stores)
        mirrors->stores = mirror_new_stores();
    bool added =
        mirrors->publication && mirrors->stores && !map_put(&mirrors->by_id, mirror->id, mirror);
    if (added)
        enlist(mirrors, mirror);
    unlock_both(mirrors);
    if (!added)
        free(words);
    return added ? 0 : -ENOMEM;
}

void mirrors_remove(struct mirrors *mirrors, struct mirror *mirror)
{
    lock_both(mirrors);
    map_remove(&mirrors->by_id, mirror->id);
    if (mirror->is_tracked)
        untrack(mirrors, mirror);
    else if (mirror->size <= MIRROR_SMALL)
        mirrors->small_compared_size -= cost_of(mirror);
    if (!list_empty(&mirror->watched_link))
        mirrors->watched_size -= cost_of(mirror);
    list_remove(&mirror->compared_link);
    list_remove(&mirror->watched_link);
    mirrors->count--;
    unlock_both(mirrors);
    free(mirror_word(mirror->twin, 0));
}

static void doubt(struct mirrors *mirrors, uint64_t start, uint64_t size)
{
    const struct mirror *mirror = spans_find(&mirrors->tracked, start, 1);
    if (!mirror)
        return;
    struct span pages =
        pages_of(start, min_u64(size, (uint64_t)mirror->memory + mirror->size - start));
    tracking_doubt(&mirrors->tracking, pages.start, pages.end);
}

void mirrors_doubt(struct mirrors *mirrors, uint64_t start, uint64_t size)
{
    pthread_mutex_lock(&mirrors->publishing);
    doubt(mirrors, start, size);
    pthread_mutex_unlock(&mirrors->publishing);
}

void mirrors_inspect_again(struct mirrors *mirrors)
{
    lock_both(mirrors);
    map_for_each (slot, &mirrors->by_id) {
        const struct mirror *mirror = slot->value;
        mirrors->inspect(mirror->twin, mirror->size);
    }
    unlock_both(mirrors);
}

/* What tracking said of it during the pause went unused. */
void mirrors_pause(struct mirrors *mirrors, struct mirror *mirror, bool paused)
{
    lock_both(mirrors);
    mirror->paused = paused;
    if (!paused)
        doubt(mirrors, (uint64_t)mirror->memory, mirror->size);
    unlock_both(mirrors);
}
