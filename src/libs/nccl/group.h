/*
 * A thread's group. Every call that could be part of one is: a call on its own opens and closes a
 * group around itself.
 */
#ifndef KERF_LIBS_NCCL_GROUP_H
#define KERF_LIBS_NCCL_GROUP_H

#include "libs/nccl/forming.h"

void group_open(void);
/* `result` is the call's so far. After a failure, nothing of the whole group is done. */
ncclResult_t group_close(ncclResult_t result);
/* Closes it too, but only says how long it would take. */
ncclResult_t group_simulate(ncclSimInfo_t *info);

ncclResult_t group_add_task(struct comm *comm, const struct task *task, CUstream stream);
/* Takes it, also on failure. */
ncclResult_t group_add_forming(struct forming *forming);

#endif
