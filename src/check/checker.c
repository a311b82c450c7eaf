/* How the checker starts and ends, and its table for the hook. */
#include "check/checker.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "check/allocator.h"
#include "check/context.h"
#include "check/exact/exact.h"
#include "check/spool.h"
#include "cuda/extension.h"

struct checker checker;
struct driver driver;

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static bool is_device_memory(void *unused, uint64_t address)
{
    /* Most words of a kernel's arguments are small numbers or floats: spare the driver those. */
    if (address < 4 * GIB || address >= UINT64_C(1) << 56)
        return false;
    unsigned type;
    return !DRIVER(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
}

static void start(void)
{
    const char *spool = getenv(CHECK_VARIABLE_SPOOL);
    checker.spool = spool ? strdup(spool) : NULL;
    checker.mode = min_u64(number_from(CHECK_VARIABLE_MODE, CHECK_MODE_AUTO), CHECK_MODE_CALLS);
    checker.features = number_from(CHECK_VARIABLE_FEATURES, CHECK_UNINITIALISED | CHECK_RACES);
    uint64_t red_zone = number_from(CHECK_VARIABLE_RED_ZONE, CHECK_RED_ZONE_UNIT);
    checker.red_zone = align_up(min_u64(red_zone, CHECK_RED_ZONE_MAX), CHECK_RED_ZONE_UNIT);
    checker.quarantine = number_from(CHECK_VARIABLE_QUARANTINE, CHECK_QUARANTINE_DEFAULT);
    checker.ranges = kerf_ranges_create();
    if (!checker.ranges)
        return;
    kerf_ranges_set_probe(checker.ranges, is_device_memory, NULL);
    if (checker_wants(CHECK_EVENTS))
        kerf_ranges_set_sink(checker.ranges, spool_event, NULL);
}

bool checker_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return checker.ranges != NULL;
}

const char *checker_call_name(const char *driver_call)
{
    const char *runtime_call = checker.hook ? checker.hook->runtime_call() : NULL;
    return runtime_call ? runtime_call : driver_call;
}

uint64_t checker_tick(void)
{
    static _Atomic uint64_t ticks = TICK_LONG_AGO;
    return ++ticks;
}

/* Runs ahead of the driver's own exit handlers, which were registered earlier. */
static void finish_work(void)
{
    if (getpid() == checker.process)
        contexts_finish();
}

static void watch_exit(void)
{
    checker.process = getpid();
    atexit(finish_work);
}

void checker_watch_exit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_exit);
}

/* Runs after the program's static destructors, which may still free. It must not call CUDA. */
__attribute__((destructor)) static void report_leaks(void)
{
    if (getpid() == checker.process)
        allocator_report_survivors(NULL);
}

static void choose_mode(void)
{
    const struct driver_extension *extension = checker.hook->driver_symbol(EXTENSION_SYMBOL);
    const struct check_extension *device = extension ? extension->check : NULL;
    if (checker.mode == CHECK_MODE_EXACT && !device)
        spool_note("exact checking needs the software device: checking rewritten PTX instead");
    if (checker.mode <= CHECK_MODE_EXACT)
        checker.mode = device ? CHECK_MODE_EXACT : CHECK_MODE_PTX;
    if (device && checker_is_exact()) {
        checker.device = device;
        device->observe(&exact_kernel_observer, &exact_queue_observer);
    }
}

static void attach(const struct hook_services *services)
{
    if (!checker_start()) {
        diag("the memory checker cannot start: out of memory");
        driver = (struct driver){0};
        return;
    }
    checker.hook = services;
#define LOOK_UP(symbol) driver.symbol = services->driver_symbol(#symbol);
    DRIVER_CALLED(LOOK_UP)
    choose_mode();
    spool_start();
}

#define NO_VARIANT(symbol)
#define DECLARE_VARIANT(symbol, suffix, ...) EXPORT __typeof__(symbol) symbol##suffix;
DRIVER_WRAPPED(NO_VARIANT, DECLARE_VARIANT)

#define ENTRY(symbol) {#symbol, (void *)(symbol), (void **)&driver.symbol},
#define ENTRIES(symbol, suffix, ...) ENTRY(symbol) ENTRY(symbol##suffix)
static const struct hook_layer_entry entries[] = {DRIVER_WRAPPED(ENTRY, ENTRIES)};

const struct hook_layer kerf_hook_layer = {HOOK_LAYER_VERSION, entries, ARRAY_SIZE(entries),
                                           attach};
