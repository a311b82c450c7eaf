/* The inside of the thread pool. */
#ifndef KERF_SOFT_ENGINE_RUN_POOL_H
#define KERF_SOFT_ENGINE_RUN_POOL_H

#include "soft/engine/run/machine.h"

/* Works on `run`, with the help of the idle threads, and returns when they have all left it. */
void pool_run(struct exec_pool *pool, struct run *run);

#endif
