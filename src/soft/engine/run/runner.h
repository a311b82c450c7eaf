/* One thread's part in a launch. */
#ifndef KERF_SOFT_ENGINE_RUN_RUNNER_H
#define KERF_SOFT_ENGINE_RUN_RUNNER_H

#include "soft/engine/run/machine.h"

/*
 * Runs blocks of `run` until none are left or the launch has failed. `kept` is the memory of a
 * block from an earlier launch, or NULL; the result is the same for the next one.
 */
struct block *runner_work(struct run *run, struct block *kept);

#endif
