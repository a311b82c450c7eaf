/*
 * The file behind a shareable handle: memory, which may be none, and after it a label that says
 * what it is. Its size is sealed, so whoever maps it cannot be made to fault.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_SHARE_FILE_H
#define KERF_SOFT_DRIVER_MEMORY_SHARE_FILE_H

#include "soft/driver/core/driver.h"

enum share_kind {
    SHARE_MEMORY = 1,
    SHARE_POOL,
};

/* `device` may be ON_HOST. The caller closes `*fd`. */
CUresult share_file_create(enum share_kind kind, CUdevice device, uint64_t size, int *fd);
/* Checks a descriptor that the program gave, and reads its label. */
CUresult share_file_read(int fd, enum share_kind kind, CUmemLocation *location, uint64_t *size);

#endif
