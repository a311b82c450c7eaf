/* Atomic operations and mbarriers. */
#include "soft/engine/run/access.h"
#include "soft/engine/translate/lower.h"

#define ATOMIC_TYPES (BIT_TYPES | WORD_TYPES | TYPE(U64) | TYPE(S64) | FLOAT_TYPES | TYPE(B128))

static enum atomic_variant take_variant(struct builder *b, enum ptx_type type)
{
    enum atomic_variant variant = need_choice(b, "add and or xor exch cas inc dec min max");
    if (is_signed(type) && (variant == ATOMIC_MIN || variant == ATOMIC_MAX))
        return variant == ATOMIC_MIN ? ATOMIC_SIGNED_MIN : ATOMIC_SIGNED_MAX;
    if (type == PTX_B128 && variant != ATOMIC_EXCHANGE && variant != ATOMIC_COMPARE_EXCHANGE)
        unsupported(b);
    if (!is_among(type, FLOAT_TYPES))
        return variant;
    if (variant != ATOMIC_ADD)
        unsupported(b);
    take(b, "noftz");
    return part_type(type) == PTX_F16    ? ATOMIC_ADD_F16
           : part_type(type) == PTX_BF16 ? ATOMIC_ADD_BF16
                                         : ATOMIC_ADD_FLOAT;
}

static struct emission atomic_at(struct builder *b, op_handler *run, struct address address,
                                 uint32_t size, unsigned variant)
{
    if (address.space == PTX_PARAM || address.space == PTX_LOCAL)
        invalid(b, "it works only on global and shared memory");
    return (struct emission){
        .run = run,
        .with.offset = address.offset,
        .mode.transfer = {.space = address.space,
                          .element = size,
                          .count = 1,
                          .strong = true,
                          .variant = variant},
        .ins = {address.base},
    };
}

static void emit_atomic_128(struct builder *b, struct address address, enum atomic_variant variant)
{
    struct emission atomic = atomic_at(b, op_atomic_128, address, 16, variant);
    for (int half = 0; half < 2; half++) {
        atomic.outs[half] = new_value(b, WIDTH_WIDE);
        atomic.ins[1 + half] = half_of_128(b, take_operand(b, 2), half);
        atomic.ins[3 + half] =
            half_of_128(b, take_operand(b, variant == ATOMIC_EXCHANGE ? 2 : 3), half);
    }
    emit(b, &atomic);
    for (int half = 0; half < 2; half++)
        assign(b, half_of_128(b, take_operand(b, 0), half), atomic.outs[half]);
}

/* The elements of a vector are atomic one by one. */
static void emit_atomics(struct builder *b, struct address address, enum atomic_variant variant,
                         enum ptx_type type, int returns)
{
    uint32_t count = take_vector(b), size = ptx_type_bits(type) / 8;
    bool wanted = returns && is_used(b, take_operand(b, 0));
    value olds[NODE_MAX_OUTS];
    for (uint32_t i = 0; i < count; i++) {
        struct emission atomic = atomic_at(b, op_atomic, address, size, variant);
        atomic.with.offset = (int64_t)((uint64_t)address.offset + i * size);
        atomic.ins[1] = read_operand(b, element(b, take_operand(b, returns + 1), i, count), type);
        if (variant == ATOMIC_COMPARE_EXCHANGE)
            atomic.ins[2] = input(b, returns + 2, type);
        if (!wanted && variant == ATOMIC_ADD && size == 4 && address.space == PTX_SHARED &&
            !b->translation->observed)
            atomic.run = b->translation->kit->memory->count_shared;
        olds[i] = atomic.outs[0] = wanted ? new_value(b, width_for(type)) : 0;
        emit(b, &atomic);
    }
    for (uint32_t i = 0; i < count && wanted; i++)
        write_operand(b, element(b, take_operand(b, 0), i, count), olds[i], type);
}

