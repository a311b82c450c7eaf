/* Calls, returns and exits. Arguments travel in local memory, and each call has its own registers.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "soft/engine/run/doubts.h"
#include "soft/engine/run/ops.h"

#define MAX_FRAME_BYTES_PER_BLOCK (512 * MIB)
#define DEFAULT_STACK_BYTES 1024
/* The least that a call can take on a GPU: its return address. */
#define CALL_BYTES 8
/* A GPU's compiler keeps some local variables in registers, so we allow more than the limit says.
 */
#define STACK_SLACK 4

#define FRAME_HEADER align_up(sizeof(struct frame), 64)

static struct frame *take_frame(struct block *block, uint32_t register_bytes)
{
    unsigned size_class = 64 - __builtin_clzll(FRAME_HEADER + register_bytes - 1);
    struct frame *frame = block->spare_frames[size_class];
    if (frame) {
        block->spare_frames[size_class] = frame->next_spare;
        return frame;
    }
    struct buffer buffer = {0};
    size_t size = (size_t)1 << size_class;
    if (block->frame_bytes + size > MAX_FRAME_BYTES_PER_BLOCK || !buffer_reserve(&buffer, size))
        return NULL;
    block->frame_bytes += size;
    frame = (struct frame *)buffer.bytes;
    frame->regs = buffer.bytes + FRAME_HEADER;
    frame->size_class = size_class;
    frame->next_made = block->made_frames;
    return block->made_frames = frame;
}

void frames_free(struct block *block)
{
    while (block->made_frames) {
        struct frame *frame = block->made_frames;
        block->made_frames = frame->next_made;
        free(frame);
    }
    memset(block->spare_frames, 0, sizeof block->spare_frames);
    block->frame_bytes = 0;
}

static void leave_frame(struct block *block, struct frame *frame, uint32_t lanes)
{
    frame->lanes &= ~lanes;
    if (frame->lanes || !frame->caller)
        return;
    frame->next_spare = block->spare_frames[frame->size_class];
    block->spare_frames[frame->size_class] = frame;
}

static void copy_spans(struct warp *warp, uint32_t lanes, uint32_t count, const struct frame *to,
                       const struct span *to_spans, const struct frame *from,
                       const struct span *from_spans)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = min_u64(to_spans[i].size, from_spans[i].size);
        for (uint32_t done = 0; done < size; done += sizeof(uint32_t)) {
            uint32_t target = to->local_base + to_spans[i].offset + done;
            uint32_t source = from->local_base + from_spans[i].offset + done;
            warp->block->run->kit->merge(local_word(warp, target, 0), local_word(warp, source, 0),
                                         WIDTH_NARROW, lanes);
            if (UNLIKELY(warp->block->doubts))
                doubts_pass(warp, lanes, target, source);
        }
    }
}

/* A GPU sizes the stack for all calls but recursive ones, which must fit the limit. */
static uint32_t recursion_cost(const struct frame *caller, const struct function *callee)
{
    for (; caller; caller = caller->caller)
        if (caller->function == callee)
            return CALL_BYTES + callee->declared_local_bytes;
    return 0;
}

static bool enter(const struct op *op, struct warp *warp, struct frame *caller,
                  const struct function *callee, uint32_t lanes)
{
    const struct call *call = op->with.data;
    struct fault_place place = {op, first_lane(lanes), 0};
    if (!callee->entry)
        return warp_fault(warp, EXEC_ILLEGAL_INSTRUCTION, place, "%s", callee->failure);
    if (callee->param_count != call->param_count || callee->result_count < call->result_count)
        return warp_fault(warp, EXEC_INVALID_PC, place, "%s was called with the wrong signature",
                          callee->name);
    uint32_t limit = warp->block->run->launch->stack_bytes;
    limit = limit ? min_u64(limit, EXEC_MAX_LOCAL_BYTES) : DEFAULT_STACK_BYTES;
    uint32_t recursion_bytes = caller->recursion_bytes + recursion_cost(caller, callee);
    uint64_t base = align_up(caller->local_end, callee->local_alignment);
    uint64_t end = base + callee->local_bytes;
    struct frame *frame = NULL;
    if (recursion_bytes <= limit * STACK_SLACK && end <= EXEC_MAX_LOCAL_BYTES)
        frame = take_frame(warp->block, callee->register_bytes);
    if (!frame)
        return warp_fault(warp, EXEC_STACK_OVERFLOW, place,
                          "the stack of %u bytes overflowed, %u calls deep (raise it with "
                          "cudaLimitStackSize, if the recursion does end)",
                          limit, caller->depth + 1);
    if (!buffer_reserve(&warp->local, end * LANES))
        return warp_fault(warp, EXEC_OUT_OF_MEMORY, place, "the host has no memory for the stack");

    frame->function = callee;
    frame->caller = caller;
    frame->call = op;
    frame->lanes = lanes;
    frame->depth = caller->depth + 1;
    frame->local_base = base;
    frame->local_end = end;
    frame->recursion_bytes = recursion_bytes;
    copy_spans(warp, lanes, call->param_count, frame, callee->formals, caller, call->actuals);
    warp_run_prologue(warp, frame);
    warp_park(warp, (struct path){callee->entry, frame, lanes, warp_readiness(warp)});
    return true;
}

static const struct function *indirect_callee(const struct op *op, struct warp *warp,
                                              struct fault_place place)
{
    const struct function *callee =
        place.address ? map_get(&warp->block->run->program->functions, place.address) : NULL;
    if (!callee)
        warp_fault(warp, EXEC_INVALID_PC, place,
                   "a call went to 0x%" PRIx64 ", which is no function of this module",
                   place.address);
    return callee;
}

OP_HANDLER(op_call)
{
    const struct call *call = op->with.data;
    struct frame *caller = warp->frame;
    warp->fuel--;
    if (call->callee) {
        enter(op, warp, caller, call->callee, warp->active);
        return NULL;
    }
    const uint64_t *addresses = (const uint64_t *)(regs + op->a);
    for (uint32_t rest = warp->active; rest;) {
        struct fault_place place = {op, first_lane(rest), addresses[first_lane(rest)]};
        uint32_t lanes = 0;
        for_each_lane (lane, rest)
            lanes |= addresses[lane] == place.address ? LANE_BIT(lane) : 0;
        const struct function *callee = indirect_callee(op, warp, place);
        if (!callee || !enter(op, warp, caller, callee, lanes))
            break;
        rest &= ~lanes;
    }
    return NULL;
}

OP_HANDLER(op_return)
{
    struct frame *frame = warp->frame;
    const struct call *call = frame->call->with.data;
    copy_spans(warp, warp->active, call->result_count, frame->caller,
               call->actuals + call->param_count, frame,
               frame->function->formals + call->param_count);
    warp_park(warp, (struct path){frame->call + 1, frame->caller, warp->active, PATH_READY});
    leave_frame(warp->block, frame, warp->active);
    return NULL;
}

OP_HANDLER(op_exit)
{
    warp->live &= ~warp->active;
    for (struct frame *frame = warp->frame; frame; frame = frame->caller)
        leave_frame(warp->block, frame, warp->active);
    return NULL;
}
