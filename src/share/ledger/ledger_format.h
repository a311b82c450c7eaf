/*
 * The layout of a ledger file, which a tenant's processes map. Nothing in it is a lock: every
 * change is one atomic step, so a process may stop or die anywhere. A change that moves a field, or
 * gives one a new meaning, needs a new version.
 */
#ifndef KERF_SHARE_LEDGER_LEDGER_FORMAT_H
#define KERF_SHARE_LEDGER_LEDGER_FORMAT_H

#include <stdalign.h>
#include <stdatomic.h>

#include "cuda/uuid.h"
#include "share/ledger/timeline.h"
#include "share/settings/settings.h"

#define LEDGER_MAGIC "kerfldgr"
#define LEDGER_VERSION 1
#define LEDGER_MEMBER_BITS 10
#define LEDGER_MEMBERS (1U << LEDGER_MEMBER_BITS)
#define LEDGER_DEVICES 32
#define LEDGER_REVISIONS 16
#define LEDGER_RETIRED (UINT64_C(1) << 63)
#define CACHE_LINE 64

/*
 * File locks tell who is alive; nobody ever waits for one. All who keep the tenant in being share a
 * lock on one byte. A member locks the byte of its ticket, and a second one with a lock of the
 * older kind, for which the kernel translates the holder's pid into the asker's namespace.
 */
#define LOCK_PRESENCE 0
#define LOCK_TICKET(ticket) ((off_t)(ticket))
#define LOCK_PID(ticket) ((off_t)((ticket) | UINT64_C(1) << 62))

/* Written once, before the file gets its name. */
struct ledger_identity {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    uint64_t id;
    char name[TENANT_NAME_MAX];
    char enclosing[TENANT_NAME_MAX];
    struct limits stated, ceiling;
    uint64_t checksum;
};

struct ledger_revision {
    struct limits limits;
    uint64_t checksum;
};

struct ledger_member {
    _Atomic uint64_t ticket;  /* 0 while the slot is free */
    _Atomic uint32_t devices; /* a bit for each that it uses */
    _Atomic int32_t pid;      /* in its own namespace */
    char command[16];
};

/* One member's part of one device's budget; budget.c explains it. */
struct stake {
    _Atomic uint64_t committed, cleared;
    struct entry {
        _Atomic uint64_t total, held, victim;
    } entries[2];
};

struct ledger_device {
    alignas(CACHE_LINE) _Atomic uint64_t head; /* names the entry that holds the total */
    _Atomic uint64_t peak, denials;
    _Atomic uint64_t total_bytes; /* stored last, so 0 until the two below are there */
    _Atomic int32_t index;        /* plus 1, so 0 where it is unknown */
    uint8_t uuid[DEVICE_UUID_SIZE];

    /* Device time; see pace.h and turns.h. */
    alignas(CACHE_LINE) _Atomic uint64_t paid_until;
    _Atomic uint64_t busy_ns, waited_ns, watched_until;
    _Atomic uint64_t virtual_time, held_until, wanted_at;
    _Atomic uint64_t deferred_ns; /* see arrears.h */

    alignas(CACHE_LINE) struct stake stakes[LEDGER_MEMBERS];
    _Atomic uint64_t member_busy_ns[LEDGER_MEMBERS];
    struct timeline timeline;
};

struct ledger_file {
    struct ledger_identity identity;
    alignas(CACHE_LINE) _Atomic uint32_t revision; /* the limits in force; a futex */
    _Atomic uint32_t revisions_claimed;
    _Atomic uint32_t members_used; /* slots above this have never been taken */
    _Atomic uint32_t probe_cursor;
    _Atomic uint64_t arrivals; /* gives tickets; LEDGER_RETIRED once nobody may join */

    alignas(CACHE_LINE) _Atomic uint64_t bucket_full_at;
    _Atomic uint64_t launch_denials, launch_waited_ns;

    alignas(CACHE_LINE) _Atomic uint64_t device_keys[LEDGER_DEVICES]; /* hashes of UUIDs */
    struct ledger_revision revisions[LEDGER_REVISIONS];
    struct ledger_member members[LEDGER_MEMBERS];
    /* A hole in the file until a device is used. */
    struct ledger_device devices[LEDGER_DEVICES];
};

/* Returns what the word held before. */
static inline uint64_t atomic_raise(_Atomic uint64_t *word, uint64_t value)
{
    uint64_t seen = *word;
    while (seen < value && !atomic_compare_exchange_weak(word, &seen, value)) {
    }
    return seen;
}

#endif
