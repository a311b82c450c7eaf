/* The contexts in which requests run. */
#ifndef KERF_REMOTE_WORKER_CONTEXTS_H
#define KERF_REMOTE_WORKER_CONTEXTS_H

#include "remote/worker/job.h"

/* Makes the job's context current on this thread, and turns CONTEXT_DEFAULT into its handle. */
CUresult contexts_enter(struct job *job);

#endif
