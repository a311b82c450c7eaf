/* Checking a copy or a memset of any shape. Any thread. */
#ifndef KERF_CHECK_CALLS_TRANSFER_H
#define KERF_CHECK_CALLS_TRANSFER_H

#include "check/ticket.h"
#include "cuda/box.h"

struct transfer {
    /* A memset's source is all zero. */
    struct place to, from;
    struct extent extent;
    bool is_memset;

    /* Set by the wrapper. */
    const char *call;
    bool is_async;
    CUstream stream;

    /* Set by transfer_begin. */
    struct ticket *ticket;
    uint64_t start_ns;
};

/*
 * Reports what is wrong. Returns an error where the transfer must not reach the driver: one that
 * the driver would refuse if there were no red zones and no quarantine.
 */
CUresult transfer_begin(struct transfer *transfer);
/* Always follows transfer_begin. Returns `result`. */
CUresult transfer_end(struct transfer *transfer, CUresult result);

/* Reports that `size` unwritten bytes at the device address `from` were copied to the host. */
void transfer_report_unwritten(const struct ticket *ticket, uint64_t from, uint64_t size,
                               bool padding);

#endif
