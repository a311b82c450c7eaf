/* Atomic operations and mbarriers. Shared memory belongs to one thread, so it needs no locking. */
#include "soft/engine/lanes/math.h"
#include "soft/engine/run/access.h"

static bool resolve(struct access *access, const struct op *op, const char *regs, struct warp *warp)
{
    access_begin(access, op, regs, warp, 0, op->with.offset);
    access->operation = OBSERVED_ATOMIC;
    if (!access_resolve(access, warp))
        return false;
    if (!access->local_lanes)
        return true;
    uint32_t lane = first_lane(access->local_lanes);
    return warp_fault(warp, EXEC_INVALID_ADDRESS_SPACE,
                      (struct fault_place){op, lane, access->addresses[lane]},
                      "an atomic operation on local memory");
}

static uint64_t add_halves(uint64_t a, uint64_t b, bool is_bf16)
{
    uint64_t sums = 0;
    for (int shift = 0; shift < 32; shift += 16) {
        u32 x = a >> shift & 0xffff, y = b >> shift & 0xffff;
        sums |= (is_bf16 ? bf16_from_f32(fma_to_odd(as_f32(x << 16), 1, as_f32(y << 16)))
                         : f16_from_f32(f32_from_f16(x) + f32_from_f16(y)))
                << shift;
    }
    return sums;
}

static uint64_t add_floats(uint64_t a, uint64_t b, uint32_t size, bool shared)
{
    if (size == sizeof(f64))
        return f64_bits(as_f64(a) + as_f64(b));
    /* The hardware flushes subnormal numbers in global memory only. */
    return f32_bits(shared ? as_f32(a) + as_f32(b) : flush(flush(as_f32(a)) + flush(as_f32(b))));
}

static inline uint64_t combine(struct transfer transfer, uint64_t old, uint64_t b, uint64_t c,
                               bool shared)
{
    unsigned spare = 64 - 8 * transfer.element;
    b = b << spare >> spare;
    switch ((enum atomic_variant)transfer.variant) {
    case ATOMIC_ADD:
        return old + b;
    case ATOMIC_AND:
        return old & b;
    case ATOMIC_OR:
        return old | b;
    case ATOMIC_XOR:
        return old ^ b;
    case ATOMIC_EXCHANGE:
        return b;
    case ATOMIC_COMPARE_EXCHANGE:
        return old == b ? c : old;
    case ATOMIC_INCREMENT:
        return old >= b ? 0 : old + 1;
    case ATOMIC_DECREMENT:
        return old == 0 || old > b ? b : old - 1;
    case ATOMIC_MIN:
        return min_u64(old, b);
    case ATOMIC_MAX:
        return max_u64(old, b);
    case ATOMIC_SIGNED_MIN:
        return (int64_t)(old << spare) < (int64_t)(b << spare) ? old : b;
    case ATOMIC_SIGNED_MAX:
        return (int64_t)(old << spare) > (int64_t)(b << spare) ? old : b;
    case ATOMIC_ADD_FLOAT:
        return add_floats(old, b, transfer.element, shared);
    default:
        return add_halves(old, b, transfer.variant == ATOMIC_ADD_BF16);
    }
}

