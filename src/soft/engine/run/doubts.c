/* Where memory for a record runs out, a doubt is reported at once, as if its value were used. */
#include "soft/engine/run/doubts.h"

#include <stdlib.h>
#include <string.h>

#include "soft/engine/run/access.h"
#include "soft/engine/run/meeting.h"

#define WORD sizeof(uint32_t)

/* The read that a value comes from. A size of 0 means that the value is sound. */
struct origin {
    observed_site site;
    uint32_t address : 19, thread : 10, size_order : 3; /* the size's logarithm, plus one */
};

struct doubt {
    uint32_t lanes;
    struct origin origins[LANES];
};

struct doubts {
    struct map registers;           /* a doubt, by the register's address */
    struct buffer shared;           /* an origin for each byte */
    struct buffer local[MAX_WARPS]; /* for each byte, one for each lane */
};

/* An operation that some lanes are about to run. */
struct step {
    const struct op *op;
    const char *regs;
    struct warp *warp;
    struct doubts *doubts;
};

static void report(const struct step *step, struct origin origin)
{
    const struct block *block = step->warp->block;
    struct observed_use use = {.site = step->op->site,
                               .read_site = origin.site,
                               .thread = origin.thread,
                               .address = origin.address,
                               .size = 1U << (origin.size_order - 1)};
    observer_of(block)->use(block->observed, &use);
}

static struct doubt *doubt_in(const struct step *step, uint32_t slot)
{
    return map_get(&step->doubts->registers, (uintptr_t)step->regs + SLOT_OFFSET(slot));
}

static struct doubt *input_doubt(const struct step *step, uint32_t index)
{
    return doubt_in(step, step->op->slots[step->op->outs + index]);
}

static uint32_t doubted_lanes(const struct step *step, const struct doubt *doubt)
{
    return doubt ? doubt->lanes & step->warp->active : 0;
}

/* A value is reported once, so the register is sound from here on. */
static void use_input(const struct step *step, uint32_t index)
{
    struct doubt *doubt = input_doubt(step, index);
    uint32_t lanes = doubted_lanes(step, doubt);
    for_each_lane (lane, lanes)
        report(step, doubt->origins[lane]);
    if (lanes)
        doubt->lanes &= ~lanes;
}

static void inherit(struct doubt *result, const struct doubt *source, uint32_t lanes)
{
    lanes = source ? lanes & source->lanes & ~result->lanes : 0;
    for_each_lane (lane, lanes)
        result->origins[lane] = source->origins[lane];
    result->lanes |= lanes;
}

static struct doubt *add_doubt(const struct step *step, uint32_t slot)
{
    struct doubt *doubt = calloc(1, sizeof *doubt);
    if (doubt &&
        map_put(&step->doubts->registers, (uintptr_t)step->regs + SLOT_OFFSET(slot), doubt) == 0)
        return doubt;
    free(doubt);
    return NULL;
}

/* `result` is NULL for a sound one. */
static void set_output(const struct step *step, uint32_t index, const struct doubt *result)
{
    uint32_t slot = step->op->slots[index], lanes = doubted_lanes(step, result);
    struct doubt *doubt = doubt_in(step, slot);
    if (!doubt && lanes)
        doubt = add_doubt(step, slot);
    if (!doubt) {
        for_each_lane (lane, lanes)
            report(step, result->origins[lane]);
        return;
    }
    doubt->lanes &= ~step->warp->active;
    inherit(doubt, result, lanes);
}

static uint32_t input_truth(const struct step *step, uint32_t index)
{
    return *narrow_input(step->op, step->regs, index);
}

/* The lanes in which that input has a say in the result. */
static uint32_t deciding_lanes(const struct step *step, uint32_t index)
{
    enum flow flow = step->op->flow;
    if (flow == FLOW_SELECT && index < 2)
        return index == 0 ? input_truth(step, 2) : ~input_truth(step, 2);
    if (flow != FLOW_AND && flow != FLOW_OR)
        return ALL_LANES;
    uint32_t other = input_truth(step, !index);
    return (flow == FLOW_AND ? other : ~other) | doubted_lanes(step, input_doubt(step, !index));
}

static void follow_lanewise(const struct step *step)
{
    struct doubt result;
    result.lanes = 0;
    for (uint32_t i = 0; i < step->op->ins; i++) {
        const struct doubt *doubt = input_doubt(step, i);
        if (doubted_lanes(step, doubt))
            inherit(&result, doubt, deciding_lanes(step, i));
    }
    for (uint32_t i = 0; i < step->op->outs; i++)
        set_output(step, i, &result);
}

