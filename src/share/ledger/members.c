/* A ledger's processes. Slots never move, and anybody may free a dead one's. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "share/ledger/budget.h"
#include "share/ledger/files.h"
#include "share/ledger/ledger.h"

/* Each newcomer checks only a few others, so that many can start at once in linear time. */
#define PROBES_ON_ARRIVAL 4

static unsigned members_used(const struct ledger_file *file)
{
    return (unsigned)min_u64(file->members_used, LEDGER_MEMBERS);
}

/* Asking the wrong file would report everybody dead. Our own locks live on in the mapping. */
static bool can_probe(struct ledger *ledger)
{
    char path[PLACE_MAX + sizeof LEDGER_FILE];
    if (ledger->descriptor < 0)
        return false;
    if (file_is(ledger->descriptor, ledger->inode))
        return true;
    snprintf(path, sizeof path, "%s/" LEDGER_FILE, ledger->folder);
    int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file_is(file, ledger->inode)) {
        ledger->descriptor = file_move_up(file, false);
        return true;
    }
    if (file >= 0)
        close(file);
    return false;
}

static bool is_dead(const struct ledger *ledger, uint64_t ticket)
{
    return ticket && ticket != ledger->ticket &&
           !file_locked(ledger->descriptor, LOCK_TICKET(ticket), NULL);
}

static void reap_if_dead(struct ledger *ledger, unsigned slot)
{
    _Atomic uint64_t *owner = &ledger->file->members[slot].ticket;
    uint64_t ticket = *owner;
    if (!is_dead(ledger, ticket))
        return;
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *device = ledger_device(ledger->file, number);
        if (device)
            budget_reclaim(device, ledger->self, slot, owner, ticket);
    }
    atomic_compare_exchange_strong(owner, &ticket, 0);
}

void ledger_reap(struct ledger *ledger, struct ledger_device *device)
{
    bool checked = false;
    for (unsigned slot = 0; slot < members_used(ledger->file); slot++) {
        if (slot == ledger->self || !ledger->file->members[slot].ticket ||
            !budget_held(device, slot))
            continue;
        if (!checked && !can_probe(ledger))
            return;
        checked = true;
        reap_if_dead(ledger, slot);
    }
}

/* Takes a free slot, or else a dead member's. */
static bool claim_slot(struct ledger *ledger)
{
    for (unsigned turn = 0; turn < 2 * LEDGER_MEMBERS; turn++) {
        ledger->self = turn % LEDGER_MEMBERS;
        _Atomic uint64_t *owner = &ledger->file->members[ledger->self].ticket;
        uint64_t ticket = *owner;
        if ((!ticket || (turn >= LEDGER_MEMBERS && is_dead(ledger, ticket))) &&
            atomic_compare_exchange_strong(owner, &ticket, ledger->ticket))
            return true;
    }
    return false;
}

static void furnish_slot(struct ledger *ledger)
{
    struct ledger_file *file = ledger->file;
    struct ledger_member *member = &file->members[ledger->self];
    member->devices = 0;
    member->pid = getpid();
    snprintf(member->command, sizeof member->command, "%s", program_invocation_short_name);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *device = ledger_device(file, number);
        if (device) {
            budget_give(device, ledger->self, UINT64_MAX);
            device->member_busy_ns[ledger->self] = 0;
        }
    }
    uint32_t used = file->members_used;
    while (used <= ledger->self &&
           !atomic_compare_exchange_weak(&file->members_used, &used, ledger->self + 1)) {
    }
}

int ledger_enrol(struct ledger *ledger, struct problem *problem)
{
    int file = ledger->descriptor;
    int error = file < 0 ? 0 : file_lock(file, F_OFD_SETLK, F_WRLCK, LOCK_TICKET(ledger->ticket));
    if (error)
        return problem_set(problem, error, "cannot lock the ledger in %s: %s", ledger->folder,
                           strerror(-error));
    if (!claim_slot(ledger))
        return problem_set(problem, -EUSERS, "tenant %s has %u processes, which is the most",
                           ledger->file->identity.name, LEDGER_MEMBERS);
    furnish_slot(ledger);
    if (file < 0)
        return 0;
    file_lock(file, F_SETLK, F_WRLCK, LOCK_PID(ledger->ticket));
    for (int probe = 0; probe < PROBES_ON_ARRIVAL; probe++)
        reap_if_dead(ledger, ledger->file->probe_cursor++ % max_u64(members_used(ledger->file), 1));
    return 0;
}

void ledger_for_each_member(struct ledger *ledger, member_visitor *visit, void *context)
{
    bool probing = can_probe(ledger);
    for (unsigned slot = 0; slot < members_used(ledger->file); slot++) {
        const struct ledger_member *member = &ledger->file->members[slot];
        uint64_t ticket = member->ticket;
        int pid = 0;
        if (!ticket || (probing && is_dead(ledger, ticket)))
            continue;
        if (probing)
            file_locked(ledger->descriptor, LOCK_PID(ticket), &pid);
        visit(context, slot, pid > 0 ? pid : member->pid);
    }
}
