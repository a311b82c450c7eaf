#include "check/calls/transfer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "check/calls/kernels.h"
#include "check/explain.h"
#include "check/guard.h"
#include "check/trace.h"

/* Neither an array nor a memset's value. */
static bool is_linear(const struct place *side)
{
    return side->type == CU_MEMORYTYPE_HOST || side->type == CU_MEMORYTYPE_DEVICE ||
           side->type == CU_MEMORYTYPE_UNIFIED;
}

static uint64_t row_address(const struct transfer *transfer, const struct place *side, uint64_t row)
{
    return box_row(side, row % transfer->extent.height, row / transfer->extent.height);
}

static uint64_t row_count(const struct transfer *transfer)
{
    return transfer->extent.height * transfer->extent.depth;
}

static void report(const struct transfer *transfer, unsigned operation, uint64_t address,
                   uint64_t size, bool overruns)
{
    struct finding finding = {.ticket = transfer->ticket,
                              .actor.operation = operation,
                              .has_address = true,
                              .address = address,
                              .size = size};
    explain_refusal(&finding);
    if (overruns && finding.kind == FINDING_PERMISSION)
        finding.kind = FINDING_OUT_OF_BOUNDS;
    finding_report_access(&finding);
}

/* Where the memory that a transfer starts in ends. Neighbouring mappings are one. */
static uint64_t room_from(struct block block, uint64_t address, uint64_t wanted)
{
    uint64_t end = block_end(&block);
    while (block.kind == BLOCK_MAPPED && end - address < wanted &&
           blocks_find(LEVEL_ALLOCATION, end, &block) && block.kind == BLOCK_MAPPED && !block.died)
        end = block_end(&block);
    return end - address;
}

static void check_rows(const struct transfer *transfer, const struct place *side,
                       unsigned operation)
{
    const struct kerf_table *table = transfer->ticket->table;
    uint64_t reach = box_reach(side, transfer->extent);
    if (kerf_table_permitted(table, box_start(side), reach, operation) == reach)
        return;
    /* Rows that overlap are the driver's to refuse. */
    for (uint64_t row = 0; row < min_u64(row_count(transfer), reach); row++) {
        uint64_t address = row_address(transfer, side, row);
        if (kerf_table_permitted(table, address, transfer->extent.width, operation) <
            transfer->extent.width) {
            report(transfer, operation, address, transfer->extent.width, false);
            return;
        }
    }
}

static CUresult check_side(const struct transfer *transfer, const struct place *side,
                           unsigned operation)
{
    struct block block;
    if (!is_linear(side))
        return CUDA_SUCCESS;
    uint64_t address = box_start(side), reach = box_reach(side, transfer->extent);
    if (!blocks_find(LEVEL_ALLOCATION, address, &block) || (block.died && !block.quarantined)) {
        if (side->type == CU_MEMORYTYPE_DEVICE &&
            kerf_ranges_on_device(checker.ranges, address) != 1)
            report(transfer, operation, address, reach, true);
        return CUDA_SUCCESS;
    }
    /* A registered range is part of the program's own memory, which may go on past it. */
    if (block.kind == BLOCK_REGISTERED || block.kind == BLOCK_ADOPTED)
        return CUDA_SUCCESS;
    if (block.died || !block_holds(&block, address) || reach > room_from(block, address, reach)) {
        report(transfer, operation, address, reach, true);
        return CUDA_ERROR_INVALID_VALUE;
    }
    check_rows(transfer, side, operation);
    if (operation == OBSERVED_WRITE && !block.written)
        blocks_set_written(&block);
    if (operation == OBSERVED_WRITE && checker_wants(CHECK_EVENTS))
        kerf_ranges_initialise(checker.ranges, address, reach);
    return CUDA_SUCCESS;
}

CUresult transfer_begin(struct transfer *transfer)
{
    transfer->start_ns = trace_now();
    if (!box_volume(transfer->extent))
        return CUDA_SUCCESS;
    ticket_current = transfer->ticket =
        ticket_new(transfer->call, kerf_ranges_merge(checker.ranges));
    if (!transfer->ticket)
        return CUDA_SUCCESS;
    CUresult source = check_side(transfer, &transfer->from, OBSERVED_READ);
    CUresult destination = check_side(transfer, &transfer->to, OBSERVED_WRITE);
    return source ? source : destination;
}

