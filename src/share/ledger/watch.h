/* Reading how busy a tenant keeps a device. Lock-free, also for a process that is no member. */
#ifndef KERF_SHARE_LEDGER_WATCH_H
#define KERF_SHARE_LEDGER_WATCH_H

#include "base/clock.h"
#include "share/ledger/ledger_format.h"

#define WATCH_WINDOW_NS (500 * NS_PER_MS)

/* The busy part of the last `window_ns`, from 0 to 1. Keeps the tenant measured for a while. */
double watch_busy_part(struct ledger_device *shared, uint64_t now, uint64_t window_ns);

#endif
