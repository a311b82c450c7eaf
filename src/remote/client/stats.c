#include "remote/client/stats.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/diag.h"
#include "remote/client/client.h"

#define CALLS_SHOWN 8

#define NAMED_MAX 128

/* The calls of libraries follow the requests, in the order in which they first took one. */
static _Atomic uint64_t round_trips[ID_END + NAMED_MAX];
static const char *_Atomic named[NAMED_MAX];

void stats_count(uint32_t function)
{
    atomic_fetch_add_explicit(&round_trips[function], 1, memory_order_relaxed);
}

void stats_count_named(const char *name)
{
    size_t at = 0;
    while (at < NAMED_MAX && named[at] && named[at] != name)
        at++;
    if (at == NAMED_MAX)
        return;
    named[at] = name;
    round_trips[ID_END + at]++;
    round_trips[ID_remote_library_call]--;
}

/* A request that serves many entry points, in the program's terms. */
static const char *name_of(uint32_t function)
{
    static const char *const names[] = {
        [ID_remote_launch] = "kernel launches",
        [ID_remote_open] = "cuInit",
        [ID_remote_want_chip] = "asking for a compute capability",
        [ID_remote_device_attributes] = "cuDeviceGetAttribute",
        [ID_remote_function_attributes] = "cuFuncGetAttribute",
        [ID_remote_create_context] = "cuCtxCreate",
        [ID_remote_load_module] = "cuModuleLoad",
        [ID_remote_load_library] = "cuLibraryLoadData",
        [ID_remote_find_global] = "look-ups of variables",
        [ID_remote_write] = "copies to the device",
        [ID_remote_write_async] = "asynchronous copies to the device",
        [ID_remote_read] = "copies to the host",
        [ID_remote_copy] = "copies on the device",
        [ID_remote_pointer_attributes] = "cuPointerGetAttribute",
    };
    if (function >= ID_END)
        return named[function - ID_END];
    return function < ARRAY_SIZE(names) && names[function] ? names[function] : call_names[function];
}

static void print_server(const struct server *server)
{
    struct session_stats stats = session_stats(server->session);
    diag_figures("stats: %s (%s): %" PRIu64 " round trips, %" PRIu64 " requests in %" PRIu64
                 " batches, %" PRIu64 " bytes sent, %" PRIu64 " bytes received, %" PRIu64
                 " resumes",
                 server->address, stats.transport, stats.round_trips, stats.requests, stats.batches,
                 stats.bytes_sent, stats.bytes_received, stats.resumes);
}

void stats_print(void)
{
    const char *setting = getenv("KERF_STATS");
    if (!setting || strcmp(setting, "1") != 0)
        return;
    for (int i = 0; i < client.server_count; i++)
        print_server(&client.servers[i]);
    for (int shown = 0; shown < CALLS_SHOWN; shown++) {
        uint32_t most = 0;
        for (uint32_t function = 0; function < ARRAY_SIZE(round_trips); function++)
            most = round_trips[function] > round_trips[most] ? function : most;
        uint64_t count = atomic_exchange(&round_trips[most], 0);
        if (count)
            diag_figures("stats: %8" PRIu64 " round trips for %s", count, name_of(most));
    }
}