static void use_everything(const struct step *step)
{
    for (uint32_t i = 0; i < step->op->ins; i++)
        use_input(step, i);
    for (uint32_t i = 0; i < step->op->outs; i++)
        set_output(step, i, NULL);
}

/* Shuffling the lanes' numbers tells where each value will come from. */
static void follow_shuffle(const struct step *step)
{
    enum {
        MEMBERS,
        VALUE,
        DISTANCE,
        BOUNDS
    };
    const struct op *op = step->op;
    const struct doubt *doubt = input_doubt(step, VALUE);
    if (!doubt || !doubt->lanes || meeting_must_wait(op, step->regs, step->warp)) {
        use_everything(step);
        return;
    }
    alignas(64) uint32_t numbers[LANES];
    for (uint32_t lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    struct exchange exchange = {.mode = op->mode.bits,
                                .in = {numbers, narrow_input(op, step->regs, DISTANCE),
                                       narrow_input(op, step->regs, BOUNDS)}};
    op->with.exchange(&exchange);
    struct doubt result = {0};
    for_each_lane (lane, step->warp->active) {
        result.lanes |= (doubt->lanes >> exchange.result[lane] & 1) << lane;
        result.origins[lane] = doubt->origins[exchange.result[lane]];
    }
    use_input(step, MEMBERS);
    use_input(step, DISTANCE);
    use_input(step, BOUNDS);
    set_output(step, 0, &result);
    set_output(step, 1, NULL);
}

/* NULL where there is no such record. `grows` makes one for any address that is valid. */
static struct origin *origin_at(const struct step *step, enum ptx_space space, uint32_t lane,
                                uint64_t address, bool grows)
{
    const struct warp *warp = step->warp;
    bool is_shared = space == PTX_SHARED;
    uint64_t extent = is_shared ? warp->shared_bytes : warp->local.size / LANES;
    if ((!is_shared && space != PTX_LOCAL) || address >= extent)
        return NULL;
    struct buffer *buffer = is_shared ? &step->doubts->shared : &step->doubts->local[warp->index];
    size_t index = is_shared ? address : address * LANES + lane;
    size_t needed = (index + 1) * sizeof(struct origin);
    if (needed > buffer->size && !(grows && buffer_reserve(buffer, needed)))
        return NULL;
    return (struct origin *)buffer->bytes + index;
}

/* The first that was stored in these bytes. */
static struct origin kept_origin(const struct step *step, enum ptx_space space, uint32_t lane,
                                 uint64_t address, uint32_t size)
{
    for (uint32_t i = 0; i < size; i++) {
        const struct origin *kept = origin_at(step, space, lane, address + i, false);
        if (kept && kept->size_order)
            return *kept;
    }
    return (struct origin){0};
}

/* Of the `size` bytes at `address`, as a part of the load that starts at `start`. */
static struct origin read_origin(const struct step *step, enum ptx_space space, uint32_t lane,
                                 uint64_t start, uint64_t address, uint32_t size)
{
    const struct warp *warp = step->warp;
    const uint8_t *written = ((const struct observed_block *)warp->block->observed)->shared_written;
    struct transfer transfer = step->op->mode.transfer;
    if (space == PTX_SHARED && transfer.followed && address < warp->shared_bytes &&
        memchr(written + address, 0, min_u64(size, warp->shared_bytes - address)))
        return (struct origin){step->op->site, start, warp->index * LANES + lane,
                               __builtin_ctz(transfer.element * transfer.count) + 1};
    return kept_origin(step, space, lane, address, size);
}

static void write_origin(const struct step *step, enum ptx_space space, uint32_t lane,
                         uint64_t address, uint32_t size, struct origin origin)
{
    for (uint64_t end = address + size; address < end; address++) {
        struct origin *kept = origin_at(step, space, lane, address, origin.size_order);
        if (kept) {
            *kept = origin;
        } else if (origin.size_order) {
            report(step, origin);
            return;
        }
    }
}

static enum ptx_space lane_address(const struct step *step, uint32_t lane, uint64_t *address)
{
    const struct op *op = step->op;
    *address = op_input(op, step->regs, 0, lane) + (op->run == op_copy ? 0 : op->with.offset);
    if (SLOT_WIDTH(op->slots[op->outs]) != WIDTH_WIDE)
        *address = (uint32_t)*address;
    return op->mode.transfer.space == PTX_GENERIC ? access_narrow(address)
                                                  : op->mode.transfer.space;
}

static void follow_load(const struct step *step)
{
    uint32_t element = step->op->mode.transfer.element;
    uint32_t lanes = step->op->mode.transfer.space == PTX_GLOBAL ? 0 : step->warp->active;
    use_input(step, 0);
    for (uint32_t i = 0; i < step->op->outs; i++) {
        struct doubt result;
        result.lanes = 0;
        for_each_lane (lane, lanes) {
            uint64_t start;
            enum ptx_space space = lane_address(step, lane, &start);
            result.origins[lane] =
                read_origin(step, space, lane, start, start + i * element, element);
            result.lanes |= result.origins[lane].size_order ? LANE_BIT(lane) : 0;
        }
        set_output(step, i, &result);
    }
}

static void follow_store(const struct step *step)
{
    uint32_t element = step->op->mode.transfer.element;
    if (step->op->mode.transfer.space == PTX_GLOBAL) {
        use_everything(step);
        return;
    }
    use_input(step, 0);
    for (uint32_t i = 1; i < step->op->ins; i++) {
        const struct doubt *doubt = input_doubt(step, i);
        uint32_t doubted = doubted_lanes(step, doubt);
        for_each_lane (lane, step->warp->active) {
            uint64_t start;
            enum ptx_space space = lane_address(step, lane, &start);
            write_origin(step, space, lane, start + (i - 1) * element, element,
                         doubted & LANE_BIT(lane) ? doubt->origins[lane] : (struct origin){0});
        }
    }
}

/* An atomic operation uses what it finds, and an asynchronous copy replaces it. */
static void follow_update(const struct step *step, bool reads)
{
    uint32_t size = step->op->mode.transfer.element * step->op->mode.transfer.count;
    use_everything(step);
    for_each_lane (lane, step->warp->active) {
        uint64_t start;
        enum ptx_space space = lane_address(step, lane, &start);
        struct origin found = kept_origin(step, space, lane, start, size);
        if (reads && found.size_order)
            report(step, found);
        write_origin(step, space, lane, start, size, (struct origin){0});
    }
}

static void follow(const struct step *step)
{
    const struct op *op = step->op;
    const struct lane_kit *kit = step->warp->block->run->kit;
    if (op->flow == FLOW_TRANSFER)
        (op->outs ? follow_load : follow_store)(step);
    else if (op->flow != FLOW_USE)
        follow_lanewise(step);
    else if (op->run == op_meet && op->with.exchange == kit->shuffle)
        follow_shuffle(step);
    else if (op->run == op_atomic || op->run == kit->memory->count_shared || op->run == op_copy)
        follow_update(step, op->run != op_copy);
    else
        use_everything(step);
}

const struct op *doubts_run(const struct op *op, char *regs, struct warp *warp,
                            const struct op *stop)
{
    const struct lane_kit *kit = warp->block->run->kit;
    struct step step = {.regs = regs, .warp = warp, .doubts = warp->block->doubts};
    while (op && op < stop) {
        /* The operation that shows an access to the observer may also run it. */
        if (op != step.op || op->flow != FLOW_TRANSFER) {
            step.op = op + (op->run == kit->memory->observe_next);
            follow(&step);
        }
        char *out = op->merge ? (char *)warp->block->scratch : regs + op->d;
        const struct op *next = op->run(op, regs, warp, out);
        if (op->merge)
            kit->merge(regs + op->d, out, op->merge, warp->active);
        op = next;
    }
    return op;
}

void doubts_pass(struct warp *warp, uint32_t lanes, uint32_t to, uint32_t from)
{
    struct step step = {warp->frame->function->entry, .warp = warp, .doubts = warp->block->doubts};
    for_each_lane (lane, lanes)
        for (uint32_t i = 0; i < WORD; i++)
            write_origin(&step, PTX_LOCAL, lane, to + i, 1,
                         kept_origin(&step, PTX_LOCAL, lane, from + i, 1));
}

void doubts_use_memory(const struct op *op, struct warp *warp, uint32_t lane, uint64_t address,
                       uint32_t size)
{
    struct step step = {op, .warp = warp, .doubts = warp->block->doubts};
    enum ptx_space space = access_narrow(&address);
    struct origin found = kept_origin(&step, space, lane, address, size);
    if (found.size_order)
        report(&step, found);
}

const struct op *doubts_begin(const struct op *op, struct warp *warp)
{
    warp->block->doubts = calloc(1, sizeof(struct doubts));
    if (!warp->block->doubts)
        return warp_fault(warp, EXEC_OUT_OF_MEMORY,
                          (struct fault_place){op, first_lane(warp->active), 0},
                          "the host has no memory to follow unwritten values");
    warp->resume = op;
    return NULL;
}

void doubts_end(struct block *block)
{
    struct doubts *doubts = block->doubts;
    map_for_each (slot, &doubts->registers)
        free(slot->value);
    map_clear(&doubts->registers);
    free(doubts->shared.bytes);
    for (int i = 0; i < MAX_WARPS; i++)
        free(doubts->local[i].bytes);
    free(doubts);
    block->doubts = NULL;
}
