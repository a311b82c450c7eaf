/* What the other calls need of the program's own virtual memory. */
#ifndef KERF_SHARE_SWAP_VIRTUAL_H
#define KERF_SHARE_SWAP_VIRTUAL_H

#include "share/swap/state.h"

/* Keeps memory of any kind on the device for good, since another device may know its pages. */
void virtual_pin_range(CUdeviceptr address, size_t size);

#endif
