/*
 * A device's activity files, in which processes say whether they use the device or wait for it.
 * Anybody can write the public one. They are read and written by system calls, because touching a
 * mapping of a file that somebody has truncated raises SIGBUS.
 *
 * One thread at a time, but for activity_wait. Calls may change errno.
 */
#ifndef KERF_SHARE_COMPUTE_ACTIVITY_H
#define KERF_SHARE_COMPUTE_ACTIVITY_H

#include <stdatomic.h>

#include "share/ledger/places.h"
#include "share/tenant/tenant.h"

/* "ka", and the format's version, which the file's name also has. */
#define ACTIVITY_MARK 0x6b610001
#define ACTIVITY_SLOTS 1024

enum activity_state {
    ACTIVITY_ABSENT,
    ACTIVITY_IDLE,
    ACTIVITY_WAITING,
    ACTIVITY_RUNNING
};

struct activity_record {
    uint32_t mark;
    uint16_t state;
    uint16_t governed; /* the tenant has a compute limit or a weight, and asks for turns */
    uint64_t tenant;
    uint64_t written_at;
    uint64_t virtual_time;
    uint64_t weight;
};

enum activity_kind {
    ACTIVITY_PUBLIC,
    ACTIVITY_PRIVATE, /* this user's own */
    ACTIVITY_GIVEN,   /* a server's, for its workers, which may be several users */
};

/*
 * A file holds this, or the start of it. In one that is not public, the first record is nobody's,
 * and its virtual time is the lead that turns.h describes.
 */
struct activity_table {
    uint32_t bell; /* a futex, changed when the device falls free */
    uint32_t reserved;
    struct activity_record records[ACTIVITY_SLOTS];
};

struct activity {
    enum activity_kind kind;
    int descriptor;
    int slot; /* ours, or -1 */
    uint64_t inode;
    uint64_t next_claim;    /* no new search for a slot before this */
    _Atomic uint32_t *bell; /* mapped for the kernel to read; never touched here */
    size_t count;           /* of records in the copy */
    struct activity_table copy;
    char path[PLACE_MAX + 64];
};

/* With "" for the folder there is no file: it reads as empty. */
void activity_init(struct activity *activity, enum activity_kind kind, const char *folder,
                   const uint8_t uuid[DEVICE_UUID_SIZE]);

/* Renews the copy, which stays empty on a failure. Returns 0 or a negative errno. */
int activity_read(struct activity *activity, bool create);

/* Writes our record, after a read. With `ring`, wakes those who wait. A failure is ignored. */
void activity_write(struct activity *activity, const struct activity_record *record, bool ring);

/* After a read of a file that is not public. `*lead` stays as it is where the file has none. */
void activity_read_lead(const struct activity *activity, uint64_t *lead);
void activity_write_lead(struct activity *activity, uint64_t lead);

/* Whether a record is well formed, and its writer still running. */
bool activity_is_current(const struct activity_record *record, uint64_t now);

/* Sleeps until the bell differs from `heard`, or until the deadline. `bell` may be NULL. */
void activity_wait(_Atomic uint32_t *bell, uint32_t heard, uint64_t deadline_ns);

#endif
