/*
 * A simulated GPU that processes share, through the file that SLICED_DEVICE_FILE names. Contexts
 * with work get 2 ms slices in rotation, and the streams of a context divide its slice. An event
 * gets its time only while its context has the device. Nothing runs: each call moves the simulation
 * up to the present, so busy time is exact and waiting costs no processor time. Any thread.
 */
#ifndef KERF_TESTS_SHARE_COMPUTE_SLICED_DEVICE_H
#define KERF_TESTS_SHARE_COMPUTE_SLICED_DEVICE_H

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define SLICED_DEVICES 2
#define SLICED_STREAMS 8
#define SLICED_EVENTS 4096
#define SLICED_BIN_NS (50 * NS_PER_MS)

struct sliced_context;

/* NULL where the file cannot be used, or the device has no room. */
struct sliced_context *sliced_open(unsigned device);

/* Both wait while the stream's queue is full. */
void sliced_run(struct sliced_context *context, unsigned stream, uint64_t ns);
void sliced_record(struct sliced_context *context, unsigned stream, unsigned event);

/* When the event's last recording was reached, or 0 if it has not been. */
uint64_t sliced_event_time(struct sliced_context *context, unsigned event);
void sliced_drain(struct sliced_context *context);

/* The context's device time in the bin that holds `time_ns`, within the last 50 s. */
uint64_t sliced_busy(struct sliced_context *context, uint64_t time_ns);

/* The driver's one addition, found by dlsym: sliced_busy for the current context. */
EXPORT uint64_t sliced_busy_ns(uint64_t time_ns);

#endif
