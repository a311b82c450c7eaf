/* The work that launches a kernel. */
#ifndef KERF_SOFT_DRIVER_CODE_LAUNCH_H
#define KERF_SOFT_DRIVER_CODE_LAUNCH_H

#include "soft/driver/code/module.h"
#include "soft/driver/queue/hints.h"
#include "soft/driver/queue/work.h"

/* What a launch has beside its node's parameters. */
struct launch_options {
    bool cooperative;
    struct hints hints;
};

/* Whether the device allows such a launch of a prepared function. */
CUresult launch_check_shape(const struct function *function, const uint32_t grid[3],
                            const uint32_t block[3], uint32_t shared_bytes);

/* As kernel_work. */
CUresult launch_work(const CUDA_KERNEL_NODE_PARAMS_v3 *params, const struct launch_options *options,
                     struct work **work);
/*
 * Before the work is queued. Grows the stack of its context as far as the kernel needs, fixes the
 * limits that it uses, and refuses an empty grid, which a node may hold until it is updated.
 */
CUresult launch_admit(struct work *work);
const struct function *launch_function_of(const struct work *work);
/* NULL once it has ended. */
const struct context *launch_context_of(const struct work *work);
const struct launch_options *launch_options_of(const struct work *work);

/* Of a node. */
CUresult launch_option_get(const struct launch_options *options, CUlaunchAttributeID id,
                           CUlaunchAttributeValue *value);
CUresult launch_option_set(struct launch_options *options, enum hints_owner owner,
                           CUlaunchAttributeID id, const CUlaunchAttributeValue *value);

#endif
