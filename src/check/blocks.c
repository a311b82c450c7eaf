#include "check/blocks.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/map.h"
#include "base/spans.h"
#include "check/intern.h"
#include "check/spool.h"
#include "check/trace.h"

/* Freed blocks that are remembered beyond the quarantine. */
#define HISTORY_MAX 16384

struct entry {
    struct block block;
    /* Among the variables, if it is one; once freed, in the quarantine or the history. */
    struct list link;
    bool in_history;
};

static struct {
    pthread_mutex_t lock;
    /* Each span is an entry with its red zones, and has the entry's address as its value. */
    struct spans levels[LEVEL_COUNT];
    struct list variables, quarantine, history;
    size_t history_count;
    uint64_t quarantined_bytes, bytes_in_use;
    /* A number of bytes, by context. */
    struct map overheads;
} blocks = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .variables = LIST_EMPTY_INIT(blocks.variables),
            .quarantine = LIST_EMPTY_INIT(blocks.quarantine),
            .history = LIST_EMPTY_INIT(blocks.history)};

const char *block_kind_name(enum block_kind kind)
{
    static const char *const names[] = {
        [BLOCK_DEVICE] = "allocation",
        [BLOCK_POOLED] = "stream-ordered allocation",
        [BLOCK_MANAGED] = "managed allocation",
        [BLOCK_PINNED] = "pinned allocation",
        [BLOCK_REGISTERED] = "registered host range",
        [BLOCK_MAPPED] = "mapping",
        [BLOCK_IMPORTED] = "imported allocation",
        [BLOCK_GRAPH] = "graph allocation",
        [BLOCK_VARIABLE] = "variable",
        [BLOCK_ADOPTED] = "allocation",
        [BLOCK_HEAP] = "heap",
        [BLOCK_REGION] = "region",
        [BLOCK_TENSOR] = "tensor",
        [BLOCK_KERNEL_MALLOC] = "device malloc block",
        [BLOCK_SHARED] = "shared memory",
        [BLOCK_LOCAL] = "local memory",
    };
    return names[kind];
}

static enum block_level level_of(const struct block *block)
{
    if (block->kind == BLOCK_HEAP)
        return LEVEL_HEAP;
    return block->kind == BLOCK_REGION ? LEVEL_REGION : LEVEL_ALLOCATION;
}

static struct entry *entry_of(const struct span *span)
{
    return span ? (struct entry *)span->value : NULL;
}

static uint64_t outer_start(const struct block *block)
{
    return block->address - block->front;
}

static uint64_t outer_end(const struct block *block)
{
    return block_end(block) + block->back;
}

/* Adds what a block takes in its present state to the totals, or with `sign` -1 takes it off. */
static void account(const struct block *block, int64_t sign)
{
    uint64_t zones = block->front + block->back;
    uint64_t overhead = block->quarantined ? zones + block->size : block->died ? 0 : zones;
    if (block->quarantined)
        blocks.quarantined_bytes += sign * overhead;
    if (block->kind == BLOCK_DEVICE && overhead) {
        uint64_t key = (uintptr_t)block->context;
        uintptr_t total = (uintptr_t)map_remove(&blocks.overheads, key) + sign * overhead;
        if (total)
            map_put(&blocks.overheads, key, (void *)total);
    }
    bool takes_memory = block->kind <= BLOCK_MANAGED || block->kind == BLOCK_MAPPED;
    if (takes_memory && !block->died) {
        blocks.bytes_in_use += sign * block->size;
        trace_memory_in_use(blocks.bytes_in_use);
    }
}

static void forget(struct entry *entry)
{
    const struct block *block = &entry->block;
    account(block, -1);
    spans_clear(&blocks.levels[level_of(block)], outer_start(block), outer_end(block));
    list_remove(&entry->link);
    blocks.history_count -= entry->in_history;
    free(entry);
}

static void enter_history(struct entry *entry)
{
    account(&entry->block, -1);
    entry->block.quarantined = false;
    list_remove(&entry->link);
    list_append(&blocks.history, &entry->link);
    entry->in_history = true;
    if (++blocks.history_count > HISTORY_MAX)
        forget(CONTAINER_OF(blocks.history.next, struct entry, link));
}

static void free_within(enum block_level level, uint64_t start, uint64_t end,
                        const struct stack *stack);

