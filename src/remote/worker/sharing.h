/* The calls that share memory, events and pools with the other clients of a tenant. */
#ifndef KERF_REMOTE_WORKER_SHARING_H
#define KERF_REMOTE_WORKER_SHARING_H

#include "remote/calls/objects.h"

/* For every object that is dropped. With the worker locked. */
void sharing_finalize(struct object *object);

#endif
