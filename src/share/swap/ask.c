#include "share/swap/ask.h"

#include <errno.h>

#include "base/saturate.h"
#include "share/swap/contexts.h"
#include "share/tenant/tenant_state.h"

#define POLL_NS (2 * NS_PER_MS)
/* A wait this long is for another tenant's turn, and needs no haste. */
#define LONG_WAIT_NS (200 * NS_PER_MS)
#define SLOW_POLL_NS (20 * NS_PER_MS)
#define WAIT_MAX_NS (1800 * NS_PER_S)
#define TRIES_MAX 64
#define DRIVER_GRANULE (2 * MIB)
/* What a call is first taken to need beyond the size that it tells. */
#define FIRST_STEP (64 * MIB)

static bool is_in_turn(uint64_t now)
{
    const struct roster_file *file = swap.roster.file;
    return now < size_add(file->turn_at, file->turn_ns);
}

static bool begin(struct ask *ask)
{
    if (!swap.host.tenant || ask->device == ASK_NO_DEVICE ||
        (ask->device == ASK_CURRENT_DEVICE && real.cuCtxGetDevice(&ask->device)))
        return false;
    const struct tenant_device *budget = swap.host.budget_of(ask->device);
    if (!budget || ask->size > budget->total_bytes || !(ask->claims = claims_create(budget)))
        return false;
    ask->began_at = clock_now_ns();
    ask->ends_at = ask->began_at + WAIT_MAX_NS;
    ask->was_in_turn = swap.is_on && is_in_turn(ask->began_at);
    ask->step = ask->size ? 0 : FIRST_STEP;
    ask->own = (struct claim){.stance = swap.is_on ? STANCE_ASKS : STANCE_BORROWS,
                              .since = ask->began_at,
                              .wanted = size_round_up(ask->size + ask->step, DRIVER_GRANULE)};
    return true;
}

/* The call has failed again. False where more room would not help. */
static bool want_more(struct ask *ask)
{
    uint64_t now_free = context_free_bytes(ask->device);
    /* Somebody else has been quicker. */
    if (now_free < ask->own.wanted)
        return true;
    if (ask->size && ask->step)
        return false;
    ask->step = ask->step ? 2 * ask->step : FIRST_STEP;
    uint64_t base = ask->size || now_free == FREE_UNKNOWN ? ask->own.wanted : now_free;
    ask->own.wanted = size_add(base, ask->step);
    return true;
}

static void withdraw(struct ask *ask)
{
    if (ask->claims->slot >= 0)
        claims_write(ask->claims, &(struct claim){0});
}

static bool pause_a_while(struct ask *ask, uint64_t now, bool is_fed)
{
    uint64_t until = now + (is_fed || now - ask->began_at < LONG_WAIT_NS ? POLL_NS : SLOW_POLL_NS);
    ask->has_waited = true;
    if (!swap.is_on) {
        clock_sleep_until(until);
        return true;
    }
    unsigned depth = door_step_out();
    clock_sleep_until(until);
    /* A tenant that has left has its own place in the queue. */
    if (!door.captures && door_is_shut())
        withdraw(ask);
    /* A suspension may last all night, and must not make the call fail. */
    uint64_t knocked_at = clock_now_ns();
    CUresult result = door_step_in(depth);
    ask->ends_at += clock_now_ns() - knocked_at;
    return !result;
}

/* A tenant cannot leave while it captures, so it must not wait for one that could. */
static void take_stand(struct ask *ask, uint64_t now)
{
    if (swap.is_on && (is_in_turn(now) || door.captures))
        ask->own.stance = STANCE_ASKS_IN_TURN;
    ask->own.since = swap.is_on && door.captures ? 0 : ask->began_at;
    ask->own.free = context_free_bytes(ask->device);
}

static bool wait_for_room(struct ask *ask, uint64_t failed_with)
{
    struct claims *claims = ask->claims;
    uint64_t roomy_since = 0, hopeless_since = 0;
    for (;;) {
        uint64_t now = clock_now_ns();
        if (claims_read(claims, false) || now > ask->ends_at)
            return false;
        take_stand(ask, now);
        claims_write(claims, &ask->own);
        struct verdict verdict = judge(&ask->own, claims->others, claims->count);
        uint64_t yieldable = swap.is_on ? verdict.yieldable : verdict.yieldable_by_idle;
        bool is_known = verdict.free != FREE_UNKNOWN;
        uint64_t reach = size_add(verdict.free, yieldable);
        /* A guess must not ask for more than there is. */
        if (ask->step && reach < ask->own.wanted && reach > failed_with)
            ask->own.wanted = reach;

        bool is_roomy = is_known && verdict.free >= ask->own.wanted;
        if (has_lasted(&roomy_since, is_roomy, now, verdict.is_first ? 0 : UNCLAIMED_NS))
            return true;
        bool is_hopeless = is_known ? reach < ask->own.wanted : !yieldable;
        if (has_lasted(&hopeless_since, is_hopeless, now, verdict.has_neighbours ? LAG_NS : 0) ||
            !pause_a_while(ask, now, verdict.is_fed))
            return false;
    }
}

bool ask_again(struct ask *ask)
{
    int saved = errno;
    uint64_t failed_with = ask->own.wanted;
    bool goes_on = ask->tries++ ? ask->tries < TRIES_MAX && want_more(ask) : begin(ask);
    goes_on = goes_on && wait_for_room(ask, failed_with);
    errno = saved;
    return goes_on;
}

void ask_end(struct ask *ask, CUresult result)
{
    int saved = errno;
    /* A turn's clock stands still while the tenant waits, and getting room begins a turn. */
    if (swap.is_on && ask->has_waited && !result) {
        struct roster_file *file = swap.roster.file;
        uint64_t now = clock_now_ns();
        file->turn_at =
            ask->was_in_turn ? min_u64(file->turn_at + (now - ask->began_at), now) : now;
    }
    if (ask->claims)
        withdraw(ask);
    claims_free(ask->claims);
    errno = saved;
}
