#include "soft/driver/nested/family.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "soft/driver/core/extension.h"

#define TEXT_BYTES 128
#define BUFFERS_START (FAMILY_TEXT_KEYS * TEXT_BYTES)
#define MAX_BUFFERS 16384
#define WORKSPACE_BYTES (BUFFERS_START + MAX_BUFFERS * FAMILY_PARAM_BYTES)
/* On a GPU children drain while their parent runs, so its limit on pending launches is too low. */
#define MAX_PENDING_BYTES (256 * MIB)

struct buffer_slot {
    struct child_grid grid;
    bool taken;
    size_t next_free; /* plus one */
};

struct child {
    struct child *below;
    size_t bytes;
    struct child_grid grid; /* without a kernel, this is a transfer */
    struct child_transfer transfer;
    _Alignas(16) char params[];
};

void family_init(struct family *family, struct module *module)
{
    *family = (struct family){.module = module,
                              .device = module->context->device,
                              .cache_config = module->context->cache_config,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(family->limits, module->context->limits, sizeof family->limits);
}

/* These two count slots from 1, and give 0 for none. */
static size_t take_slot(struct family *family)
{
    size_t number = family->free_slot;
    if (number)
        family->free_slot = family->slots[number - 1].next_free;
    else if (family->slot_count < MAX_BUFFERS &&
             !ARRAY_RESERVE(family->slots, family->slot_capacity, family->slot_count + 1))
        number = ++family->slot_count;
    return number;
}

static size_t taken_slot_at(const struct family *family, uint64_t buffer)
{
    uint64_t offset = buffer - family->workspace - BUFFERS_START;
    uint64_t index = offset / FAMILY_PARAM_BYTES;
    bool is_slot = offset % FAMILY_PARAM_BYTES == 0 && index < family->slot_count;
    return is_slot && family->slots[index].taken ? index + 1 : 0;
}

uint64_t family_take_buffer(struct family *family, const struct child_grid *grid)
{
    pthread_mutex_lock(&family->lock);
    size_t number = take_slot(family);
    if (number)
        family->slots[number - 1] = (struct buffer_slot){*grid, .taken = true};
    pthread_mutex_unlock(&family->lock);
    return number ? family->workspace + BUFFERS_START + (number - 1) * FAMILY_PARAM_BYTES : 0;
}

bool family_return_buffer(struct family *family, uint64_t buffer, struct child_grid *grid,
                          char params[FAMILY_PARAM_BYTES])
{
    pthread_mutex_lock(&family->lock);
    size_t number = taken_slot_at(family, buffer);
    if (number) {
        *grid = family->slots[number - 1].grid;
        memcpy(params, (const void *)buffer, FAMILY_PARAM_BYTES);
        family->slots[number - 1] = (struct buffer_slot){.next_free = family->free_slot};
        family->free_slot = number;
    }
    pthread_mutex_unlock(&family->lock);
    return number != 0;
}

static void push(struct child **stack, struct child *child)
{
    child->below = *stack;
    *stack = child;
}

static struct child *pop(struct child **stack)
{
    struct child *top = *stack;
    if (top)
        *stack = top->below;
    return top;
}

static bool queue(struct family *family, struct child head, const void *params, size_t param_bytes,
                  bool is_tail)
{
    head.bytes = sizeof head + param_bytes;
    pthread_mutex_lock(&family->lock);
    struct child *child =
        family->pending_bytes + head.bytes <= MAX_PENDING_BYTES ? malloc(head.bytes) : NULL;
    if (child) {
        *child = head;
        if (param_bytes)
            memcpy(child->params, params, param_bytes);
        family->pending_bytes += head.bytes;
        push(is_tail ? &family->tails : &family->queued, child);
    }
    pthread_mutex_unlock(&family->lock);
    return child != NULL;
}

bool family_queue_grid(struct family *family, const struct child_grid *grid, const void *params,
                       bool is_tail)
{
    return queue(family, (struct child){.grid = *grid}, params,
                 exec_kernel_signature(grid->kernel)->param_bytes, is_tail);
}

bool family_queue_transfer(struct family *family, const struct child_transfer *transfer,
                           bool is_tail)
{
    return queue(family, (struct child){.transfer = *transfer}, NULL, 0, is_tail);
}

uint64_t family_text(struct family *family, unsigned key, const char *text)
{
    char *copy = (char *)family->workspace + key * TEXT_BYTES;
    pthread_mutex_lock(&family->lock);
    if (!*copy)
        snprintf(copy, TEXT_BYTES, "%s", text);
    pthread_mutex_unlock(&family->lock);
    return (uintptr_t)copy;
}

static enum exec_status fail(struct exec_fault *fault, enum exec_status status, const char *reason)
{
    *fault = (struct exec_fault){.status = status};
    snprintf(fault->message, sizeof fault->message, "%s", reason);
    return status;
}

static bool row_is_illegal(const struct exec_launch *launch, uint64_t address, uint64_t width,
                           enum exec_permission permission, struct exec_fault *fault)
{
    if (exec_space_allows(launch->space, address, width, permission))
        return false;
    *fault = (struct exec_fault){.status = EXEC_ILLEGAL_ADDRESS, .address = address};
    snprintf(fault->message, sizeof fault->message,
             "a copy or memset that a kernel queued %s %" PRIu64 " bytes at 0x%" PRIx64
             ", which are not all device memory",
             permission == EXEC_READ ? "reads" : "writes", width, address);
    return true;
}

static uint64_t row_address(const struct child_side *side, uint64_t row, uint64_t slice)
{
    return side->address + row * side->pitch + slice * side->slice_pitch;
}

/* What a kernel could touch stays mapped for the host until the launch has ended. */
static enum exec_status run_transfer(const struct exec_launch *launch,
                                     const struct child_transfer *transfer,
                                     struct exec_fault *fault)
{
    uint64_t width = transfer->width;
    for (uint64_t slice = 0; slice < transfer->depth; slice++) {
        for (uint64_t row = 0; row < transfer->height; row++) {
            uint64_t to = row_address(&transfer->to, row, slice);
            uint64_t from = transfer->fills ? 0 : row_address(&transfer->from, row, slice);
            if (atomic_load(launch->abort))
                return fail(fault, EXEC_ABORTED, "a copy or memset was stopped before its end");
            if (row_is_illegal(launch, to, width, EXEC_WRITE, fault) ||
                (!transfer->fills && row_is_illegal(launch, from, width, EXEC_READ, fault)))
                return fault->status;
            if (transfer->fills)
                memset((void *)to, transfer->value, width);
            else
                memmove((void *)to, (const void *)from, width);
            observer_transfer(launch->ticket, to, from, width);
        }
    }
    return EXEC_OK;
}

static enum exec_status run_child(struct exec_launch launch, const struct child *child,
                                  struct exec_fault *fault)
{
    if (!child->grid.kernel)
        return run_transfer(&launch, &child->transfer, fault);
    launch.kernel = child->grid.kernel;
    memcpy(launch.grid, child->grid.grid, sizeof launch.grid);
    memcpy(launch.block, child->grid.block, sizeof launch.block);
    launch.dynamic_shared_bytes = child->grid.shared_bytes;
    launch.params = child->params;
    launch.cooperative = false;
    return exec_run(driver.cores, &launch, fault);
}

/* Depth first, since a grid is complete only when its descendants are. NULL at the end. */
static struct child *next_child(struct family *family)
{
    while (family->tails)
        push(&family->waiting, pop(&family->tails));
    while (family->queued)
        push(&family->waiting, pop(&family->queued));
    family->slot_count = family->free_slot = 0;
    struct child *child = pop(&family->waiting);
    if (child)
        family->pending_bytes -= child->bytes;
    return child;
}

enum exec_status family_run(struct family *family, struct exec_launch *launch,
                            struct exec_fault *fault)
{
    family->workspace = exec_space_allocate(launch->space, WORKSPACE_BYTES);
    if (!family->workspace)
        return fail(fault, EXEC_OUT_OF_MEMORY, "the host has no memory for the device runtime");
    launch->user = family;
    launch->hidden_address = family->workspace;
    launch->hidden_size = WORKSPACE_BYTES;

    enum exec_status status = exec_run(driver.cores, launch, fault);
    for (struct child *child; (child = next_child(family)); free(child))
        if (status == EXEC_OK)
            status = run_child(*launch, child, fault);

    exec_space_free(launch->space, family->workspace, WORKSPACE_BYTES);
    free(family->slots);
    pthread_mutex_destroy(&family->lock);
    return status;
}
