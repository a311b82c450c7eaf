#include "remote/calls/mirror.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "remote/wire/protocol.h"

#define HEADER_SIZE 16
#define BLOCK 256
#define PAGE UINT64_C(4096)
/* A gap this short costs less to send than a second notice. */
#define GAP_MAX 1024

/* The program and its kernels go on writing while the memory is compared, and that is fine. */
#define RACY __attribute__((no_sanitize("thread", "address")))

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

void mirrors_init(struct mirrors *mirrors,
                  void (*send)(struct mirrors *mirrors, const void *notice, size_t size))
{
    *mirrors = (struct mirrors){
        .send = send, .publishing = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&mirrors->all);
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

int mirrors_add(struct mirrors *mirrors, struct mirror *mirror)
{
    mirror->paused = false;
    mirror->twin = calloc(1, mirror->size);
    lock_both(mirrors);
    if (!mirrors->notice)
        mirrors->notice = malloc(HEADER_SIZE + WIRE_PIECE);
    bool added = mirror->twin && mirrors->notice && !map_put(&mirrors->by_id, mirror->id, mirror);
    if (added) {
        list_append(&mirrors->all, &mirror->link);
        mirrors->count++;
    }
    unlock_both(mirrors);
    if (!added)
        free(mirror->twin);
    return added ? 0 : -ENOMEM;
}

void mirrors_remove(struct mirrors *mirrors, struct mirror *mirror)
{
    lock_both(mirrors);
    map_remove(&mirrors->by_id, mirror->id);
    list_remove(&mirror->link);
    mirrors->count--;
    unlock_both(mirrors);
    free(mirror->twin);
}

void mirrors_pause(struct mirrors *mirrors, struct mirror *mirror, bool paused)
{
    lock_both(mirrors);
    mirror->paused = paused;
    unlock_both(mirrors);
}

RACY static bool block_differs(const uint8_t *memory, const uint8_t *twin, size_t size)
{
    uint64_t difference = 0;
    if (size >= BLOCK) {
        for (size_t i = 0; i < BLOCK / sizeof(word); i++)
            difference |= ((const word *)memory)[i] ^ ((const word *)twin)[i];
    } else {
        for (size_t i = 0; i < size; i++)
            difference |= memory[i] ^ twin[i];
    }
    return difference;
}

/* Reads each byte of memory once, so that the twin gets exactly what is sent. */
RACY static void take_changes(const uint8_t *memory, uint8_t *twin, uint8_t *changes, size_t size)
{
    size_t i = 0;
    for (; i + sizeof(word) <= size; i += sizeof(word)) {
        uint64_t now = *(const volatile word *)(memory + i);
        *(word *)(changes + i) = now ^ *(word *)(twin + i);
        *(word *)(twin + i) = now;
    }
    for (; i < size; i++) {
        uint8_t now = ((const volatile uint8_t *)memory)[i];
        changes[i] = now ^ twin[i];
        twin[i] = now;
    }
}

/* Makes a notice of the first changes within a piece from `*offset`, and moves that past them. */
static size_t next_notice(struct mirror *mirror, size_t *offset, uint8_t *notice)
{
    size_t limit = min_u64(mirror->size, *offset + WIRE_PIECE), first = limit, end = limit;
    for (size_t at = *offset; at < limit && at <= end + GAP_MAX; at += BLOCK) {
        if (block_differs(mirror->memory + at, mirror->twin + at, limit - at)) {
            first = min_u64(first, at);
            end = min_u64(at + BLOCK, limit);
        }
    }
    *offset = end;
    wire_put64(notice, mirror->id);
    wire_put64(notice + 8, first);
    take_changes(mirror->memory + first, mirror->twin + first, notice + HEADER_SIZE, end - first);
    return end - first;
}

static bool is_mapped(const struct mirror *mirror)
{
    size_t before = (uintptr_t)mirror->memory % PAGE;
    return !msync(mirror->memory - before, mirror->size + before, MS_ASYNC);
}

void mirrors_publish_slowly(struct mirrors *mirrors, bool for_graph)
{
    pthread_mutex_lock(&mirrors->publishing);
    list_for_each (mirror, &mirrors->all, struct mirror, link) {
        if (mirror->paused || (mirror->graphs_only && !(for_graph && is_mapped(mirror))))
            continue;
        for (size_t offset = 0; offset < mirror->size;) {
            pthread_mutex_lock(&mirrors->lock);
            size_t size = next_notice(mirror, &offset, mirrors->notice);
            pthread_mutex_unlock(&mirrors->lock);
            if (size)
                mirrors->send(mirrors, mirrors->notice, HEADER_SIZE + size);
        }
    }
    pthread_mutex_unlock(&mirrors->publishing);
}

static bool has_zero_byte(uint64_t value)
{
    return (value - UINT64_C(0x0101010101010101)) & ~value & UINT64_C(0x8080808080808080);
}

RACY static void apply_bytes(uint8_t *memory, uint8_t *twin, const uint8_t *changes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (changes[i])
            ((volatile uint8_t *)memory)[i] = twin[i] ^= changes[i];
    }
}

RACY static void apply(uint8_t *memory, uint8_t *twin, const uint8_t *changes, size_t size)
{
    size_t i = 0;
    for (; i + sizeof(word) <= size; i += sizeof(word)) {
        uint64_t change = *(const word *)(changes + i);
        if (!has_zero_byte(change))
            *(word *)(memory + i) = *(word *)(twin + i) ^= change;
        else if (change)
            apply_bytes(memory + i, twin + i, changes + i, sizeof(word));
    }
    apply_bytes(memory + i, twin + i, changes + i, size - i);
}

void mirrors_receive(struct mirrors *mirrors, const void *notice, size_t size)
{
    if (size < HEADER_SIZE)
        return;
    const uint8_t *bytes = notice;
    uint64_t offset = wire_get64(bytes + 8);
    size -= HEADER_SIZE;
    pthread_mutex_lock(&mirrors->lock);
    struct mirror *mirror = map_get(&mirrors->by_id, wire_get64(bytes));
    if (mirror && !mirror->paused && offset <= mirror->size && size <= mirror->size - offset)
        apply(mirror->memory + offset, mirror->twin + offset, bytes + HEADER_SIZE, size);
    pthread_mutex_unlock(&mirrors->lock);
}
