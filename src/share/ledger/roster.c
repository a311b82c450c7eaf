#include "share/ledger/roster.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/futex.h"
#include "base/saturate.h"
#include "share/ledger/files.h"

/* A process that has written within this time is taken to live, which saves asking the kernel. */
#define FRESH_NS (150 * NS_PER_MS)

_Static_assert(sizeof(struct phase) == sizeof(uint64_t), "a phase changes in one step");

/* On a full file system, touching a hole would raise SIGBUS. */
static int fill_holes(const struct roster *roster, unsigned members)
{
    off_t size = offsetof(struct roster_file, members) + members * sizeof(struct roster_member);
    return fallocate(roster->descriptor, 0, 0, size) && errno == ENOSPC ? -ENOSPC : 0;
}

/* -EBADMSG for a file that is no roster of this version. */
static int map(struct roster *roster, const struct ledger *ledger, bool may_begin)
{
    struct statx status;
    int error = file_status(roster->descriptor, "", &status);
    if (error)
        return error;
    if (!S_ISREG(status.stx_mode) || status.stx_nlink != 1 || (status.stx_mode & 022) ||
        (status.stx_uid != ledger->owner && status.stx_uid != geteuid()) ||
        (status.stx_size && status.stx_size != sizeof *roster->file))
        return -EBADMSG;
    if (!status.stx_size && !may_begin)
        return -ENOENT;
    if (!status.stx_size && !file_may_reach(sizeof *roster->file))
        return -EFBIG;
    if (!status.stx_size && ftruncate(roster->descriptor, sizeof *roster->file))
        return -errno;
    if ((error = fill_holes(roster, 0)))
        return error;
    void *file =
        mmap(NULL, sizeof *roster->file, PROT_READ | PROT_WRITE, MAP_SHARED, roster->descriptor, 0);
    if (file == MAP_FAILED)
        return -errno;
    /* The mapping keeps the file's locks alive. */
    madvise(file, sizeof *roster->file, MADV_DONTFORK);
    roster->file = file;
    roster->inode = status.stx_ino;
    atomic_compare_exchange_strong(&roster->file->mark, &(uint64_t){0}, ROSTER_MARK);
    return roster->file->mark == ROSTER_MARK ? 0 : -EBADMSG;
}

int roster_open(struct roster *roster, const struct ledger *ledger, const struct settings *settings,
                struct problem *problem)
{
    char path[PLACE_MAX + sizeof ROSTER_FILE + 1];
    bool creates = settings && settings_swaps(settings);
    int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (creates ? O_CREAT : 0);
    *roster = (struct roster){.descriptor = -1};
    if (ledger->descriptor < 0)
        return -ENOENT;
    snprintf(path, sizeof path, "%s/" ROSTER_FILE, ledger->folder);
    int file = open(path, flags, 0600), error = file < 0 ? -errno : 0;
    if (!error) {
        roster->descriptor = file_move_up(file, false);
        error = map(roster, ledger, creates);
    }
    if (!error && creates) {
        atomic_compare_exchange_strong(&roster->file->idle, &(uint64_t){0}, settings->idle);
        atomic_compare_exchange_strong(&roster->file->host_memory, &(uint64_t){0},
                                       settings->host_memory);
    }
    if (!error)
        return 0;
    roster_close(roster);
    return problem_set(
        problem, creates && error == -ENOENT ? -EIO : error, "cannot use %.900s: %s", path,
        error == -EBADMSG ? "it is damaged, or from another version of kerf" : strerror(-error));
}

/* A process that is dying may have let go of its slot in the ledger, and not yet of this one. */
static int lock_slot(const struct roster *roster, unsigned slot)
{
    uint64_t deadline = clock_now_ns() + SILENCE_NS;
    int error;
    while ((error = file_lock(roster->descriptor, F_OFD_SETLK, F_WRLCK, slot)) == -EAGAIN &&
           clock_now_ns() < deadline)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    return error;
}

