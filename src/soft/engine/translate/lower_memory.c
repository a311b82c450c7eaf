/* Loads, stores, copies and fences. */
#include "soft/engine/run/access.h"
#include "soft/engine/translate/lower.h"

#define STORED_TYPES (PLAIN_TYPES | BYTE_TYPES | HALF_TYPES | TYPE(B128))
#define SCOPES "cta gpu sys cluster"

struct ordering take_memory_order(struct builder *b)
{
    enum {
        ACQUIRE,
        RELEASE,
        BOTH,
        WEAK
    };
    int order = take_choice(b, "acquire release acq_rel weak relaxed volatile");
    take_choice(b, SCOPES);
    take(b, "mmio");
    /* The cache policy is the last operand. */
    if (take(b, "L2::cache_hint") && b->instruction->operand_count)
        take_operand(b, min_u64(b->instruction->operand_count - 1, NODE_MAX_INS));
    take_prefixed(b, "L1::");
    take_prefixed(b, "L2::");
    return (struct ordering){.strong = order >= 0 && order != WEAK,
                             .acquires = order == ACQUIRE || order == BOTH,
                             .releases = order == RELEASE || order == BOTH};
}

void emit_fence(struct builder *b, bool needed)
{
    if (needed)
        EMIT(b, .run = op_fence);
}

void emit_poll(struct builder *b)
{
    b->translation->program->polls = true;
    EMIT(b, .run = op_poll);
}

static op_handler *handler_for(const struct builder *b, struct transfer transfer, bool store)
{
    const struct memory_kit *kit = b->translation->kit->memory;
    uint32_t size = transfer.element * transfer.count;
    if (transfer.count > 4 || size > 16)
        return store ? op_store : op_load;
    if (transfer.space == PTX_LOCAL && transfer.element >= sizeof(uint32_t))
        return store ? kit->store_local : kit->load_local;
    if (transfer.space == PTX_PARAM && !store)
        return kit->load_param;
    if (transfer.space == PTX_LOCAL || transfer.space == PTX_PARAM)
        return store ? op_store : op_load;
    int index = transfer.count == 1 && size >= 4 ? (size == 4 ? KIT_WORD : KIT_WIDE_WORD)
                                                 : __builtin_ctz(size);
    return (store ? kit->store : kit->load)[transfer.space == PTX_SHARED][index];
}

/* The caller must emit it next. */
static struct emission access_at(struct builder *b, struct address address,
                                 struct transfer transfer, bool store)
{
    transfer.space = address.space;
    transfer.unobserved |= address.space == PTX_PARAM;
    if (transfer.element * transfer.count > ACCESS_MAX_BYTES)
        unsupported(b);
    struct emission access = {.run = handler_for(b, transfer, store),
                              .flags = NODE_TRANSFER,
                              .with.offset = address.offset,
                              .mode.transfer = transfer,
                              .ins = {address.base ? address.base : narrow_constant(b, 0)}};
    if (b->translation->observed && !transfer.unobserved && access.run != op_load &&
        access.run != op_store) {
        EMIT(b, .run = b->translation->kit->memory->observe_next);
        access.mode.transfer.unobserved = true;
        access.mode.transfer.followed = !store;
    }
    return access;
}

void emit_load(struct builder *b, struct address address, struct transfer transfer, value *values)
{
    enum width width = transfer.element == sizeof(uint64_t) ? WIDTH_WIDE : WIDTH_NARROW;
    uint64_t offset = address.offset, room = b->symbol->function->param_bytes;
    if (address.space == PTX_PARAM && !address.base && offset <= room &&
        (uint64_t)transfer.element * transfer.count <= room - offset) {
        for (uint32_t i = 0; i < transfer.count; i++)
            values[i] =
                emit_value(b, width,
                           (struct emission){.run = op_param,
                                             .flags = NODE_PURE | NODE_ALL_LANES,
                                             .with.offset = address.offset + i * transfer.element,
                                             .mode.transfer = transfer});
        return;
    }
    struct emission load = access_at(b, address, transfer, false);
    load.flags |= load.run == op_load ? 0 : NODE_ALL_LANES;
    for (uint32_t i = 0; i < transfer.count; i++)
        values[i] = load.outs[i] = new_value(b, width);
    emit(b, &load);
}

void emit_store(struct builder *b, struct address address, struct transfer transfer,
                const value *values)
{
    struct emission store = access_at(b, address, transfer, true);
    for (uint32_t i = 0; i < transfer.count; i++)
        store.ins[1 + i] = values[i];
    emit(b, &store);
}

struct movement {
    enum ptx_type type;
    struct transfer transfer;
    struct ordering order;
    struct address address;
    bool bypasses_cache;
};

static struct movement take_movement(struct builder *b, uint32_t address_index)
{
    struct movement movement = {.type = take_type(b, 0, STORED_TYPES),
                                .order = take_memory_order(b)};
    enum ptx_space space = take_space(b);
    /* Before memory orders, programs polled with loads that skip the first cache. */
    int cache = take_choice(b, "cg cv ca cs lu wb wt");
    movement.bypasses_cache = cache == 0 || cache == 1;
    take(b, "nc");
    bool is_128 = movement.type == PTX_B128;
    movement.transfer = (struct transfer){
        .element = is_128 ? sizeof(uint64_t) : ptx_type_bits(movement.type) / 8,
        .count = is_128 ? 2 : take_vector(b),
        .strong = movement.order.strong,
        .unobserved = space == PTX_PARAM || space == PTX_CONST,
    };
    movement.address = read_address(b, take_operand(b, address_index), space);
    return movement;
}

