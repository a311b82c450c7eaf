/*
 * Turns on a device that several tenants want. The time between two events includes the slices of
 * other tenants, so only a tenant that has the device to itself can measure its own use. The turn
 * goes to the tenant with the least virtual time: the time for which it has held turns, over its
 * weight.
 *
 * The tenants of one user, or of one server, are friends, and meet in a file that nobody else can
 * write. All others are strangers, who are met in the public file, and believed only as far as
 * allowance.h says. Neither file lowers a charge, and no wait lasts over a second. One thread at a
 * time.
 */
#ifndef KERF_SHARE_COMPUTE_TURNS_H
#define KERF_SHARE_COMPUTE_TURNS_H

#include "share/compute/allowance.h"
#include "share/compute/rivals.h"
#include "share/tenant/tenant_state.h"

/* What to give activity_wait, after turns_try has failed. */
struct turn_wait {
    _Atomic uint32_t *bell;
    uint32_t heard;
    uint64_t most_ns;
};

struct turns {
    struct tenant_device *device;
    enum activity_state state;
    bool governed;
    struct turn_wait wait;
    uint64_t wanted_at; /* when this process last waited or ran */
    uint64_t waiting_since, held_since, forced_until;
    struct activity_record own;
    /* What friends add to their virtual times in public. Strangers can move only this. */
    uint64_t lead;
    struct allowance allowance;
    struct rivals friends, strangers;
    struct activity private_file, public_file;
};

/* Where `takes_part` is false, the process never meets a rival. */
void turns_init(struct turns *turns, struct tenant_device *device, bool takes_part);

/*
 * Reads the files, and renews our record where that is due. Call it at least every 50 ms. Work that
 * is in flight counts as holding the turn, even after that has been given up.
 */
void turns_update(struct turns *turns, uint64_t now, bool in_flight);

/* Whether tenants take turns: there is another, and one of them has a limit or a weight. */
bool turns_contended(const struct turns *turns);

/* Whether another tenant waits or runs. */
bool turns_wanted(const struct turns *turns);

/* Whether this process has the turn, but should start no more work. */
bool turns_ending(const struct turns *turns, uint64_t now);

/* Gets the turn, or else joins the queue for it: wait as `turns->wait` says, and try again. */
bool turns_try(struct turns *turns, uint64_t now);

/* Gives up the turn or the place in the queue, for `state`. */
void turns_release(struct turns *turns, enum activity_state state, uint64_t now);

#endif
