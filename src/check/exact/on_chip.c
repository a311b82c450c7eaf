/* Accesses to shared and local memory. */
#include <string.h>

#include "check/exact/watch.h"

static void report(const struct watched_block *block, enum finding_kind kind,
                   const struct observed_access *access, uint32_t lanes, uint64_t start,
                   uint64_t end)
{
    if (!lanes)
        return;
    struct finding finding = watch_access_finding(block, kind, access, lanes);
    finding.object =
        (struct block){.kind = access->space == OBSERVED_SHARED ? BLOCK_SHARED : BLOCK_LOCAL,
                       .address = start,
                       .size = end - start};
    finding_report_access(&finding);
}

static uint32_t check_each_lane(const struct watched_block *block,
                                const struct observed_access *access, uint64_t start, uint64_t end)
{
    uint32_t misaligned = 0, outside = 0;
    lanes_for_each(lane, access->lanes)
    {
        uint64_t address = access->addresses[lane];
        if (address & (access->size - 1))
            misaligned |= 1u << lane;
        else if (address < start || address >= end || access->size > end - address)
            outside |= 1u << lane;
    }
    report(block, FINDING_MISALIGNED, access, misaligned, start, end);
    report(block, FINDING_OUT_OF_BOUNDS, access, outside, start, end);
    return access->lanes & ~(misaligned | outside);
}

VECTORISED uint32_t watch_local(struct watched_block *block, const struct observed_access *access,
                                const uint64_t *addresses)
{
    if (LIKELY(lanes_fit(addresses, access->size, access->local_start, access->local_end)))
        return access->lanes;
    return check_each_lane(block, access, access->local_start, access->local_end);
}

/* Inlined for the usual size, where the copies become single loads and stores. */
static inline uint32_t follow_writes(uint8_t *written, const uint64_t *addresses, uint32_t lanes,
                                     enum observed_operation operation, size_t size)
{
    static const uint8_t ones[64] = {[0 ... 63] = 1};
    uint32_t unwritten = 0;
    if (operation != OBSERVED_WRITE)
        lanes_for_each(lane, lanes) unwritten |=
            (uint32_t)(memcmp(written + addresses[lane], ones, size) != 0) << lane;
    if (operation != OBSERVED_READ)
        lanes_for_each(lane, lanes) memcpy(written + addresses[lane], ones, size);
    return unwritten;
}

/* False where the device must show the access again, now that it is to follow values. */
static bool check_written(struct watched_block *block, const struct observed_access *access,
                          uint32_t lanes)
{
    uint8_t *written = block->observed.shared_written;
    const uint64_t *addresses = access->addresses;
    /* Cooperative groups set up their barriers bit by bit, with atomics that release.
     */
    bool sets_up = access->operation == OBSERVED_ATOMIC && block->just_fenced >> access->warp & 1;
    block->just_fenced &= ~(1u << access->warp);
    enum observed_operation operation = sets_up ? OBSERVED_WRITE : access->operation;
    uint32_t unwritten = access->size == sizeof(uint32_t)
                             ? follow_writes(written, addresses, lanes, operation, sizeof(uint32_t))
                             : follow_writes(written, addresses, lanes, operation, access->size);
    if (!unwritten || (access->followed && block->observed.follows_values))
        return true;
    if (access->followed && lanes == access->lanes) {
        block->observed.follows_values = true;
        return false;
    }
    report(block, FINDING_UNINITIALISED_READ, access, unwritten, 0, block->shared_bytes);
    return true;
}

void watch_use(void *state, const struct observed_use *use)
{
    const struct watched_block *block = state;
    const struct observed_launch *launch = block->launch->observed;
    bool is_outside = use->address + use->size > block->shared_bytes;
    struct finding finding = watch_finding(
        block, is_outside ? FINDING_OUT_OF_BOUNDS : FINDING_UNINITIALISED_READ, use->read_site,
        use->thread / OBSERVED_LANES, 1u << use->thread % OBSERVED_LANES);
    finding.actor.operation = OBSERVED_READ;
    finding.has_address = true;
    finding.space = OBSERVED_SHARED;
    finding.address = use->address;
    finding.size = use->size;
    finding.object = (struct block){.kind = BLOCK_SHARED, .size = block->shared_bytes};
    struct observed_place place = launch->locate(launch, use->site);
    finding_report(&finding, "shared read of %u byte%s at 0x%x %s, and %sline %u acts on the value",
                   use->size, use->size == 1 ? "" : "s", use->address,
                   is_outside ? "is out of bounds" : "uses uninitialised memory",
                   place.file ? "" : "PTX ", place.file ? place.line : place.ptx_line);
}

/*
 * A compiler may widen a load past the end, as far as its alignment goes. The spare bytes are never
 * written, so such a load is a finding only if they are used.
 */
static bool is_widened(const struct watched_block *block, const struct observed_access *access,
                       const uint64_t *addresses)
{
    return access->followed &&
           lanes_fit(addresses, access->size, 0, align_up(block->shared_bytes, access->size));
}

VECTORISED uint32_t watch_shared(struct watched_block *block, const struct observed_access *access,
                                 const uint64_t *addresses)
{
    uint32_t size = block->shared_bytes, lanes = access->lanes;
    bool fits = lanes_fit(addresses, access->size, 0, size);
    bool widened = !fits && is_widened(block, access, addresses);
    if (UNLIKELY(!fits && !widened))
        lanes = check_each_lane(block, access, 0, size);
    if (!block->shared_all_written || widened) {
        if (access->operation == OBSERVED_WRITE && lanes == ALL_LANES &&
            lanes_adjoin(addresses, access->size))
            memset(block->observed.shared_written + addresses[0], 1, access->size * OBSERVED_LANES);
        else if (!check_written(block, access, lanes))
            return 0;
    }
    if (block->races.cells)
        races_access(block, access, lanes);
    return lanes;
}
