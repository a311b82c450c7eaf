/*
 * Simulated GPUs that processes share, through the file that SLICED_DEVICE_FILE names. Contexts
 * with work get 2 ms slices in rotation, and the streams of a context divide its slice. An event
 * gets its time only while its context has the device. Nothing runs: each call moves the simulation
 * up to the present, so busy time is exact and waiting costs no processor time. Any thread.
 */
#ifndef KERF_TESTS_SHARE_COMPUTE_SLICED_DEVICE_H
#define KERF_TESTS_SHARE_COMPUTE_SLICED_DEVICE_H

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define SLICED_DEVICES 4
#define SLICED_STREAMS 8
#define SLICED_EVENTS 4096
#define SLICED_GROUPS 4
#define SLICED_RANKS 8
#define SLICED_BIN_NS (50 * NS_PER_MS)

struct sliced_context;

/* NULL where the file cannot be used, or the device has no room. */
struct sliced_context *sliced_open(unsigned device);

/* A collective: it spins until every rank of its group has come to that step, on any device. */
struct sliced_meeting {
    uint32_t step; /* 0 for none */
    uint8_t group, rank, ranks;
};

/* Both wait while the stream's queue is full. */
void sliced_run(struct sliced_context *context, unsigned stream, uint64_t ns,
                struct sliced_meeting meeting);
void sliced_record(struct sliced_context *context, unsigned stream, unsigned event);

/* When the event's last recording was reached, or 0 if it has not been. */
uint64_t sliced_event_time(struct sliced_context *context, unsigned event);
bool sliced_is_idle(struct sliced_context *context, unsigned stream);
void sliced_drain(struct sliced_context *context);

/* The context's device time, less spins, in the bin that holds `time_ns`, within the last 50 s. */
uint64_t sliced_busy(struct sliced_context *context, uint64_t time_ns);

/* How busy a device has been in the last 200 ms, in per cent. */
EXPORT unsigned sliced_utilisation(unsigned device);

/* The driver's additions, found by dlsym. */

/* sliced_busy for the current context. */
EXPORT uint64_t sliced_busy_ns(uint64_t time_ns);
/* How many calls have been made, other than launches, waits and those that set things up. */
EXPORT uint64_t sliced_calls(void);

#endif