static void free_entry(struct entry *entry, bool quarantined, const struct stack *stack)
{
    struct block *block = &entry->block;
    if (level_of(block) != LEVEL_REGION)
        free_within(level_of(block) + 1, block->address, block_end(block), stack);
    kerf_ranges_free(checker.ranges, block->source, block->address);
    account(block, -1);
    block->died = checker_tick();
    block->freed_at = stack;
    block->quarantined = quarantined;
    account(block, 1);
    list_remove(&entry->link);
    if (quarantined)
        list_append(&blocks.quarantine, &entry->link);
    else
        enter_history(entry);
}

static void free_within(enum block_level level, uint64_t start, uint64_t end,
                        const struct stack *stack)
{
    for (struct entry *entry;
         start < end && (entry = entry_of(spans_overlap(&blocks.levels[level], start, end)));) {
        bool inside = !entry->block.died && entry->block.address >= start;
        start = outer_end(&entry->block);
        if (inside)
            free_entry(entry, false, stack);
    }
}

/* Makes room for `block` in its level. */
static void evict(const struct block *block)
{
    const struct spans *level = &blocks.levels[level_of(block)];
    uint64_t start = outer_start(block), end = outer_end(block);
    for (struct entry *old; start < end && (old = entry_of(spans_overlap(level, start, end)));) {
        start = outer_end(&old->block);
        if (!old->block.died)
            free_entry(old, true, NULL);
        forget(old);
    }
}

static void place(struct entry *entry)
{
    const struct block *block = &entry->block;
    spans_set(&blocks.levels[level_of(block)],
              (struct span){outer_start(block), outer_end(block), (uintptr_t)entry, 0});
}

static int add_entry(struct entry *entry)
{
    const struct block *block = &entry->block;
    struct kerf_range range = {
        .address = block->address, .size = block->size, .source = block->source};
    if (block->kind == BLOCK_VARIABLE)
        range.description = KERF_RANGE_MODULE_SECTION;
    if (level_of(block) == LEVEL_ALLOCATION)
        evict(block);
    int error = kerf_ranges_allocate(checker.ranges, &range);
    if (error)
        return error;
    if (block->open)
        kerf_ranges_permit(checker.ranges, block->address, block->size, KERF_PERMIT_ALL);
    evict(block);
    place(entry);
    account(block, 1);
    if (block->kind == BLOCK_VARIABLE)
        list_append(&blocks.variables, &entry->link);
    return 0;
}

static enum kerf_source source_of(const struct block *block)
{
    if (level_of(block) != LEVEL_ALLOCATION)
        return block->kind == BLOCK_HEAP ? KERF_SOURCE_HEAP : KERF_SOURCE_REGION;
    return checker_call_name(NULL) ? KERF_SOURCE_RUNTIME : KERF_SOURCE_DRIVER;
}

bool blocks_add(struct block *block)
{
    block->born = checker_tick();
    block->source = source_of(block);
    bool has_origin = block->kind != BLOCK_VARIABLE && block->kind != BLOCK_ADOPTED;
    block->allocated_at = has_origin ? stack_capture() : NULL;
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry) {
        spool_note("out of host memory: a %s goes unrecorded", block_kind_name(block->kind));
        return false;
    }
    entry->block = *block;
    list_init(&entry->link);
    pthread_mutex_lock(&blocks.lock);
    int error = add_entry(entry);
    pthread_mutex_unlock(&blocks.lock);
    if (error) {
        spool_note("%s; it is ignored", kerf_ranges_error());
        free(entry);
    }
    return !error;
}

static struct entry *live_entry(enum block_level level, uint64_t address)
{
    struct entry *entry = entry_of(spans_at(&blocks.levels[level], address));
    return entry && !entry->block.died && entry->block.address == address ? entry : NULL;
}

bool blocks_free(enum block_level level, uint64_t address, bool quarantined)
{
    const struct stack *stack = stack_capture();
    pthread_mutex_lock(&blocks.lock);
    struct entry *entry = live_entry(level, address);
    if (entry)
        free_entry(entry, quarantined, stack);
    pthread_mutex_unlock(&blocks.lock);
    return entry != NULL;
}

