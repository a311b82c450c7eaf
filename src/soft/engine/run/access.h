/*
 * Memory accesses in full generality: any space, any size, observed or not, with their faults. No
 * handler touches memory at an address that has not passed through here or the kits' own checks.
 */
#ifndef KERF_SOFT_ENGINE_RUN_ACCESS_H
#define KERF_SOFT_ENGINE_RUN_ACCESS_H

#include "cuda/ptx/ptx.h"
#include "soft/engine/run/machine.h"

#define ACCESS_MAX_BYTES 32

struct access {
    const struct op *op;
    enum ptx_space space; /* generic, global, shared or local */
    enum observed_operation operation;
    uint32_t size; /* a power of two up to ACCESS_MAX_BYTES, and the alignment */
    uint32_t lanes;
    uint64_t addresses[LANES];
    const uint64_t *values; /* for the observer, of a scalar store */

    /* What access_resolve() finds. It also takes vetoed lanes out of `lanes`. */
    char *memory[LANES];
    uint32_t shared_lanes, local_lanes;
};

/* The space that a generic address lies in. It becomes an offset into that space. */
enum ptx_space access_narrow(uint64_t *address);

/* Starts an access of the active lanes, with the addresses in the input `index`, plus `offset`. */
void access_begin(struct access *access, const struct op *op, const char *regs,
                  const struct warp *warp, uint32_t index, uint64_t offset);
/* False after a fault. */
bool access_resolve(struct access *access, struct warp *warp);
/* Each moves `size` bytes. A lane that is not in `lanes` reads zeros and writes nothing. */
void access_read(const struct access *access, uint32_t lane, void *bytes);
void access_write(const struct access *access, uint32_t lane, const void *bytes);

static inline bool access_is_hidden(const struct observed_access *access, const struct run *run)
{
    uint64_t address = access->addresses[first_lane(access->lanes)];
    return (run->grid_workspace && address - run->grid_workspace < EXEC_PAGE_SIZE) ||
           address - run->launch->hidden_address < run->launch->hidden_size;
}

/* Fills in the rest of `access`, shows it to the block's observer, and returns the lanes allowed.
 */
static inline uint32_t access_report(struct observed_access *access, const struct op *op,
                                     const struct warp *warp, enum ptx_space space)
{
    const struct block *block = warp->block;
    if (UNLIKELY(block->run->hides) && access_is_hidden(access, block->run))
        return access->lanes;
    access->site = op->site;
    access->warp = warp->index;
    access->space = space == PTX_SHARED  ? OBSERVED_SHARED
                    : space == PTX_LOCAL ? OBSERVED_LOCAL
                                         : OBSERVED_GLOBAL;
    access->strong = op->mode.transfer.strong;
    access->followed = op->mode.transfer.followed;
    access->local_end = warp->frame->local_end;
    return access->lanes & observer_of(block)->access(block->observed, access);
}

/* These run a kit's load or store in its place: with the observer, or for the lanes it allowed. */
const struct op *access_observed_instead(const struct op *op, char *regs, struct warp *warp);
const struct op *access_vetoed_instead(const struct op *op, char *regs, struct warp *warp,
                                       uint32_t allowed);

/* Reads one thread's generic memory, unobserved and at any alignment. False where it cannot. */
bool access_peek(const struct warp *warp, uint32_t lane, uint64_t address, void *bytes,
                 size_t size);

/* The mode is a `transfer`, and `with.offset` is added to the address. */
op_handler op_load;   /* address -> elements */
op_handler op_store;  /* address, elements */
op_handler op_atomic; /* address, operand, second operand -> the old value */
/* Address, two words to compare, two to store -> the two old ones. */
op_handler op_atomic_128;
/* Shared address, global address, bytes to read. The rest of `transfer.element` becomes zero. */
op_handler op_copy;
op_handler op_fence; /* a mode other than 0 also orders earlier stores before later loads */

enum atomic_variant {
    ATOMIC_ADD,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE_EXCHANGE,
    ATOMIC_INCREMENT,
    ATOMIC_DECREMENT,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_SIGNED_MIN,
    ATOMIC_SIGNED_MAX,
    ATOMIC_ADD_FLOAT, /* f32 or f64 */
    ATOMIC_ADD_F16,   /* one or two of them, like the next */
    ATOMIC_ADD_BF16,
};

enum mbarrier_variant {
    MBARRIER_INIT,
    MBARRIER_INVALIDATE,
    MBARRIER_ARRIVE,
    MBARRIER_ARRIVE_DROP,
    MBARRIER_EXPECT,
    MBARRIER_COMPLETE,
    MBARRIER_TEST,
    MBARRIER_TEST_PARITY,
};

/* Where the 64 bits of an mbarrier, and of the state that an arrival returns, keep this. */
#define MBARRIER_PENDING_MASK 0xfffff

op_handler op_mbarrier; /* address, operand -> state, or the predicate of a test */

#endif
