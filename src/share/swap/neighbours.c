#include "share/swap/neighbours.h"

#include <string.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "share/swap/ask.h"
#include "share/swap/chunk.h"
#include "share/swap/contexts.h"

/* How long a tenant that was given memory takes it that more is coming. */
#define GIVING_NS NS_PER_S

/* Nobody would give for more than there is. */
static uint64_t room_wanted(const struct frontage *frontage)
{
    uint64_t swapped = frontage->device->swapped;
    uint64_t reach = size_add(frontage->own.free, frontage->verdict.yieldable);
    return swapped + min_u64(frontage->slack, size_subtract(reach, swapped));
}

bool frontage_was_refused(struct frontage *frontage)
{
    uint64_t free_bytes = frontage->own.free;
    if (free_bytes != FREE_UNKNOWN && free_bytes >= frontage->device->swapped + frontage->slack)
        frontage->slack += PIECE_BYTES;
    return frontage->verdict.is_fed;
}

void frontage_announce(struct frontage *frontage)
{
    struct claim *own = &frontage->own;
    own->movable = frontage->is_stuck || frontage->lacks_context ? 0 : frontage->device->resident;
    own->wanted = own->stance == STANCE_QUEUED ? room_wanted(frontage) : 0;
    if (clock_now_ns() - frontage->gave_at > GIVING_NS)
        own->gives_to = 0;
    if (frontage->claims)
        claims_write(frontage->claims, own);
}

static uint64_t measure_free(struct frontage *frontage)
{
    pthread_mutex_lock(&swap.lock);
    bool has_context = context_enter(frontage->device->ordinal);
    uint64_t bytes = has_context ? context_free_bytes(frontage->device->ordinal) : FREE_UNKNOWN;
    if (has_context)
        context_leave();
    if (!swap.endings)
        frontage->lacks_context = bytes == FREE_UNKNOWN;
    pthread_mutex_unlock(&swap.lock);
    return bytes;
}

static struct verdict judge_now(struct frontage *frontage)
{
    const struct claims *claims = frontage->claims;
    return judge(&frontage->own, claims ? claims->others : &frontage->own,
                 claims ? claims->count : 0);
}

static void read_claims(struct frontage *frontage)
{
    if (!frontage->claims)
        frontage->claims = claims_create(frontage->device->budget);
    int error = frontage->claims ? claims_read(frontage->claims, true) : 0;
    if (error)
        DIAG_ONCE("cannot use %s: %s; this tenant cannot take turns with others in the device's "
                  "memory; name a folder that all can write in " ACTIVITY_VARIABLE,
                  frontage->claims->path, strerror(-error));
}

bool frontage_consult(struct frontage *frontage, const struct standing *standing,
                      const struct party *party)
{
    struct swap_device *device = frontage->device;
    struct claim *own = &frontage->own;
    uint64_t now = clock_now_ns(), missing = party->devices[device->number].swapped;
    read_claims(frontage);
    own->tenant = claims_tenant();
    own->stance = standing->stance;
    own->since = standing->since;
    own->turn_ns = standing->turn_ns;
    own->free = FREE_UNKNOWN;
    frontage->is_stuck = standing->is_stuck;
    if (judge_now(frontage).is_wanted || (standing->wants_back && missing) ||
        frontage->lacks_context)
        own->free = measure_free(frontage);
    frontage_announce(frontage);
    const struct verdict *verdict = &frontage->verdict;
    frontage->verdict = judge_now(frontage);
    device->yieldable = verdict->yieldable;
    device->is_announced = true;

    /* Taking a part that nobody is adding to would only hinder whoever has the turn. */
    bool is_lacking = standing->wants_back && device->swapped;
    bool is_roomy = is_lacking && missing <= own->free;
    bool is_unclaimed = has_lasted(&frontage->roomy_since, is_roomy, now, UNCLAIMED_NS);
    frontage->may_return =
        is_lacking && (is_unclaimed || (verdict->is_first && (is_roomy || verdict->is_fed)));
    frontage->lacks_room = missing > own->free;
    if (!is_lacking)
        frontage->slack = 0;
    bool is_hopeless = missing > size_add(own->free, verdict->yieldable) ||
                       (frontage->slack && !verdict->yieldable);
    return has_lasted(&frontage->hopeless_since, is_lacking && is_hopeless, now, LAG_NS);
}
