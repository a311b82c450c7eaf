/*
 * The total and a member's own count must change together, or a kill between the two would leak
 * budget. So a member writes both into a spare entry of its stake, and then swings the device's
 * head to that entry in one compare-and-swap. Before anybody swings the head away again, they
 * settle it: they note in the stake that the entry took effect. Heads only grow, so a note that
 * comes late, from a process that was stopped, changes nothing.
 *
 * An entry may name a victim: a dead member whose count it takes out of the total.
 */
#include "share/ledger/budget.h"

/* A head is a sequence number, above a member, above the number of an entry. */
#define HEAD_STEP (UINT64_C(2) << LEDGER_MEMBER_BITS)

/* An entry's fields are written before the head names it, and read after. */
#define LOAD(word) atomic_load_explicit(&(word), memory_order_acquire)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_release)

struct state {
    uint64_t head, total;
};

static struct state settle(struct ledger_device *device)
{
    for (;;) {
        uint64_t head = device->head;
        if (!head)
            return (struct state){0};
        struct stake *stake = &device->stakes[head / 2 % LEDGER_MEMBERS];
        uint64_t total = LOAD(stake->entries[head % 2].total);
        uint64_t victim = LOAD(stake->entries[head % 2].victim);
        /* Once the head has moved on, the entry may have been used again. */
        if (device->head != head)
            continue;
        atomic_raise(&stake->committed, head);
        if (victim)
            atomic_raise(&device->stakes[(victim - 1) % LEDGER_MEMBERS].cleared, head);
        return (struct state){head, total};
    }
}

/* Right for as long as the head stays where it was when it was last settled. */
static uint64_t held_by(struct ledger_device *device, unsigned member)
{
    struct stake *stake = &device->stakes[member];
    uint64_t committed = stake->committed;
    return committed > stake->cleared ? LOAD(stake->entries[committed % 2].held) : 0;
}

/* False where the head has moved. `victim` is a member plus 1, or 0. */
static bool commit(struct ledger_device *device, unsigned self, uint64_t head, uint64_t total,
                   uint64_t held, uint64_t victim)
{
    struct stake *stake = &device->stakes[self];
    unsigned spare = ~stake->committed % 2;
    STORE(stake->entries[spare].total, total);
    STORE(stake->entries[spare].held, held);
    STORE(stake->entries[spare].victim, victim);
    uint64_t next = (head / HEAD_STEP + 1) * HEAD_STEP + self * 2 + spare;
    if (!atomic_compare_exchange_strong(&device->head, &head, next))
        return false;
    /* Nobody can note more than this, and it spares the next settle an atomic step. */
    STORE(stake->committed, next);
    return true;
}

bool budget_take(struct ledger_device *device, unsigned self, uint64_t bytes, uint64_t limit,
                 uint64_t *total)
{
    for (;;) {
        struct state state = settle(device);
        if (__builtin_add_overflow(state.total, bytes, total) || *total > limit)
            return false;
        if (commit(device, self, state.head, *total, held_by(device, self) + bytes, 0))
            return true;
    }
}

void budget_give(struct ledger_device *device, unsigned self, uint64_t bytes)
{
    for (;;) {
        struct state state = settle(device);
        uint64_t held = held_by(device, self), given = min_u64(bytes, held);
        if (commit(device, self, state.head, state.total - given, held - given, 0))
            return;
    }
}

void budget_reclaim(struct ledger_device *device, unsigned self, unsigned victim,
                    const _Atomic uint64_t *owner, uint64_t ticket)
{
    for (;;) {
        struct state state = settle(device);
        uint64_t lost = held_by(device, victim);
        /* Whatever a new owner takes after this check moves the head, and fails the commit. */
        if (*owner != ticket)
            return;
        if (lost ? commit(device, self, state.head, state.total - lost, held_by(device, self),
                          victim + 1)
                 : device->head == state.head)
            return;
    }
}

uint64_t budget_total(struct ledger_device *device)
{
    return settle(device).total;
}

uint64_t budget_held(struct ledger_device *device, unsigned member)
{
    struct stake *stake = &device->stakes[member];
    settle(device);
    for (;;) {
        uint64_t committed = stake->committed, held = held_by(device, member);
        if (stake->committed == committed)
            return held;
    }
}