void blocks_free_if_same(const struct block *block)
{
    const struct stack *stack = stack_capture();
    pthread_mutex_lock(&blocks.lock);
    struct entry *entry = live_entry(level_of(block), block->address);
    if (entry && entry->block.born == block->born)
        free_entry(entry, false, stack);
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_free_variables(const void *owner)
{
    const struct stack *stack = stack_capture();
    pthread_mutex_lock(&blocks.lock);
    list_for_each (entry, &blocks.variables, struct entry, link)
        if (entry->block.owner == owner)
            free_entry(entry, false, stack);
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_free_within(enum block_level level, uint64_t start, uint64_t end)
{
    const struct stack *stack = stack_capture();
    pthread_mutex_lock(&blocks.lock);
    free_within(level, start, end, stack);
    pthread_mutex_unlock(&blocks.lock);
}

bool blocks_resize_region(uint64_t address, uint64_t size)
{
    pthread_mutex_lock(&blocks.lock);
    int error = kerf_ranges_resize(checker.ranges, address, size);
    struct entry *entry = error ? NULL : live_entry(LEVEL_REGION, address);
    if (entry) {
        spans_clear(&blocks.levels[LEVEL_REGION], address, block_end(&entry->block));
        entry->block.size = size;
        evict(&entry->block);
        place(entry);
    }
    pthread_mutex_unlock(&blocks.lock);
    if (error)
        spool_note("%s; the resize is ignored", kerf_ranges_error());
    return !error;
}

static bool search(enum block_level level, uint64_t address,
                   const struct span *(*look)(const struct spans *, uint64_t), struct block *block)
{
    pthread_mutex_lock(&blocks.lock);
    const struct entry *entry = entry_of(look(&blocks.levels[level], address));
    if (entry)
        *block = entry->block;
    pthread_mutex_unlock(&blocks.lock);
    return entry != NULL;
}

bool blocks_find(enum block_level level, uint64_t address, struct block *block)
{
    return search(level, address, spans_at, block);
}

bool blocks_at_or_above(enum block_level level, uint64_t address, struct block *block)
{
    return search(level, address, spans_at_or_above, block);
}

bool blocks_at_or_below(enum block_level level, uint64_t address, struct block *block)
{
    return search(level, address, spans_at_or_below, block);
}

bool blocks_find_live(uint64_t address, struct block *block)
{
    for (int level = LEVEL_REGION; level >= 0; level--)
        if (blocks_find(level, address, block) && !block->died && block_holds(block, address))
            return true;
    return false;
}

bool blocks_next(struct block *block)
{
    return blocks_at_or_above(LEVEL_ALLOCATION, outer_end(block), block);
}

/* Locks, and returns the stored block that `copy` was made from, or a dummy where that is gone. */
static struct block *lock_original(const struct block *copy)
{
    static struct block gone;
    pthread_mutex_lock(&blocks.lock);
    struct entry *entry = entry_of(spans_at(&blocks.levels[level_of(copy)], copy->address));
    return entry && entry->block.born == copy->born ? &entry->block : &gone;
}

void blocks_set_name(const struct block *block, const char *name)
{
    name = intern_text(name);
    lock_original(block)->name = name;
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_set_written(const struct block *block)
{
    lock_original(block)->written = true;
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_set_exported(const struct block *block)
{
    struct block *original = lock_original(block);
    original->exported = true;
    original->tracked = false;
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_stop_tracking(const struct block *block)
{
    lock_original(block)->tracked = false;
    pthread_mutex_unlock(&blocks.lock);
}

void blocks_stop_watching(const struct block *block)
{
    struct block *original = lock_original(block);
    original->tracked = original->guarded = false;
    pthread_mutex_unlock(&blocks.lock);
}

bool blocks_leave_quarantine(uint64_t budget, struct block *block)
{
    pthread_mutex_lock(&blocks.lock);
    bool over = blocks.quarantined_bytes > budget;
    if (over) {
        struct entry *oldest = CONTAINER_OF(blocks.quarantine.next, struct entry, link);
        *block = oldest->block;
        enter_history(oldest);
    }
    pthread_mutex_unlock(&blocks.lock);
    return over;
}

void blocks_drop_quarantine(CUcontext context)
{
    pthread_mutex_lock(&blocks.lock);
    list_for_each (entry, &blocks.quarantine, struct entry, link)
        if (entry->block.context == context)
            enter_history(entry);
    pthread_mutex_unlock(&blocks.lock);
}

uint64_t blocks_overhead(CUcontext context)
{
    pthread_mutex_lock(&blocks.lock);
    uint64_t bytes = (uintptr_t)map_get(&blocks.overheads, (uintptr_t)context);
    pthread_mutex_unlock(&blocks.lock);
    return bytes;
}
