/*
 * On the strict device the host crashes on a device pointer, as it does with a GPU. Kernels run in
 * the same address space, so device memory is protected only while the driver is not using it. On
 * the ordinary device none of this does anything.
 */
#ifndef KERF_SOFT_DRIVER_MEMORY_CURTAIN_H
#define KERF_SOFT_DRIVER_MEMORY_CURTAIN_H

#include "soft/driver/memory/moves.h"

/* Around the driver's own use of device memory. These nest, and overlap between threads. */
void curtain_open(enum toucher toucher);
void curtain_close(enum toucher toucher);

/* Says whether the host may touch a range of whole pages, which must be mapped. */
void curtain_set(uint64_t address, uint64_t size, bool is_visible);

#endif
