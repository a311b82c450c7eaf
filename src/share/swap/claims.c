#include "share/swap/claims.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "share/ledger/files.h"
#include "share/tenant/tenant_state.h"

struct claims *claims_create(const struct tenant_device *device)
{
    const struct activity_places *places = &device->tenant->activity;
    struct claims *claims = malloc(sizeof *claims);
    if (!claims)
        return NULL;
    claims->descriptor = claims->slot = -1;
    claims->count = claims->next_try = 0;
    char *end = claims->path;
    end += sprintf(end, "%.*s/kerf-swap-1-", PLACE_MAX,
                   places->is_given ? places->private_folder : places->public_folder);
    uuid_digits(device->uuid, end);
    return claims;
}

void claims_free(struct claims *claims)
{
    if (claims && file_is(claims->descriptor, claims->inode))
        close(claims->descriptor);
    free(claims);
}

uint64_t claims_tenant(void)
{
    return swap.host.tenant->levels[swap.is_on ? swap.level : 0].ledger.file->identity.id;
}

static bool is_current(const struct claims *claims, const struct claim *claim, uint64_t now)
{
    uint64_t age = now - min_u64(now, claim->written_at);
    return claim->mark == CLAIM_MARK && claim->stance && claim->stance < STANCE_COUNT &&
           claim->written_at <= now + SILENCE_NS && age <= SILENCE_NS &&
           file_locked(claims->descriptor, claim->slot, NULL);
}

int claims_read(struct claims *claims, bool creates)
{
    claims->count = 0;
    if (!file_keep_if_named(claims->descriptor, claims->inode)) {
        int file = file_open_shared(claims->path, creates, false, &claims->inode);
        claims->descriptor = file < 0 ? -1 : file;
        claims->slot = -1;
        if (file < 0)
            return file;
    }
    ssize_t length = pread(claims->descriptor, claims->others, sizeof claims->others, 0);
    if (length < 0)
        return -errno;
    uint64_t now = clock_now_ns();
    for (int slot = 0; (size_t)slot < (size_t)length / sizeof(struct claim); slot++) {
        claims->others[slot].slot = (uint16_t)slot;
        if (slot != claims->slot && is_current(claims, &claims->others[slot], now))
            claims->others[claims->count++] = claims->others[slot];
    }
    return 0;
}

void claims_write(struct claims *claims, struct claim *own)
{
    own->mark = CLAIM_MARK;
    own->tenant = claims_tenant();
    own->written_at = clock_now_ns();
    if (!file_is(claims->descriptor, claims->inode))
        return;
    if (claims->slot < 0 && own->written_at >= claims->next_try) {
        for (int slot = 0; slot < CLAIM_SLOTS && claims->slot < 0; slot++)
            if (!file_lock(claims->descriptor, F_OFD_SETLK, F_WRLCK, slot))
                claims->slot = slot;
        claims->next_try = claims->slot < 0 ? own->written_at + NS_PER_S : 0;
    }
    own->slot = (uint16_t)claims->slot;
    if (claims->slot >= 0 && file_may_reach(sizeof claims->others))
        (void)!pwrite(claims->descriptor, own, sizeof *own, (off_t)(claims->slot * sizeof *own));
}
