#include "remote/client/passing.h"

#include <sched.h>

#include "base/clock.h"
#include "remote/calls/slots.h"
#include "remote/client/call.h"
#include "remote/client/coherence.h"

#define SIZE_LEAST (SLOTS_COUNT * WIRE_PIECE)
#define SPIN_NS (500 * NS_PER_US)

static struct lane {
    /* One copy at a time has the rest. */
    atomic_flag is_taken;
    struct slots *slots;
    uint64_t last_number;
} lanes[CLIENT_SERVERS_MAX];

struct run {
    const struct passage *passage;
    struct slots *slots;
    /* The number of its first piece. */
    uint64_t first;
};

static size_t size_of(const struct run *run, uint64_t piece)
{
    return min_u64(WIRE_PIECE, run->passage->host.size - piece * WIRE_PIECE);
}

static void move(const struct run *run, uint64_t piece)
{
    void *host = (void *)(run->passage->host.start + piece * WIRE_PIECE);
    void *slot = run->slots->bytes[(run->first + piece) % SLOTS_COUNT];
    if (run->passage->to_device) {
        memcpy(slot, host, size_of(run, piece));
        coherence_inspect(slot, size_of(run, piece), run->passage->device);
    } else {
        memcpy(host, slot, size_of(run, piece));
    }
}

/* The first piece waits for the device, and lets other threads' requests pass meanwhile. */
static CUresult order(const struct run *run, uint64_t piece, bool only_waits)
{
    const struct passage *passage = run->passage;
    struct route route = {
        .server = passage->server, .must_ask = !piece || only_waits, .never_waits = piece != 0};
    CUresult result = send_remote_pass(&route, passage->stream, passage->to_device,
                                       run->first + piece, only_waits ? 0 : size_of(run, piece),
                                       passage->device + piece * WIRE_PIECE);
    session_flush(client.servers[passage->server].session);
    return result;
}

/* An answer comes after all that was queued, with its errors, and also if the server is gone. */
static CUresult wait_for(const struct run *run, uint64_t piece, uint64_t last_ordered)
{
    uint64_t deadline = clock_now_ns() + SPIN_NS;
    while (atomic_load_explicit(&run->slots->done, memory_order_acquire) < run->first + piece) {
        if (clock_now_ns() > deadline)
            return order(run, last_ordered, true);
        sched_yield();
    }
    return CUDA_SUCCESS;
}

static CUresult pass(const struct run *run, uint64_t count)
{
    CUresult result = CUDA_SUCCESS;
    bool to_device = run->passage->to_device;
    for (uint64_t piece = 0; !result && piece < count + SLOTS_COUNT; piece++) {
        if (piece >= SLOTS_COUNT)
            result = wait_for(run, piece - SLOTS_COUNT, min_u64(piece, count) - 1);
        if (!result && !to_device && piece >= SLOTS_COUNT)
            move(run, piece - SLOTS_COUNT);
        if (!result && to_device && piece < count)
            move(run, piece);
        if (!result && piece < count)
            result = order(run, piece, false);
    }
    CUresult last = order(run, count - 1, true);
    return result ? result : last;
}

bool passing_try(const struct passage *passage, CUresult *result)
{
    struct lane *lane = &lanes[passage->server];
    int file = client.servers[passage->server].reach.file;
    if (passage->host.size < SIZE_LEAST || file < 0 || atomic_flag_test_and_set(&lane->is_taken))
        return false;
    if (!lane->slots)
        lane->slots = slots_map(file);
    bool can_pass = lane->slots;
    if (can_pass) {
        uint64_t count = align_up(passage->host.size, WIRE_PIECE) / WIRE_PIECE;
        *result = pass(&(struct run){passage, lane->slots, lane->last_number + 1}, count);
        lane->last_number += count;
    }
    atomic_flag_clear(&lane->is_taken);
    return can_pass;
}
