/*
 * How long a process still waits for strangers, whose claims to the device may be false. It earns
 * what a neighbour of weight 1 would be owed for the time that it has had itself. Beyond that,
 * strangers get only the time for which the device says that they really used it. One thread at a
 * time.
 */
#ifndef KERF_SHARE_COMPUTE_ALLOWANCE_H
#define KERF_SHARE_COMPUTE_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

/* Who has had the device since the last call. */
enum allowance_spell {
    SPELL_QUIET,     /* no stranger has wanted it */
    SPELL_NOBODY,    /* not we, and we have not wanted it */
    SPELL_OWN,       /* this process */
    SPELL_FRIEND,    /* a tenant that we trust */
    SPELL_STRANGERS, /* by their word, while this process waited */
};

struct allowance {
    uint64_t left_ns;
    bool is_spent; /* strangers are ignored, until enough is earned for a turn of theirs */
    enum allowance_spell spell;
    uint64_t spell_from;
    /* Since the device was last asked: the time that has counted, and our side's part of it. */
    uint64_t window_ns, ours_ns;
    int64_t proven_ns; /* strangers' use that has not been granted yet */
};

void allowance_init(struct allowance *allowance, uint64_t now);

/* Accounts for the spell that has lasted until now, and starts the next. */
void allowance_pass(struct allowance *allowance, enum allowance_spell next, uint64_t weight,
                    uint64_t now);

/* Whether it is time to give allowance_prove the device's utilisation, in per cent or -1. */
bool allowance_wants_proof(const struct allowance *allowance);
void allowance_prove(struct allowance *allowance, int utilisation);

#endif
