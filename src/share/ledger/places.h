/*
 * Where ledgers are: ROOT/kerf-UID/NAME/ledger, or PATH.kerf/ledger for a tenant that is named by a
 * path. Calls return 0 or a negative errno, and may change errno.
 */
#ifndef KERF_SHARE_LEDGER_PLACES_H
#define KERF_SHARE_LEDGER_PLACES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "share/settings/problem.h"

#define STATE_VARIABLE "KERF_STATE_DIR"
#define ACTIVITY_VARIABLE "KERF_ACTIVITY_DIR"
/* Set by a server for its workers, which then use no public activity file. */
#define TURNS_VARIABLE "KERF_TURNS_DIR"
/* Where swapped memory goes that does not fit into host memory. */
#define SWAP_VARIABLE "KERF_SWAP_DIR"
#define PLACE_MAX 1024
#define LEDGER_FILE "ledger"
/* Beside it, for a tenant whose memory may leave the device: see roster.h. */
#define ROSTER_FILE "roster"
/* A folder that is being filled. No tenant's folder starts like this. */
#define DRAFT_PREFIX ".draft-"
/* Added to a tenant's folder: an ended ledger that owes something until its time of change. */
#define OWING_SUFFIX ".owing"

/* The folders of the activity files. */
struct activity_places {
    char public_folder[PLACE_MAX]; /* or "" */
    char private_folder[PLACE_MAX];
    bool is_given; /* by TURNS_VARIABLE */
};

/* The folders that the environment chooses. */
const char *place_root(char *const *environment);
void place_activity(char *const *environment, bool under_hami, struct activity_places *places);

/* The folder that holds a user's tenants, whether it exists or not. */
void place_of_user(const char *root, uid_t user, char folder[PLACE_MAX]);

/* Finds a tenant's folder, and makes and checks the folders above it. */
int place_of_tenant(const char *root, const char *name, char folder[PLACE_MAX],
                    struct problem *problem);

/* How long an ended ledger still owes something, by the status of its file. */
uint64_t place_owed_ns(const struct statx *status);
/* Sets that. */
void place_set_owed(int file, uint64_t ns);

/* Lets place_for_each find a folder that lies outside the root. A failure only hides it. */
void place_note(const char *root, const char *folder);

/*
 * Visits the folder of each of this user's tenants; with `everybody`, of all users that can be
 * read. On the way it removes notes and drafts that were left behind, and debts that are paid.
 */
typedef void place_visitor(void *context, const char *folder);
void place_for_each(const char *root, bool everybody, place_visitor *visit, void *context);

#endif
