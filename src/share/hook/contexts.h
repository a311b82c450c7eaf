/* Contexts: their memory goes back with them, and --count-overhead charges for them. Any thread. */
#ifndef KERF_SHARE_HOOK_CONTEXTS_H
#define KERF_SHARE_HOOK_CONTEXTS_H

#include "share/hook/devices.h"

/* Charges for the current context, where the hook did not see it start: after a reset, say. */
void context_charge_late(struct device *device, CUcontext context);

#endif