void transfer_report_unwritten(const struct ticket *ticket, uint64_t from, uint64_t size,
                               bool padding)
{
    struct finding finding = {.kind = FINDING_UNINITIALISED_COPY,
                              .padding = padding,
                              .ticket = ticket,
                              .actor.operation = OBSERVED_READ,
                              .has_address = true,
                              .address = from,
                              .size = size};
    explain_address(&finding);
    finding_report(&finding,
                   "%" PRIu64 " uninitialised byte%s at 0x%" PRIx64 " %s copied to the host", size,
                   size == 1 ? "" : "s", from, size == 1 ? "is" : "are");
}

struct inspection {
    struct transfer transfer;
    bool untouched;
};

/* Whether the pattern lies only in the upper halves of aligned 8 bytes. */
static bool looks_padded(const uint8_t *bytes, uint64_t from, size_t size)
{
    size_t offset, length;
    for (size_t done = 0;
         (length = guard_find_pattern(bytes + done, from + done, size - done, false, &offset));
         done += offset + length)
        if (length != sizeof(uint32_t) || (from + done + offset) % sizeof(uint64_t) == 0)
            return false;
    return true;
}

static void inspect(const struct inspection *inspection)
{
    const struct transfer *transfer = &inspection->transfer;
    for (uint64_t row = 0; row < row_count(transfer); row++) {
        uint64_t from = row_address(transfer, &transfer->from, row);
        const uint8_t *bytes = (const uint8_t *)row_address(transfer, &transfer->to, row);
        size_t offset;
        size_t size =
            guard_find_pattern(bytes, from, transfer->extent.width, inspection->untouched, &offset);
        if (size) {
            transfer_report_unwritten(transfer->ticket, from + offset, size,
                                      offset && looks_padded(bytes, from, transfer->extent.width));
            return;
        }
    }
}

static void inspect_later(void *argument)
{
    struct inspection *inspection = argument;
    inspect(inspection);
    ticket_release(inspection->transfer.ticket);
    free(inspection);
}

static void queue_inspection(const struct inspection *inspection)
{
    struct inspection *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = *inspection;
    ticket_retain(copy->transfer.ticket);
    if (DRIVER(cuLaunchHostFunc, copy->transfer.stream, inspect_later, copy)) {
        ticket_release(copy->transfer.ticket);
        free(copy);
    }
}

/* Looks at what a copy to the host brought, once it is there. */
static void look_for_pattern(const struct transfer *transfer)
{
    struct block from, to;
    if (!is_linear(&transfer->to) || transfer->to.type == CU_MEMORYTYPE_DEVICE ||
        !is_linear(&transfer->from) ||
        !blocks_find(LEVEL_ALLOCATION, box_start(&transfer->from), &from) || from.died ||
        !from.tracked)
        return;
    bool known = blocks_find(LEVEL_ALLOCATION, box_start(&transfer->to), &to) && !to.died;
    if (known ? !block_is_host(&to)
              : kerf_ranges_on_device(checker.ranges, box_start(&transfer->to)))
        return;
    if (transfer->is_async && driver_is_capturing(transfer->stream))
        return;
    struct inspection inspection = {*transfer, !from.written && kernels_last_launch() < from.born};
    /* A copy to pageable memory is complete when the call returns. */
    if (known && transfer->is_async)
        queue_inspection(&inspection);
    else
        inspect(&inspection);
}

CUresult transfer_end(struct transfer *transfer, CUresult result)
{
    ticket_current = NULL;
    if (!transfer->ticket)
        return result;
    if (!result) {
        bool names_source = transfer->to.type != CU_MEMORYTYPE_DEVICE &&
                            transfer->from.type == CU_MEMORYTYPE_DEVICE;
        trace_slice(&(struct trace_slice){
            transfer->is_memset ? "memset" : "copy", transfer->ticket->call, transfer->start_ns,
            .address = names_source ? box_start(&transfer->from) : box_start(&transfer->to),
            .bytes = transfer->extent.width * row_count(transfer)});
    }
    if (!checker_is_exact()) {
        if (!transfer->is_async)
            contexts_settle();
        if (!result)
            look_for_pattern(transfer);
    }
    ticket_release(transfer->ticket);
    return result;
}
