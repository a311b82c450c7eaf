#include "soft/engine/run/access.h"

#include <inttypes.h>

#define WORD sizeof(uint32_t)

static const char *verb_of(const struct access *access)
{
    if (access->operation == OBSERVED_ATOMIC)
        return "an atomic operation";
    return access->operation == OBSERVED_READ ? "a read" : "a write";
}

void access_begin(struct access *access, const struct op *op, const char *regs,
                  const struct warp *warp, uint32_t index, uint64_t offset)
{
    access->op = op;
    access->space = op->mode.transfer.space;
    access->size = op->mode.transfer.element * op->mode.transfer.count;
    access->lanes = warp->active;
    access->values = NULL;
    uint32_t slot = op->slots[op->outs + index];
    const void *bases = regs + SLOT_OFFSET(slot);
    if (SLOT_WIDTH(slot) == WIDTH_WIDE)
        for (int lane = 0; lane < LANES; lane++)
            access->addresses[lane] = ((const uint64_t *)bases)[lane] + offset;
    else
        for (int lane = 0; lane < LANES; lane++)
            access->addresses[lane] = (uint32_t)(((const uint32_t *)bases)[lane] + offset);
}

enum ptx_space access_narrow(uint64_t *address)
{
    uint64_t window = *address & ~(uint64_t)UINT32_MAX;
    if (window != SHARED_WINDOW && window != LOCAL_WINDOW && window != PARAM_WINDOW)
        return PTX_GLOBAL;
    *address -= window;
    return window == SHARED_WINDOW ? PTX_SHARED : window == LOCAL_WINDOW ? PTX_LOCAL : PTX_PARAM;
}

static uint64_t extent_of(const struct warp *warp, enum ptx_space space)
{
    if (space == PTX_SHARED)
        return warp->shared_bytes;
    return space == PTX_LOCAL ? warp->frame->local_end : warp->block->run->param_bytes;
}

/* For bytes that lie in one page. NULL where they may not be touched. */
static inline char *find(const struct warp *warp, enum ptx_space space, uint32_t lane,
                         uint64_t address, uint32_t size, unsigned permission)
{
    if (space == PTX_GLOBAL)
        return space_allows(warp->space, address, permission) ? (char *)address : NULL;
    if (address > UINT32_MAX || address + size > extent_of(warp, space))
        return NULL;
    if (space == PTX_SHARED)
        return warp->shared + address;
    if (space == PTX_LOCAL)
        return (char *)local_word(warp, address, lane) + address % WORD;
    return permission == EXEC_READ ? (char *)warp->block->run->launch->params + address : NULL;
}

static bool fail(const struct access *access, struct warp *warp, enum ptx_space space,
                 uint32_t lane)
{
    uint64_t address = access->addresses[lane];
    struct fault_place place = {access->op, lane, address};
    const char *verb = verb_of(access), *name = ptx_space_name(space);
    if (address % access->size)
        warp_fault(warp, EXEC_MISALIGNED_ADDRESS, place,
                   "%s of %u bytes at the %s address 0x%" PRIx64 ", which is not a multiple of %u",
                   verb, access->size, name, address, access->size);
    else if (space == PTX_GLOBAL)
        warp_fault(warp, EXEC_ILLEGAL_ADDRESS, place,
                   "%s of %u bytes at 0x%" PRIx64 ", which is %s (kerf check tells more)", verb,
                   access->size, address,
                   space_allows(warp->space, address, EXEC_READ) ? "read-only"
                                                                 : "not device memory");
    else
        warp_fault(warp, EXEC_ILLEGAL_ADDRESS, place,
                   "%s of %u bytes at offset %" PRIu64 " of %s memory, which has %" PRIu64 " bytes",
                   verb, access->size, address, name,
                   space == PTX_SHARED ? warp->block->run->shared_bytes : extent_of(warp, space));
    return false;
}

