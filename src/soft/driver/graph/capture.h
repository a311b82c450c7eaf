/* Stream capture: work goes into a graph in place of a queue. */
#ifndef KERF_SOFT_DRIVER_GRAPH_CAPTURE_H
#define KERF_SOFT_DRIVER_GRAPH_CAPTURE_H

#include "soft/driver/queue/stream.h"

struct event;

/* For a stream that is being captured. */
struct graph *capture_graph(const struct stream *stream);
CUresult capture_add(struct stream *stream, struct work *work);
CUresult capture_record_event(struct stream *stream, struct event *event);
/* Where the stream, the event or both belong to a capture. */
CUresult capture_wait_event(struct stream *stream, const struct event *event);
/* For a stream that is being destroyed. */
void capture_abandon(struct stream *stream);
/* For a graph that is being destroyed with the node that holds it. */
void capture_abandon_graph(const struct graph *graph);

/*
 * CUDA's rules for what may be done during a capture. Each succeeds where no capture is concerned,
 * and otherwise spoils that capture and gives the error.
 */
/* Any use of a stream: its capture is spoilt, or it is the legacy stream and would wait for one. */
CUresult capture_check_stream(struct stream *stream);
/* Calls that cannot be captured. */
CUresult capture_forbid_in_stream(struct stream *stream);
CUresult capture_forbid_in_scope(const struct scope *scope);
/* Asking about an event that was last recorded in a capture. Always fails. */
CUresult capture_forbid_event(const struct event *event);
/* Calls that a graph would not replay, such as cuMemAlloc, as the thread's capture mode says. */
CUresult capture_forbid_unsafe_call(void);

#endif
