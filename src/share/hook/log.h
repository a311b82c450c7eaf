/*
 * The log: one line on stderr for each call that is charged or refused. A line takes the name of
 * the runtime call that the thread is in, or else that of `entry`. Any thread.
 */
#ifndef KERF_SHARE_HOOK_LOG_H
#define KERF_SHARE_HOOK_LOG_H

#include <stdint.h>

#include "share/hook/thread.h"

struct device;
struct wrapped;

/* Only where calls are logged. `result` is the driver's, and `key` the address or handle that it
 * gave. */
void log_allocation(const struct wrapped *entry, enum call_kind kind, struct device *device,
                    uint64_t bytes, int result, uint64_t key);

enum refuser {
    REFUSED_BY_QUOTA,
    REFUSED_BY_DEVICE,
};

void log_refusal(const struct wrapped *entry, enum call_kind kind, struct device *device,
                 uint64_t bytes, enum refuser refuser);

/* `device` is NULL for an address or handle that the hook does not know. */
void log_free(const struct wrapped *entry, enum call_kind kind, struct device *device, uint64_t key,
              uint64_t bytes, int result);

/* What is launched. A graph has no grid, and the oldest calls do not name their block. */
struct launch_shape {
    const void *work;
    unsigned grid[3], block[3];
};

/* Only where calls are logged. `tokens` is negative where there is no rate. */
void log_launch(const struct wrapped *entry, const struct launch_shape *shape, int result,
                double tokens);
void log_denied_launch(const struct wrapped *entry, const struct launch_shape *shape,
                       double tokens);

/* For a runtime call that failed before it reached the driver. */
void log_runtime_failure(const char *name, int error);

#endif