static void lower_load(struct builder *b, int unused)
{
    struct movement movement = take_movement(b, 1);
    uint32_t count = movement.transfer.count;
    value values[NODE_MAX_OUTS];
    if (movement.order.strong || movement.bypasses_cache)
        emit_poll(b);
    emit_load(b, movement.address, movement.transfer, values);
    /* Small elements arrive extended with zeros. */
    enum ptx_type type =
        is_signed(movement.type) || ptx_type_bits(movement.type) > 16 ? movement.type : PTX_U32;
    for (uint32_t i = 0; i < count; i++) {
        if (type == PTX_B128)
            assign(b, half_of_128(b, take_operand(b, 0), i), values[i]);
        else
            write_operand(b, element(b, take_operand(b, 0), i, count), values[i], type);
    }
    emit_fence(b, movement.order.acquires);
}

static void lower_store(struct builder *b, int unused)
{
    struct movement movement = take_movement(b, 0);
    uint32_t count = movement.transfer.count;
    const struct ptx_operand *source = take_operand(b, 1);
    value values[NODE_MAX_OUTS];
    if (b->instruction->space == PTX_CONST)
        invalid(b, "constant memory cannot be written");
    for (uint32_t i = 0; i < count; i++)
        values[i] = movement.type == PTX_B128
                        ? half_of_128(b, source, i)
                        : read_operand(b, element(b, source, i, count), movement.type);
    emit_fence(b, movement.order.releases);
    emit_store(b, movement.address, movement.transfer, values);
}

static void lower_fence(struct builder *b, int is_membar)
{
    int order = take_choice(b, "sc acq_rel acquire release");
    int scope = take_choice(b, SCOPES " gl");
    /* There are no other proxies to order against. */
    if (take(b, "proxy")) {
        take_choice(b, "alias async");
        take_space(b);
    }
    take(b, "mbarrier_init");
    /* A block runs on one thread, so it sees its own accesses in order. */
    EMIT(b, .run = op_fence, .mode.bits = (is_membar || order == 0) && scope != 0);
}

static void lower_copy(struct builder *b)
{
    take_memory_order(b);
    need_choice(b, "ca cg");
    if (take_space(b) != PTX_SHARED || !take(b, "global"))
        unsupported(b);
    uint64_t size = immediate(b, 2);
    if (size != 4 && size != 8 && size != 16)
        invalid(b, "it copies 4, 8 or 16 bytes");
    value wanted = narrow_constant(b, size);
    if (b->instruction->operand_count > 3 && !(b->taken_operands & 1U << 3)) {
        const struct ptx_operand *limit = take_operand(b, 3);
        bool ignores = limit->kind == PTX_OPERAND_REGISTER &&
                       b->body->registers[limit->index].type == PTX_PRED;
        wanted = ignores ? choose(b, input(b, 3, PTX_PRED), narrow_constant(b, 0), wanted)
                         : input(b, 3, PTX_U32);
    }
    struct address to = read_address(b, take_operand(b, 0), PTX_SHARED);
    struct address from = read_address(b, take_operand(b, 1), PTX_GLOBAL);
    if (to.space != PTX_SHARED || from.space != PTX_GLOBAL)
        invalid(b, "it copies from global to shared memory");
    EMIT(b, .run = op_copy, .mode.transfer = {.space = PTX_SHARED, .element = size, .count = 1},
         .ins = {flat_address(b, to), flat_address(b, from), wanted});
}

/* Copies are complete at once, so there is never anything to wait for. */
static void lower_async(struct builder *b, int unused)
{
    need_choice(b, "async");
    if (take(b, "wait_group"))
        immediate(b, 0);
    else if (take(b, "mbarrier"))
        lower_copy_arrival(b);
    else if (take_choice(b, "commit_group wait_all") < 0)
        lower_copy(b);
}

/* Advice about caches and scheduling, which changes no result. */
static void lower_hint(struct builder *b, int has_result)
{
    take_prefixed(b, "");
    take_space(b);
    for (uint32_t i = 0; i < b->instruction->type_count; i++)
        take_type(b, i, ANY_TYPE);
    for (uint32_t i = 0; i < b->instruction->operand_count && i < NODE_MAX_INS; i++)
        take_operand(b, i);
    if (has_result)
        output(b, constant(b, WIDTH_WIDE, 0), PTX_B64);
}

const struct lowering memory_lowerings[] = {
    {"ld", ANY_TYPE, lower_load, 0},
    {"ldu", ANY_TYPE, lower_load, 0},
    {"st", ANY_TYPE, lower_store, 0},
    {"membar", ANY_TYPE, lower_fence, true},
    {"fence", ANY_TYPE, lower_fence, false},
    {"cp", ANY_TYPE, lower_async, 0},
    {"prefetch", ANY_TYPE, lower_hint, false},
    {"prefetchu", ANY_TYPE, lower_hint, false},
    {"applypriority", ANY_TYPE, lower_hint, false},
    {"discard", ANY_TYPE, lower_hint, false},
    {"pmevent", ANY_TYPE, lower_hint, false},
    {"setmaxnreg", ANY_TYPE, lower_hint, false},
    {"griddepcontrol", ANY_TYPE, lower_hint, false},
    {"createpolicy", ANY_TYPE, lower_hint, true},
    {0},
};
