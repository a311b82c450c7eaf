/* Accesses to global memory: bounds, permissions, alignment, and whether it was written before. */
#include "check/exact/shadow.h"
#include "check/exact/watch.h"
#include "check/explain.h"

/* Memory whose writes are not all seen is marked as written in pieces of this size, when read. */
#define UNTRACKED_WINDOW (32 * KIB)

/* Memory that the table lacks and the device knows: variables, and blocks from malloc. */
static bool find_unlisted(const struct ticket *ticket, uint64_t address,
                          struct observed_memory *memory)
{
    struct block block;
    if (!checker.device->find(address, memory))
        return false;
    if (!blocks_find(LEVEL_ALLOCATION, address, &block))
        return true;
    if (block.kind == BLOCK_POOLED)
        return memory->owner != OBSERVED_ALLOCATION;
    /* A kernel that is still running may be handed memory that is younger than its launch. */
    if (block.born > ticket->tick)
        return block_holds(&block, address);
    return ticket_sees_freed(ticket, &block) && !block.quarantined;
}

static bool span_permits(const struct kerf_span *span, const struct observed_access *access,
                         uint64_t address)
{
    return span->permissions & access->operation && address >= span->start && address < span->end &&
           access->size <= span->end - address;
}

/* Leaves in `known` the span to try first for the next lane. */
static bool is_permitted(const struct ticket *ticket, const struct observed_access *access,
                         uint64_t address, struct kerf_span *known)
{
    if (span_permits(known, access, address))
        return true;
    if (kerf_table_at_or_above(ticket->table, address, known) && known->start <= address)
        return span_permits(known, access, address) ||
               kerf_table_permitted(ticket->table, address, access->size, access->operation) ==
                   access->size;
    struct observed_memory memory;
    if (!find_unlisted(ticket, address, &memory))
        return false;
    struct kerf_span span = {memory.address, memory.address + memory.size, KERF_PERMIT_ALL};
    /* Only a variable is sure to outlast the launch. */
    if (memory.owner == OBSERVED_VARIABLE)
        *known = span;
    if (memory.owner == OBSERVED_HEAP_BLOCK)
        explain_remember_malloc(address, &memory);
    return span_permits(&span, access, address);
}

static uint32_t check_each_lane(struct watched_block *block, const struct observed_access *access,
                                struct kerf_span *known)
{
    uint32_t misaligned = 0, refused = 0;
    lanes_for_each(lane, access->lanes)
    {
        if (access->addresses[lane] & (access->size - 1))
            misaligned |= 1u << lane;
        else if (!is_permitted(block->launch->ticket, access, access->addresses[lane], known))
            refused |= 1u << lane;
    }
    if (misaligned) {
        struct finding finding =
            watch_access_finding(block, FINDING_MISALIGNED, access, misaligned);
        explain_address(&finding);
        finding_report_access(&finding);
    }
    if (refused) {
        struct finding finding =
            watch_access_finding(block, FINDING_OUT_OF_BOUNDS, access, refused);
        explain_refusal(&finding);
        finding_report_access(&finding);
    }
    return access->lanes & ~(misaligned | refused);
}

static void mark_window(uint64_t address, uint64_t start, uint64_t end)
{
    uint64_t window = address - address % UNTRACKED_WINDOW;
    start = max_u64(start, window);
    shadow_set(start, min_u64(end, window + UNTRACKED_WINDOW) - start);
}

/* Whether clear bits at `address` mean that nothing has written there. */
static bool is_tracked(const struct ticket *ticket, uint64_t address)
{
    struct block block;
    struct observed_memory memory;
    bool known = blocks_find(LEVEL_ALLOCATION, address, &block) && block_holds(&block, address) &&
                 !ticket_sees_freed(ticket, &block);
    if (known && block.born > ticket->tick)
        return false;
    if (known && !block.tracked)
        mark_window(address, block.address, block_end(&block));
    else if (!known && checker.device->find(address, &memory) &&
             memory.owner != OBSERVED_ALLOCATION)
        mark_window(address, memory.address, memory.address + memory.size);
    return known && block.tracked;
}

static void find_unwritten(struct watched_block *block, const struct observed_access *access,
                           uint32_t lanes)
{
    uint32_t unwritten = 0;
    lanes_for_each(lane, lanes) if (!shadow_all_set(&access->addresses[lane], 1, access->size) &&
                                    is_tracked(block->launch->ticket, access->addresses[lane]))
        unwritten |= 1u << lane;
    if (!unwritten)
        return;
    struct finding finding =
        watch_access_finding(block, FINDING_UNINITIALISED_READ, access, unwritten);
    finding.padding = true;
    lanes_for_each(lane, unwritten) finding.padding &=
        shadow_looks_padded(access->addresses[lane], access->addresses[lane] + access->size);
    explain_address(&finding);
    finding_report_access(&finding);
}

static void follow_scattered(struct watched_block *block, const struct observed_access *access,
                             const uint64_t *addresses)
{
    if (access->operation != OBSERVED_WRITE) {
        if (shadow_all_set(addresses, OBSERVED_LANES, access->size))
            return;
        find_unwritten(block, access, access->lanes);
    }
    if (access->operation != OBSERVED_READ)
        shadow_set_each(addresses, OBSERVED_LANES, access->size);
}

static void follow_lanes(struct watched_block *block, const struct observed_access *access,
                         uint32_t lanes)
{
    if (access->operation != OBSERVED_WRITE)
        find_unwritten(block, access, lanes);
    if (access->operation != OBSERVED_READ)
        lanes_for_each(lane, lanes) shadow_set_each(&access->addresses[lane], 1, access->size);
}

/* Deals with a whole warp at consecutive addresses, unless anything about it needs a closer look.
 */
static inline bool pass_run(const struct kerf_span *known, const struct observed_access *access)
{
    uint64_t start = access->addresses[0], size = (uint64_t)access->size * OBSERVED_LANES;
    if (access->lanes != ALL_LANES || !span_permits(known, access, start) ||
        size > known->end - start || start & (access->size - 1))
        return false;
    if (!checker_wants(CHECK_UNINITIALISED))
        return true;
    if (access->operation != OBSERVED_WRITE)
        return shadow_find(start, start + size, false) == start + size;
    shadow_set(start, size);
    return true;
}

VECTORISED uint32_t watch_global(struct watched_block *block, const struct observed_access *access,
                                 const uint64_t *addresses)
{
    struct kerf_span *known = &block->known[access->site % KNOWN_SPANS];
    uint32_t lanes = access->lanes;
    if (lanes_adjoin(addresses, access->size) && pass_run(known, access))
        return lanes;
    if (UNLIKELY(!(known->permissions & access->operation) ||
                 !lanes_fit(addresses, access->size, known->start, known->end)))
        lanes = check_each_lane(block, access, known);
    if (!checker_wants(CHECK_UNINITIALISED))
        return lanes;
    if (LIKELY(lanes == access->lanes))
        follow_scattered(block, access, addresses);
    else
        follow_lanes(block, access, lanes);
    return lanes;
}
