/* The part of an event that processes share: a count of its records, and of those passed. */
#ifndef KERF_SOFT_DRIVER_QUEUE_SHARED_EVENT_H
#define KERF_SOFT_DRIVER_QUEUE_SHARED_EVENT_H

#include "soft/driver/queue/stream.h"

struct shared_event;

CUresult shared_event_create(struct shared_event **shared);
/* Takes NULL. */
void shared_event_release(struct shared_event *shared);

CUresult shared_event_record(struct shared_event *shared, struct stream *stream);
bool shared_event_passed(const struct shared_event *shared);
CUresult shared_event_queue_wait(struct shared_event *shared, struct stream *stream);
/* Waits. */
CUresult shared_event_wait(struct shared_event *shared, struct context *context);

#endif
