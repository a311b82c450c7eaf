/* Whether a launch may be queued. */
#ifndef KERF_REMOTE_CLIENT_LAUNCH_H
#define KERF_REMOTE_CLIENT_LAUNCH_H

#include "remote/client/call.h"

/* All that decides whether the driver accepts a launch of a function. */
struct launch_plan {
    CUfunction function;
    struct geometry geometry;
    enum launch_form form;
    uint32_t attribute_count;
    const CUlaunchAttribute *attributes;
    /* Set where the client could not tell: a hash of the above, to remember if it succeeds. */
    uint64_t unproven;
};

/* Whether the driver will accept it. For the generated code, once it has encoded the launch. */
bool launch_is_sure(const struct call *call, struct launch_plan *plan);

static inline struct geometry launch_geometry(const CUlaunchConfig *config)
{
    return (struct geometry){{config->gridDimX, config->gridDimY, config->gridDimZ},
                             {config->blockDimX, config->blockDimY, config->blockDimZ},
                             config->sharedMemBytes};
}

#endif
