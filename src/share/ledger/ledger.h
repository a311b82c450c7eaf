/*
 * An open ledger: the file in which a tenant's processes keep their limits and their use. One
 * thread at a time. Calls that can fail return 0 or a negative errno, and any may change errno.
 */
#ifndef KERF_SHARE_LEDGER_LEDGER_H
#define KERF_SHARE_LEDGER_LEDGER_H

#include "share/ledger/ledger_format.h"
#include "share/ledger/places.h"
#include "share/settings/tenancy.h"

struct ledger {
    struct ledger_file *file;
    int descriptor; /* -1 for a private ledger */
    uint64_t inode;
    unsigned owner;
    unsigned self; /* this process's slot, after ledger_enrol */
    uint64_t ticket;
    char folder[PLACE_MAX];
};

/* What a new ledger starts with. */
struct ledger_plan {
    const struct settings *settings;
    const struct limits *ceiling;
    const char *enclosing; /* the next tenant outwards, or "" */
};

static inline struct ledger_plan ledger_plan_of(const struct tenancy *tenancy, unsigned level)
{
    return (struct ledger_plan){&tenancy->levels[level], &tenancy->ceiling,
                                level ? tenancy->levels[level - 1].tenant : ""};
}

/* The file's life: ledger_store.c. */

/* Opens a tenant's ledger, or makes it, and keeps it in being until ledger_leave or death. */
int ledger_attend(struct ledger *ledger, const char *root, const struct ledger_plan *plan,
                  struct problem *problem);
/* A ledger in this process's own memory. */
int ledger_private(struct ledger *ledger, const struct ledger_plan *plan, struct problem *problem);
/* Opens one only to look at it or change its limits. -ENOENT where its tenant has finished. */
int ledger_visit(struct ledger *ledger, const char *folder, struct problem *problem);
/*
 * Removes the ledger if nobody else attends it. The mapping stays usable. What a named tenant owes
 * is kept for the next of that name.
 */
void ledger_leave(struct ledger *ledger);
void ledger_close(struct ledger *ledger);
/* Removes a folder's ledger if nobody attends it; a place_visitor. */
void ledger_sweep(void *unused, const char *folder);

/* The content: ledger.c. */

void ledger_format(struct ledger_file *file, const struct ledger_plan *plan);
/* NULL for a sound file of LEDGER_VERSION, else what it is: "damaged". Reads no device. */
const char *ledger_fault(const struct ledger_file *file);

/* The limits in force, before any ceiling. False where they are damaged. */
bool ledger_limits(const struct ledger_file *file, struct limits *limits, uint32_t *revision);
/* Lets what `changes` sets replace the limits in force. False where they are damaged. */
bool ledger_revise(struct ledger_file *file, const struct settings *changes);
/* The same, but what `settings` does not set is no longer limited. */
bool ledger_replace(struct ledger_file *file, const struct settings *settings);

/* How long it will take the tenant to repay what it owes in device time and tokens. */
uint64_t ledger_owed_ns(struct ledger_file *file);
/* Gives a new ledger the debts of an ended one, none of which takes over `most_ns` to repay. */
void ledger_inherit(struct ledger *ledger, struct ledger_file *ended, uint64_t most_ns);

/* The number of a device in the ledger, which gains it if it is new, or a negative errno. */
int ledger_add_device(struct ledger *ledger, const uint8_t uuid[DEVICE_UUID_SIZE], int index,
                      uint64_t total_bytes);
/* NULL where the ledger has no device of that number. */
struct ledger_device *ledger_device(struct ledger_file *file, unsigned number);

/* The processes: members.c. */

/* Takes a slot. The kernel drops its lock when the process dies. */
int ledger_enrol(struct ledger *ledger, struct problem *problem);
/* Frees the slots and the memory of the dead among those who hold memory on `device`. */
void ledger_reap(struct ledger *ledger, struct ledger_device *device);

/* Visits the live members, with their pid as tenant_process describes it. */
typedef void member_visitor(void *context, unsigned slot, int pid);
void ledger_for_each_member(struct ledger *ledger, member_visitor *visit, void *context);

#endif
