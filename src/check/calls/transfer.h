/* Checking a copy or a memset of any shape. Any thread. */
#ifndef KERF_CHECK_CALLS_TRANSFER_H
#define KERF_CHECK_CALLS_TRANSFER_H

#include "check/ticket.h"

enum side_kind {
    /* An array, or a memset's value. */
    SIDE_NONE,
    SIDE_DEVICE,
    /* Host memory, or an address that the driver is left to place. */
    SIDE_ANY,
};

struct side {
    enum side_kind kind;
    uint64_t address;
    uint64_t row_pitch, slice_pitch;
};

struct transfer {
    struct side to, from;
    uint64_t width, height, depth;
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