static uint32_t observe(const struct access *access, const struct warp *warp, enum ptx_space space,
                        uint32_t lanes)
{
    if (space == PTX_PARAM || access->op->mode.transfer.unobserved)
        return lanes;
    struct observed_access observed = {
        .lanes = lanes,
        .size = access->size,
        .operation = access->operation,
        .addresses = access->addresses,
        .values = access->values,
    };
    return access_report(&observed, access->op, warp, space);
}

static inline bool resolve_in(struct access *access, struct warp *warp, enum ptx_space space,
                              uint32_t lanes)
{
    if (!lanes)
        return true;
    if (UNLIKELY(warp->block->observed)) {
        access->lanes &= ~lanes | observe(access, warp, space, lanes);
        lanes &= access->lanes;
    }
    if (space == PTX_SHARED)
        access->shared_lanes = lanes;
    if (space == PTX_LOCAL)
        access->local_lanes = lanes;
    uint32_t size = access->size;
    unsigned permission = access->operation == OBSERVED_READ ? EXEC_READ : EXEC_WRITE;
    for_each_lane (lane, lanes) {
        uint64_t address = access->addresses[lane];
        char *memory =
            address & (size - 1) ? NULL : find(warp, space, lane, address, size, permission);
        if (!memory)
            return fail(access, warp, space, lane);
        access->memory[lane] = memory;
    }
    return true;
}

bool access_resolve(struct access *access, struct warp *warp)
{
    uint32_t lanes[PTX_REG] = {0};
    access->shared_lanes = access->local_lanes = 0;
    if (access->space != PTX_GENERIC)
        lanes[access->space] = access->lanes;
    else
        for_each_lane (lane, access->lanes)
            lanes[access_narrow(&access->addresses[lane])] |= LANE_BIT(lane);
    return resolve_in(access, warp, PTX_GLOBAL, lanes[PTX_GLOBAL]) &&
           resolve_in(access, warp, PTX_SHARED, lanes[PTX_SHARED]) &&
           resolve_in(access, warp, PTX_LOCAL, lanes[PTX_LOCAL]) &&
           resolve_in(access, warp, PTX_PARAM, lanes[PTX_PARAM]);
}

/* One move of a fixed size, so that other threads never see a part of it. */
static inline void move(void *to, const void *from, uint32_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 16)
        memcpy(to, from, 16);
    else if (size == 1)
        memcpy(to, from, 1);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, ACCESS_MAX_BYTES);
}

void access_read(const struct access *access, uint32_t lane, void *bytes)
{
    if (!(access->lanes & LANE_BIT(lane)))
        memset(bytes, 0, access->size);
    else if (!(access->local_lanes & LANE_BIT(lane)) || access->size <= WORD)
        move(bytes, access->memory[lane], access->size);
    else
        for (size_t done = 0; done < access->size; done += WORD)
            memcpy((char *)bytes + done, access->memory[lane] + done * LANES, WORD);
}

void access_write(const struct access *access, uint32_t lane, const void *bytes)
{
    if (!(access->lanes & LANE_BIT(lane)))
        return;
    if (!(access->local_lanes & LANE_BIT(lane)) || access->size <= WORD)
        move(access->memory[lane], bytes, access->size);
    else
        for (size_t done = 0; done < access->size; done += WORD)
            memcpy(access->memory[lane] + done * LANES, (const char *)bytes + done, WORD);
}

bool access_peek(const struct warp *warp, uint32_t lane, uint64_t address, void *bytes, size_t size)
{
    enum ptx_space space = access_narrow(&address);
    for (size_t i = 0; i < size; i++) {
        const char *byte = find(warp, space, lane, address + i, 1, EXEC_READ);
        if (!byte)
            return false;
        ((char *)bytes)[i] = *byte;
    }
    return true;
}

