#include "soft/driver/memory/moves.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/spans.h"
#include "soft/driver/memory/arena.h"

/* What a GPU moves at the least. */
#define UNIT (64 * KIB)
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

static struct {
    /* For each chunk, who has each of its units: TOUCHER_DRIVER until somebody does. */
    struct spans chunks;
    uint64_t bytes_to[TOUCHER_KERNEL + 1];
    int page_map;
    long faults;
} moves;

void moves_watch(uint64_t address, uint64_t size)
{
    if (!driver.hardware.strict)
        return;
    if (!moves.page_map && (moves.page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) < 0)
        diag("cannot read /proc/self/pagemap, so only prefetches count as moves of managed memory");
    uint8_t *holders = calloc(size / UNIT, 1);
    if (holders && spans_insert(&moves.chunks, address, size, holders) != 0)
        free(holders);
}

void moves_forget(uint64_t address)
{
    free(spans_find(&moves.chunks, address, 1));
    spans_remove(&moves.chunks, address);
}

static void hand_over(const struct span *chunk, uint64_t address, enum toucher toucher)
{
    uint8_t *holder = (uint8_t *)chunk->value + (address - chunk->start) / UNIT;
    if (*holder != TOUCHER_DRIVER && *holder != toucher)
        moves.bytes_to[toucher] += UNIT;
    *holder = toucher;
}

static void count_granule(const struct span *chunk, uint64_t address, enum toucher toucher)
{
    uint64_t entries[GRANULE / (4 * KIB)], page = getpagesize();
    ssize_t size = pread(moves.page_map, entries, GRANULE / page * sizeof *entries,
                         address / page * sizeof *entries);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++)
        if (entries[i] & PAGE_IS_PRESENT)
            hand_over(chunk, address + i * page, toucher);
}

/* No page comes back into the page tables without a fault. */
static bool may_be_touched(void)
{
    struct rusage usage;
    if (!moves.chunks.root || getrusage(RUSAGE_SELF, &usage))
        return moves.chunks.root;
    long before = moves.faults;
    moves.faults = usage.ru_minflt + usage.ru_majflt;
    return moves.faults != before;
}

void moves_count(enum toucher toucher)
{
    if (!may_be_touched())
        return;
    for (const struct span *chunk = spans_at_or_above(&moves.chunks, 0); chunk;
         chunk = spans_at_or_above(&moves.chunks, chunk->end)) {
        for (uint64_t at = chunk->start; toucher != TOUCHER_DRIVER && at < chunk->end;
             at += GRANULE)
            count_granule(chunk, at, toucher);
        /* The memory is a shared file, so its bytes stay. */
        madvise((void *)chunk->start, chunk->end - chunk->start, MADV_DONTNEED);
    }
}

void moves_bring(uint64_t address, uint64_t size, enum toucher toucher)
{
    const struct span *chunk = spans_at(&moves.chunks, address);
    for (uint64_t at = address / UNIT * UNIT; chunk && at < address + size; at += UNIT)
        hand_over(chunk, at, toucher);
}

void moves_report(void)
{
    moves_count(TOUCHER_HOST);
    if (moves.bytes_to[TOUCHER_HOST] || moves.bytes_to[TOUCHER_KERNEL])
        diag_figures("a GPU would have moved %" PRIu64
                     " KiB of managed memory to the device, and %" PRIu64 " KiB to the host",
                     moves.bytes_to[TOUCHER_KERNEL] / KIB, moves.bytes_to[TOUCHER_HOST] / KIB);
}
