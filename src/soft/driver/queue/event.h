/* Events: a point in a stream, and the time at which it was passed. */
#ifndef KERF_SOFT_DRIVER_QUEUE_EVENT_H
#define KERF_SOFT_DRIVER_QUEUE_EVENT_H

#include "soft/driver/queue/stream.h"

struct event {
    struct object object;
    struct context *context;
    struct scope *scope;
    uint64_t id;
    unsigned flags;
    struct fence *fence;
    uint64_t time_ns; /* where it was recorded on an idle stream; 0 if it never was recorded */
    /* Where it was last recorded in a capture: that capture's id, and its stream's frontier. */
    uint64_t capture_id;
    struct nodes frontier;
    struct shared_event *shared; /* for CU_EVENT_INTERPROCESS */
};

/* In the current context. */
CUresult event_create(unsigned flags, struct event **event);
void event_destroy(void *object);
/* Whether all that it was last recorded after has run, in any process. */
bool event_passed(const struct event *event);
/* As cuEventRecord. */
CUresult event_record(struct event *event, struct stream *stream);

#endif
