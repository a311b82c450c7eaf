/*
 * The roster: a file beside the ledger, in which the processes of a swapping tenant agree when its
 * memory leaves the device. A tenant swaps where it has one. As in the ledger, nothing in it is a
 * lock, and all zero is a good start. Calls may change errno.
 */
#ifndef KERF_SHARE_LEDGER_ROSTER_H
#define KERF_SHARE_LEDGER_ROSTER_H

#include "base/clock.h"
#include "share/ledger/ledger.h"

/* "kerfrst", and the format's version. */
#define ROSTER_MARK UINT64_C(0x6b65726672737401)
/* A process that has not written for this long has been stopped, and nobody waits for it. */
#define SILENCE_NS (3 * NS_PER_S)

enum stage {
    STAGE_RUNNING,
    STAGE_DRAINING, /* new work is held, and what is queued runs out */
    STAGE_DRAINED,  /* memory may move */
};

enum cause {
    CAUSE_ORDER,      /* kerf suspend */
    CAUSE_IDLE,       /* --idle */
    CAUSE_IDLE_YIELD, /* a neighbour needs room, and the tenant seems idle */
    CAUSE_YIELD,      /* the same, at the end of its turn */
};

struct phase {
    uint8_t stage, cause;
    /* Changed by a process that is drained no more, so that a stale count cannot end the stage. */
    uint16_t doubts;
    uint32_t round; /* counts the drains */
};

/* Why a process could not do as `kerf suspend` said. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_WORK,
    REFUSAL_CAPTURE,
    REFUSAL_STORAGE,
    REFUSAL_DRIVER,
};

/* Of the memory that can leave. */
struct holding {
    _Atomic uint64_t resident, swapped;
};

/* A process has the slot that it has in the ledger, and locks the byte of that number. */
struct roster_member {
    _Atomic uint64_t written_at, active_at;
    _Atomic uint64_t host_bytes;
    _Atomic uint64_t cost_ns;        /* of its last way out and back */
    _Atomic uint32_t drained, ready; /* the last round in which it had no work; and could go on */
    _Atomic uint32_t obeyed;         /* the last order that it has carried out */
    _Atomic uint8_t has_calls;       /* that wait for its memory */
    _Atomic uint8_t is_barred;       /* what it lacks is more than its neighbours could give */
    struct holding devices[LEDGER_DEVICES]; /* by the ledger's numbers */
};

struct roster_file {
    _Atomic uint64_t mark;
    _Atomic uint64_t idle, host_memory; /* as in struct settings */
    _Atomic uint64_t idle_ceiling;      /* the lowest in its processes' settings files, or 0 */
    _Atomic struct phase phase;
    _Atomic uint32_t bell; /* a futex */
    _Atomic uint32_t members_used;

    /* Counts suspensions and their ends, so it is odd while the tenant is suspended. */
    _Atomic uint32_t order;
    _Atomic uint32_t refusal;
    _Atomic uint64_t order_until; /* when a suspension's drain is given up */

    _Atomic uint64_t turn_at, turn_ns; /* when the tenant's turn began, and its length */
    _Atomic uint64_t queued_at;        /* since when it has waited for the next, or 0 */
    _Atomic uint64_t stuck_until;      /* it has failed to leave, and offers nothing for a while */
    _Atomic uint64_t returns_until;    /* it is on its way back, and gives nothing meanwhile */
    _Atomic uint64_t moving_ns;

    struct roster_member members[LEDGER_MEMBERS];
};

struct roster {
    struct roster_file *file;
    int descriptor;
    uint64_t inode;
    struct roster_member *self; /* after roster_join */
};

/*
 * Opens the roster of an open ledger. It is made where `settings`, which may be NULL, say that the
 * tenant swaps. -ENOENT where there is none.
 */
int roster_open(struct roster *roster, const struct ledger *ledger, const struct settings *settings,
                struct problem *problem);
int roster_join(struct roster *roster, unsigned slot, struct problem *problem);
void roster_close(struct roster *roster);
/* Whether the process with that slot of the ledger has joined. */
bool roster_has(const struct roster *roster, unsigned slot);

/* Replaces the idle time and the limit on host memory. */
void roster_impose(struct roster *roster, const struct settings *settings);

/* Holds the idle time to a settings file's from now on, unless that is 0. */
void roster_bound_idle(struct roster_file *file, uint64_t ceiling);

/* Makes every process of the tenant look at the roster now. */
void roster_ring(struct roster_file *file);

/* What the living processes add up to. Any thread. */
struct party {
    uint64_t active_at, host_bytes, cost_ns;
    uint64_t resident, swapped;
    struct {
        uint64_t resident, swapped;
    } devices[LEDGER_DEVICES];
    /* These leave out the silent processes. */
    bool has_calls, is_barred, is_drained, is_ready, has_obeyed;
    int silent_slot; /* of one that is silent and has not obeyed, or -1 */
};

struct party roster_survey(const struct roster *roster, struct phase phase, uint32_t order);

static inline bool order_suspends(uint32_t order)
{
    return order % 2;
}

/* Ends the suspension `order`, unless a later order has. */
void roster_refuse(struct roster_file *file, uint32_t order, enum refusal refusal);

#endif
