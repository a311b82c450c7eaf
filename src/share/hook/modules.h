/*
 * A kernel of a library can be launched on a device where nothing else of that library was ever
 * asked for, which loads its variables there. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_MODULES_H
#define KERF_SHARE_HOOK_MODULES_H

#include "share/hook/wrap.h"

/* From now on that can happen: a second device is in use, or a context has ended. */
void modules_expect_reloads(void);

/* While hook.libraries.watch_launches is set: charges for the library of `kernel`, if need be. */
CUresult modules_charge_launch(const struct wrapped *entry, const void *kernel);

#endif
