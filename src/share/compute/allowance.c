#include "share/compute/allowance.h"

#include "share/compute/rivals.h"

#define FIRST_NS (50 * NS_PER_MS)
#define MOST_NS (100 * NS_PER_MS)
#define WINDOW_NS (20 * NS_PER_MS)
/* A GPU's utilisation is a mean over up to a second, so one window may be off by much of that. */
#define PROVEN_MOST_NS ((int64_t)(500 * NS_PER_MS))

void allowance_init(struct allowance *allowance, uint64_t now)
{
    *allowance = (struct allowance){.left_ns = FIRST_NS, .spell_from = now};
}

static void earn(struct allowance *allowance, uint64_t ns)
{
    allowance->left_ns = min_u64(allowance->left_ns + ns, MOST_NS);
    allowance->is_spent &= allowance->left_ns < QUANTUM_NS;
}

void allowance_pass(struct allowance *allowance, enum allowance_spell next, uint64_t weight,
                    uint64_t now)
{
    enum allowance_spell spell = allowance->spell;
    uint64_t ns = now - min_u64(now, allowance->spell_from);
    allowance->spell = next;
    allowance->spell_from += ns;
    if (spell == SPELL_QUIET)
        return;
    allowance->window_ns += ns;
    allowance->ours_ns += spell == SPELL_OWN || spell == SPELL_FRIEND ? ns : 0;
    if (spell == SPELL_OWN)
        earn(allowance, virtual_time_of(ns, weight));
    if (spell == SPELL_STRANGERS) {
        allowance->left_ns -= min_u64(allowance->left_ns, ns);
        allowance->is_spent |= !allowance->left_ns;
    }
}

bool allowance_wants_proof(const struct allowance *allowance)
{
    return allowance->window_ns >= WINDOW_NS;
}

void allowance_prove(struct allowance *allowance, int utilisation)
{
    int64_t proven = allowance->proven_ns;
    if (utilisation >= 0)
        proven += (int64_t)(allowance->window_ns / 100) * utilisation - (int64_t)allowance->ours_ns;
    allowance->window_ns = allowance->ours_ns = 0;
    uint64_t granted = proven > 0 ? min_u64((uint64_t)proven, MOST_NS - allowance->left_ns) : 0;
    earn(allowance, granted);
    proven -= (int64_t)granted;
    allowance->proven_ns = proven > PROVEN_MOST_NS    ? PROVEN_MOST_NS
                           : proven < -PROVEN_MOST_NS ? -PROVEN_MOST_NS
                                                      : proven;
}