int roster_join(struct roster *roster, unsigned slot, struct problem *problem)
{
    struct roster_file *file = roster->file;
    int error = fill_holes(roster, slot + 1);
    if (error)
        return problem_set(problem, error, "cannot join the tenant's roster: %s", strerror(-error));
    /* What a dead process has left must not count again once the slot is locked. */
    struct roster_member *self = &file->members[slot];
    self->written_at = self->host_bytes = self->cost_ns = 0;
    self->has_calls = self->is_barred = false;
    for (unsigned number = 0; number < LEDGER_DEVICES; number++)
        self->devices[number].resident = self->devices[number].swapped = 0;
    self->drained = self->ready = 0;
    self->obeyed = file->order & ~1U;
    self->active_at = clock_now_ns();
    if ((error = lock_slot(roster, slot)))
        return problem_set(problem, error, "cannot lock the tenant's roster: %s", strerror(-error));
    self->written_at = self->active_at;
    uint32_t used = file->members_used;
    while (used <= slot && !atomic_compare_exchange_weak(&file->members_used, &used, slot + 1)) {
    }
    roster->self = self;
    return 0;
}

void roster_close(struct roster *roster)
{
    if (roster->file)
        munmap(roster->file, sizeof *roster->file);
    if (roster->descriptor >= 0)
        close(roster->descriptor);
    *roster = (struct roster){.descriptor = -1};
}

void roster_impose(struct roster *roster, const struct settings *settings)
{
    roster->file->idle = settings->idle;
    roster->file->host_memory = settings->host_memory;
    roster_bound_idle(roster->file, roster->file->idle_ceiling);
}

static void lower(_Atomic uint64_t *value, uint64_t most)
{
    uint64_t old = *value;
    while ((!old || old > most) && !atomic_compare_exchange_weak(value, &old, most)) {
    }
}

void roster_bound_idle(struct roster_file *file, uint64_t ceiling)
{
    if (!ceiling)
        return;
    lower(&file->idle_ceiling, ceiling);
    lower(&file->idle, ceiling);
}

void roster_ring(struct roster_file *file)
{
    file->bell++;
    futex_wake_all(&file->bell);
}

/* Where the program has closed our descriptor, that cannot be told. */
static bool is_dead(const struct roster *roster, unsigned slot)
{
    return file_is(roster->descriptor, roster->inode) &&
           !file_locked(roster->descriptor, slot, NULL);
}

bool roster_has(const struct roster *roster, unsigned slot)
{
    return slot < roster->file->members_used && !is_dead(roster, slot);
}

static void add_memory(struct party *party, const struct roster_member *member)
{
    party->host_bytes = size_add(party->host_bytes, member->host_bytes);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        uint64_t resident = member->devices[number].resident;
        uint64_t swapped = member->devices[number].swapped;
        party->devices[number].resident = size_add(party->devices[number].resident, resident);
        party->devices[number].swapped = size_add(party->devices[number].swapped, swapped);
        party->resident = size_add(party->resident, resident);
        party->swapped = size_add(party->swapped, swapped);
    }
}

struct party roster_survey(const struct roster *roster, struct phase phase, uint32_t order)
{
    struct party party = {
        .is_drained = true, .is_ready = true, .has_obeyed = true, .silent_slot = -1};
    uint64_t now = clock_now_ns();
    for (unsigned slot = 0; slot < min_u64(roster->file->members_used, LEDGER_MEMBERS); slot++) {
        const struct roster_member *member = &roster->file->members[slot];
        uint64_t written_at = member->written_at;
        uint64_t age = member == roster->self ? 0 : size_subtract(now, written_at);
        /* A visitor has time to ask about each. */
        if (!written_at || ((age > FRESH_NS || !roster->self) && is_dead(roster, slot)))
            continue;
        add_memory(&party, member);
        party.active_at = max_u64(party.active_at, member->active_at);
        if (age > SILENCE_NS) {
            party.silent_slot = member->obeyed == order ? party.silent_slot : (int)slot;
            continue;
        }
        party.cost_ns = size_add(party.cost_ns, member->cost_ns);
        party.has_calls |= member->has_calls;
        party.is_barred |= member->is_barred;
        party.is_drained &= member->drained == phase.round;
        party.is_ready &= member->ready == phase.round;
        party.has_obeyed &= member->obeyed == order;
    }
    return party;
}

void roster_refuse(struct roster_file *file, uint32_t order, enum refusal refusal)
{
    if (file->order != order || !order_suspends(order))
        return;
    file->refusal = refusal;
    atomic_compare_exchange_strong(&file->order, &order, order + 1);
    roster_ring(file);
}