static void lower_atomic(struct builder *b, int returns)
{
    enum ptx_type type = take_type(b, 0, ATOMIC_TYPES);
    enum atomic_variant variant = take_variant(b, type);
    struct ordering order = take_memory_order(b);
    struct address address = read_address(b, take_operand(b, returns), take_space(b));
    if (returns && is_used(b, take_operand(b, 0)))
        emit_poll(b);
    emit_fence(b, order.releases);
    if (type == PTX_B128)
        emit_atomic_128(b, address, variant);
    else
        emit_atomics(b, address, variant, type, returns);
    emit_fence(b, order.acquires);
}

static value emit_mbarrier(struct builder *b, uint32_t address_index, enum mbarrier_variant variant,
                           value operand, enum width result)
{
    struct address address = read_address(b, take_operand(b, address_index), take_space(b));
    struct emission step = atomic_at(b, op_mbarrier, address, sizeof(uint64_t), variant);
    step.ins[1] = operand;
    step.outs[0] = result ? new_value(b, result) : 0;
    /* Only an observer needs these, since the block is one thread. */
    emit_fence(b, b->translation->observed);
    emit(b, &step);
    emit_fence(b, b->translation->observed);
    return step.outs[0];
}

void lower_copy_arrival(struct builder *b)
{
    need_choice(b, "arrive");
    take_type(b, 0, TYPE(B64));
    /* Without .noinc it first adds the arrival that it then makes. */
    emit_mbarrier(b, 0, MBARRIER_ARRIVE, narrow_constant(b, take(b, "noinc")), WIDTH_NONE);
}

static void lower_arrival(struct builder *b, enum mbarrier_variant variant)
{
    value count = narrow_constant(b, 1);
    take(b, "noComplete");
    if (take(b, "expect_tx"))
        emit_mbarrier(b, 1, MBARRIER_EXPECT, input(b, 2, PTX_U32), WIDTH_NONE);
    else if (b->instruction->operand_count > 2)
        count = input(b, 2, PTX_U32);
    output(b, emit_mbarrier(b, 1, variant, count, WIDTH_WIDE), PTX_B64);
}

static void lower_wait(struct builder *b)
{
    bool by_parity = take(b, "parity");
    if (b->instruction->operand_count > 3)
        take_operand(b, 3); /* how long it may block; it never does */
    emit_poll(b);
    value phase = input(b, 2, by_parity ? PTX_U32 : PTX_B64);
    output(b,
           emit_mbarrier(b, 1, by_parity ? MBARRIER_TEST_PARITY : MBARRIER_TEST, phase,
                         WIDTH_PREDICATE),
           PTX_PRED);
}

static void lower_mbarrier(struct builder *b, int unused)
{
    enum {
        PENDING_COUNT = MBARRIER_TEST + 2
    };
    int variant = need_choice(
        b, "init inval arrive arrive_drop expect_tx complete_tx test_wait try_wait pending_count");
    take_type(b, 0, TYPE(B64));
    take_memory_order(b);
    if (variant == PENDING_COUNT)
        output(b, bit_and(b, input(b, 1, PTX_U32), narrow_constant(b, MBARRIER_PENDING_MASK)),
               PTX_U32);
    else if (variant >= MBARRIER_TEST)
        lower_wait(b);
    else if (variant == MBARRIER_ARRIVE || variant == MBARRIER_ARRIVE_DROP)
        lower_arrival(b, variant);
    else
        emit_mbarrier(b, 0, variant,
                      variant == MBARRIER_INVALIDATE ? narrow_constant(b, 0) : input(b, 1, PTX_U32),
                      WIDTH_NONE);
}

const struct lowering atomic_lowerings[] = {
    {"atom", ANY_TYPE, lower_atomic, true},
    {"red", ANY_TYPE, lower_atomic, false},
    {"mbarrier", ANY_TYPE, lower_mbarrier, 0},
    {0},
};
