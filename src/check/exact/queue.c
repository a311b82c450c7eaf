/* Follows copies and memsets as they run, to know which bytes have been written. */
#include "check/calls/transfer.h"
#include "check/exact/exact.h"
#include "check/exact/shadow.h"
#include "check/explain.h"

static void *take_ticket(void)
{
    return ticket_current ? ticket_retain(ticket_current)
                          : ticket_new(NULL, kerf_ranges_merge(checker.ranges));
}

static void drop_ticket(void *ticket)
{
    ticket_release(ticket);
}

static bool find_current(const struct ticket *ticket, uint64_t address, struct block *block)
{
    return blocks_find(LEVEL_ALLOCATION, address, block) &&
           (!ticket || (block->born < ticket->tick && !ticket_sees_freed(ticket, block)));
}

static bool is_host(const struct ticket *ticket, uint64_t address)
{
    struct block block;
    struct observed_memory memory;
    if (find_current(ticket, address, &block))
        return block_is_host(&block);
    return !checker.device->find(address, &memory);
}

/* Bytes that were never written stay so at their new place. */
static void copy_shadow(uint64_t to, uint64_t from, uint64_t size)
{
    for (uint64_t at = from, end = from + size; at < end;) {
        uint64_t hole = shadow_find(at, end, false), next = shadow_find(hole, end, true);
        shadow_set(to + (at - from), hole - at);
        shadow_clear(to + (hole - from), next - hole);
        at = next;
    }
}

/* Copies and memsets of graphs and kernels come through no call of their own. */
static void check_node(const struct ticket *ticket, unsigned operation, uint64_t address,
                       uint64_t size)
{
    struct block block;
    if (!blocks_find(LEVEL_ALLOCATION, address, &block) || block.born > ticket->tick ||
        block.kind == BLOCK_REGISTERED ||
        (ticket_sees_freed(ticket, &block) && !block.quarantined) ||
        kerf_table_permitted(ticket->table, address, size, operation) == size)
        return;
    struct finding finding = {.ticket = ticket,
                              .actor.operation = operation,
                              .has_address = true,
                              .address = address,
                              .size = size};
    explain_refusal(&finding);
    finding_report_access(&finding);
}

static void transfer(void *work, uint64_t to, uint64_t from, uint64_t size)
{
    const struct ticket *ticket = work;
    struct block source;
    if (ticket && (ticket->is_graph || ticket->kernel)) {
        check_node(ticket, OBSERVED_READ, from, size);
        check_node(ticket, OBSERVED_WRITE, to, size);
    }
    if (!to || !checker_wants(CHECK_UNINITIALISED))
        return;
    bool tracked = from && ticket && find_current(ticket, from, &source) && source.tracked &&
                   size <= block_end(&source) - from;
    uint64_t end = from + size, hole = tracked ? shadow_find(from, end, false) : end;
    if (is_host(ticket, to)) {
        if (hole < end)
            transfer_report_unwritten(ticket, hole, shadow_find(hole, end, true) - hole,
                                      shadow_looks_padded(hole, end));
    } else if (hole < end) {
        copy_shadow(to, from, size);
    } else {
        shadow_set(to, size);
    }
}

const struct queue_observer exact_queue_observer = {take_ticket, drop_ticket, transfer};