/* Lanes in a row that name one address make one update, since that is where the cost lies. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` declares
#define DEFINE_UPDATE(type)                                                                        \
    static void update_##type(const struct op *op, char *regs, uint32_t lanes, type *memory,       \
                              bool shared, uint64_t *olds)                                         \
    {                                                                                              \
        type seen = __atomic_load_n(memory, __ATOMIC_RELAXED), value;                              \
        do {                                                                                       \
            value = seen;                                                                          \
            for_each_lane (lane, lanes) {                                                          \
                olds[lane] = value;                                                                \
                value = combine(op->mode.transfer, value, op_input(op, regs, 1, lane),             \
                                op->ins > 2 ? op_input(op, regs, 2, lane) : 0, shared);            \
            }                                                                                      \
        } while (!shared && !__atomic_compare_exchange_n(memory, &seen, value, true,               \
                                                         __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));     \
        if (shared)                                                                                \
            *memory = value;                                                                       \
    }
DEFINE_UPDATE(uint16_t)
DEFINE_UPDATE(uint32_t)
DEFINE_UPDATE(uint64_t)
// NOLINTEND(bugprone-macro-parentheses)

OP_HANDLER(op_atomic)
{
    struct access access;
    if (!resolve(&access, op, regs, warp))
        return NULL;
    uint64_t olds[LANES] = {0};
    for (uint32_t rest = access.lanes; rest;) {
        void *memory = access.memory[first_lane(rest)];
        uint32_t lanes = 0;
        for (; rest && access.memory[first_lane(rest)] == memory; rest &= rest - 1)
            lanes |= rest & -rest;
        bool shared = access.shared_lanes & lanes;
        if (access.size == sizeof(uint32_t))
            update_uint32_t(op, regs, lanes, memory, shared, olds);
        else if (access.size == sizeof(uint64_t))
            update_uint64_t(op, regs, lanes, memory, shared, olds);
        else
            update_uint16_t(op, regs, lanes, memory, shared, olds);
    }
    if (op->outs)
        for_each_lane (lane, warp->active)
            slot_write(regs, op->slots[0], lane, olds[lane]);
    return op + 1;
}

/* Atomic among kernels of this process, and against their plain 16-byte accesses. */
OP_HANDLER(op_atomic_128)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct access access;
    if (!resolve(&access, op, regs, warp))
        return NULL;
    pthread_mutex_lock(&lock);
    for_each_lane (lane, warp->active) {
        uint64_t old[ACCESS_MAX_BYTES / sizeof(uint64_t)], in[4];
        for (uint32_t i = 0; i < ARRAY_SIZE(in); i++)
            in[i] = op_input(op, regs, 1 + i, lane);
        access_read(&access, lane, old);
        if (op->mode.transfer.variant == ATOMIC_EXCHANGE || (old[0] == in[0] && old[1] == in[1]))
            access_write(&access, lane, in + 2);
        slot_write(regs, op->slots[0], lane, old[0]);
        slot_write(regs, op->slots[1], lane, old[1]);
    }
    pthread_mutex_unlock(&lock);
    return op + 1;
}

struct mbarrier {
    uint64_t pending : 20;
    uint64_t expected : 20;
    uint64_t transactions : 23;
    uint64_t phase : 1;
};

static uint64_t step_mbarrier(struct mbarrier *barrier, enum mbarrier_variant variant,
                              uint64_t operand)
{
    uint64_t before;
    memcpy(&before, barrier, sizeof before);
    if (variant == MBARRIER_TEST || variant == MBARRIER_TEST_PARITY)
        return barrier->phase != (variant == MBARRIER_TEST ? operand >> 63 : operand & 1);
    if (variant == MBARRIER_INIT || variant == MBARRIER_INVALIDATE) {
        *barrier = (struct mbarrier){.pending = operand, .expected = operand};
        return 0;
    }
    if (variant == MBARRIER_EXPECT || variant == MBARRIER_COMPLETE)
        barrier->transactions += variant == MBARRIER_EXPECT ? operand : -operand;
    else
        barrier->pending -= operand;
    if (variant == MBARRIER_ARRIVE_DROP)
        barrier->expected -= operand;
    if (barrier->pending == 0 && barrier->transactions == 0) {
        barrier->phase ^= 1;
        barrier->pending = barrier->expected;
    }
    return before;
}

OP_HANDLER(op_mbarrier)
{
    struct access access;
    enum mbarrier_variant variant = op->mode.transfer.variant;
    access_begin(&access, op, regs, warp, 0, op->with.offset);
    access.operation = variant == MBARRIER_INIT ? OBSERVED_WRITE : OBSERVED_ATOMIC;
    if (!access_resolve(&access, warp))
        return NULL;
    for_each_lane (lane, warp->active) {
        uint64_t result = 1; /* a vetoed test must not wait for ever */
        if (access.lanes & ~access.shared_lanes & LANE_BIT(lane))
            return warp_fault(warp, EXEC_INVALID_ADDRESS_SPACE,
                              (struct fault_place){op, lane, access.addresses[lane]},
                              "an mbarrier outside shared memory");
        if (access.lanes & LANE_BIT(lane))
            result =
                step_mbarrier((void *)access.memory[lane], variant, op_input(op, regs, 1, lane));
        if (op->outs)
            slot_write(regs, op->slots[0], lane, result);
    }
    return op + 1;
}