OP_HANDLER(op_load)
{
    struct access access;
    access_begin(&access, op, regs, warp, 0, op->with.offset);
    access.operation = OBSERVED_READ;
    if (!access_resolve(&access, warp))
        return NULL;
    uint32_t element = op->mode.transfer.element;
    for_each_lane (lane, warp->active) {
        char bytes[ACCESS_MAX_BYTES];
        access_read(&access, lane, bytes);
        for (uint32_t i = 0; i < op->outs; i++) {
            uint64_t value[ACCESS_MAX_BYTES / sizeof(uint64_t)];
            value[0] = 0;
            move(value, bytes + i * element, element);
            if (i == 0)
                slot_write(out, SLOT_WIDTH(op->slots[0]), lane, value[0]);
            else
                slot_write(regs, op->slots[i], lane, value[0]);
        }
    }
    return op + 1;
}

OP_HANDLER(op_store)
{
    struct access access;
    uint64_t values[LANES];
    access_begin(&access, op, regs, warp, 0, op->with.offset);
    access.operation = OBSERVED_WRITE;
    if (warp->block->observed && op->mode.transfer.count == 1) {
        for (uint32_t lane = 0; lane < LANES; lane++)
            values[lane] = op_input(op, regs, 1, lane);
        access.values = values;
    }
    if (!access_resolve(&access, warp))
        return NULL;
    for_each_lane (lane, access.lanes) {
        char bytes[ACCESS_MAX_BYTES + sizeof(uint64_t)];
        for (uint32_t i = 1; i < op->ins; i++) {
            uint64_t value = op_input(op, regs, i, lane);
            memcpy(bytes + (i - 1) * op->mode.transfer.element, &value, sizeof value);
        }
        access_write(&access, lane, bytes);
    }
    return op + 1;
}

const struct op *access_observed_instead(const struct op *op, char *regs, struct warp *warp)
{
    struct op observed = *op;
    observed.mode.transfer.unobserved = false;
    return (op->outs ? op_load : op_store)(&observed, regs, warp, regs + op->d) ? op + 1 : NULL;
}

const struct op *access_vetoed_instead(const struct op *op, char *regs, struct warp *warp,
                                       uint32_t allowed)
{
    uint32_t active = warp->active;
    warp->active = allowed;
    const struct op *next = (op->outs ? op_load : op_store)(op, regs, warp, regs + op->d);
    warp->active = active;
    for_each_lane (lane, active & ~allowed)
        for (uint32_t i = 0; i < op->outs; i++)
            slot_write(regs, op->slots[i], lane, 0);
    return next;
}

/* The copy is done at once, which is one of the orders that an asynchronous one may take. */
OP_HANDLER(op_copy)
{
    struct access source, target;
    access_begin(&source, op, regs, warp, 1, 0);
    source.space = PTX_GLOBAL;
    source.operation = OBSERVED_READ;
    uint32_t partial = 0;
    for_each_lane (lane, warp->active) {
        uint64_t wanted = op_input(op, regs, 2, lane);
        source.lanes &= wanted < source.size ? ~LANE_BIT(lane) : ALL_LANES;
        partial |= wanted && wanted < source.size ? LANE_BIT(lane) : 0;
    }
    access_begin(&target, op, regs, warp, 0, 0);
    target.operation = OBSERVED_WRITE;
    if (!access_resolve(&source, warp) || !access_resolve(&target, warp))
        return NULL;
    for_each_lane (lane, target.lanes) {
        char bytes[ACCESS_MAX_BYTES];
        access_read(&source, lane, bytes);
        if (partial & LANE_BIT(lane) &&
            !access_peek(warp, lane, source.addresses[lane], bytes, op_input(op, regs, 2, lane))) {
            fail(&source, warp, PTX_GLOBAL, lane);
            return NULL;
        }
        access_write(&target, lane, bytes);
    }
    return op + 1;
}

OP_HANDLER(op_fence)
{
    if (op->mode.bits)
        atomic_thread_fence(memory_order_seq_cst);
    else
        atomic_thread_fence(memory_order_acq_rel);
    if (warp->block->observed)
        observer_of(warp->block)->fence(warp->block->observed, warp->index);
    return op + 1;
}
