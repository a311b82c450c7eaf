/*
 * Tells when device work may be running beside a mirror. Both ends' watchers run for that long, and
 * no longer, so an idle session uses no CPU. Under the worker's lock.
 */
#ifndef KERF_REMOTE_WORKER_ACTIVITY_H
#define KERF_REMOTE_WORKER_ACTIVITY_H

#include "remote/worker/job.h"

/* Once. 0 or a negative errno. */
int activity_start(void);
/* The job gives its context work, or has made a mirror that earlier work may come to use. */
void activity_note(const struct job *job);

#endif
