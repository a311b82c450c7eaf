/*
 * The pinned memory that a communicator's operations pass through, one after another. It only
 * grows, since queued work and graphs may still name any part. Inside the communicator's context.
 */
#ifndef KERF_LIBS_NCCL_STAGING_H
#define KERF_LIBS_NCCL_STAGING_H

#include "libs/nccl/task.h"

/* All zero is empty. */
struct staging {
    struct block {
        char *start;
        uint64_t size;
    } * blocks; /* the largest last */
    size_t count, capacity;
};

/* Whether placing the tasks would take no more memory. */
bool staging_fits(const struct staging *staging, const struct task *tasks, size_t count);
/* Gives each buffer of the tasks a place of its own. */
CUresult staging_place(struct staging *staging, struct task *tasks, size_t count);
/* Waits for all devices. */
void staging_free(struct staging *staging);

#endif
