/* Calls of the functions that the driver supplies, one lane after another. */
#include <string.h>

#include "soft/engine/run/access.h"
#include "soft/engine/run/ops.h"

#define WORD sizeof(uint32_t)

struct lane_call {
    struct exec_call call;
    const struct op *op;
    struct warp *warp;
    uint32_t lane;
};

static uint32_t member_bytes(char letter)
{
    return letter == 'n' || letter == 'd' ? 4 : 8;
}

uint32_t supplied_bytes(char letter)
{
    return member_bytes(letter) * (letter == 'p' ? 4 : letter == 'd' || letter == 'e' ? 3 : 1);
}

static uint32_t *frame_word(const struct lane_call *own, uint32_t offset)
{
    return local_word(own->warp, own->warp->frame->local_base + offset, own->lane);
}

static void take_arguments(struct lane_call *own, const struct call *site)
{
    uint64_t *argument = own->call.arguments;
    for (uint32_t i = 0; i < site->param_count; i++) {
        char letter = site->supplied->params[i];
        uint32_t start = site->actuals[i].offset, member = member_bytes(letter);
        for (uint32_t at = start; at < start + supplied_bytes(letter); at += member) {
            uint64_t high = member > WORD ? *frame_word(own, at + WORD) : 0;
            *argument++ = high << 32 | *frame_word(own, at);
        }
    }
}

static void give_result(const struct lane_call *own, struct span span, uint64_t result)
{
    for (uint32_t done = 0; done < min_u64(span.size, sizeof result); done += WORD)
        *frame_word(own, span.offset + done) = result >> 8 * done;
}

OP_HANDLER(op_supplied)
{
    const struct call *site = op->with.data;
    for_each_lane (lane, warp->active) {
        struct lane_call own = {
            {warp->block->run->launch, .thread_word = &warp->thread_words[lane]}, op, warp, lane};
        take_arguments(&own, site);
        uint64_t result = site->supplied->run(&own.call);
        if (warp->block->failed)
            return NULL;
        if (site->result_count)
            give_result(&own, site->actuals[site->param_count], result);
    }
    /* Such calls are slow, and the launch must still end promptly when it is aborted. */
    warp_hurry(warp);
    return op + 1;
}

static bool resolve_word(const struct lane_call *own, struct access *access, uint64_t address,
                         enum observed_operation operation)
{
    *access = (struct access){.op = own->op,
                              .space = PTX_GENERIC,
                              .operation = operation,
                              .size = WORD,
                              .lanes = LANE_BIT(own->lane)};
    access->addresses[own->lane] = address;
    return access_resolve(access, own->warp);
}

bool exec_call_read(struct exec_call *call, uint64_t address, void *bytes, size_t size)
{
    const struct lane_call *own = CONTAINER_OF(call, struct lane_call, call);
    struct access access;
    for (size_t done = 0; done < size; done += WORD) {
        if (!resolve_word(own, &access, address + done, OBSERVED_READ))
            return false;
        access_read(&access, own->lane, (char *)bytes + done);
    }
    return true;
}

bool exec_call_write(struct exec_call *call, uint64_t address, const void *bytes, size_t size)
{
    const struct lane_call *own = CONTAINER_OF(call, struct lane_call, call);
    struct access access;
    for (size_t done = 0; done < size; done += WORD) {
        if (!resolve_word(own, &access, address + done, OBSERVED_WRITE))
            return false;
        access_write(&access, own->lane, (const char *)bytes + done);
    }
    return true;
}

uint64_t exec_call_malloc(struct exec_call *call, uint64_t size)
{
    return kernel_heap_allocate(call->launch->space, size, KERNEL_HEAP_ALIGNMENT);
}

bool exec_call_free(struct exec_call *call, uint64_t address)
{
    return !address || kernel_heap_free(call->launch->space, address);
}
