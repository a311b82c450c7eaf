/* The checker in one process: its options, its registry, and the driver beneath it. Any thread. */
#ifndef KERF_CHECK_CHECKER_H
#define KERF_CHECK_CHECKER_H

#include <kerf/ranges.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "check/driver.h"
#include "check/protocol.h"
#include "cuda/observer.h"
#include "share/hook/layer.h"

/* Set when the hook attaches the checker, or when NVTX does, and constant from then on. */
struct checker {
    /* Never CHECK_MODE_AUTO once the driver is there. */
    enum check_mode mode;
    unsigned features;
    uint64_t red_zone;
    uint64_t quarantine;
    const char *spool;
    /* A forked child has the checker's memory but not the device's. */
    pid_t process;
    struct kerf_ranges *ranges;
    const struct hook_services *hook;
    /* In CHECK_MODE_EXACT only. */
    const struct check_extension *device;
};

extern struct checker checker;

/* Reads the options and makes the registry, once. False where that failed. */
bool checker_start(void);

/* The runtime's call that this thread is in, or else `driver_call`. */
const char *checker_call_name(const char *driver_call);

/* Before every tick. */
#define TICK_LONG_AGO 1

/* A number that grows with each call, to tell which of two things came first. */
uint64_t checker_tick(void);

/* Has outstanding work checked when the program exits. Call it once the driver is initialised. */
void checker_watch_exit(void);

static inline bool checker_wants(enum check_feature feature)
{
    return checker.features & feature;
}

static inline bool checker_is_exact(void)
{
    return checker.mode == CHECK_MODE_EXACT;
}

#endif
