/*
 * What a process offers to others: a table at the start of its arena's file. A handle names the
 * process, its descriptor and a record, and holds that record's secret. The importer opens the file
 * through /proc and believes only the record, so a made-up handle opens nothing.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_IPC_TABLE_H
#define KERF_SOFT_DRIVER_MEMORY_IPC_TABLE_H

#include <stdatomic.h>

#include "soft/driver/core/driver.h"

enum ipc_kind {
    IPC_UNUSED,
    IPC_MEMORY,
    IPC_EVENT,
};

struct ipc_record {
    _Alignas(64) uint64_t secret[2];
    uint32_t kind;
    /* Memory: the device's hardware index, and the range in the file. */
    uint32_t device_index;
    uint64_t offset, size;
    /* An event. */
    _Atomic uint32_t recorded, passed;
    _Atomic int32_t recorder;
    /* Memory of a pool: that pool's shared_id. */
    uint64_t pool_id;
};

CUresult ipc_offer(enum ipc_kind kind, struct ipc_record **record);
void ipc_revoke(struct ipc_record *record);
void ipc_write_handle(const struct ipc_record *record, void *handle);

/* Copies another process's record, and opens its file for the caller to close. */
CUresult ipc_open(const void *handle, enum ipc_kind kind, struct ipc_record *record, int *fd);
/* Shares another process's record of an event. */
CUresult ipc_map_record(const void *handle, struct ipc_record **record);
void ipc_unmap_record(struct ipc_record *record);

/* See struct ipc_extension. */
int ipc_copy_file(void);
void ipc_point_at_file(void *handle, int file);

#endif
