/* Finding the running tenant that a command names. */
#ifndef KERF_CLI_TENANTS_H
#define KERF_CLI_TENANTS_H

#include "share/ledger/roster.h"

/*
 * Visits this user's tenant of that name; else another user's, or the one that a process id is in.
 * 0 or a negative errno.
 */
int tenants_find(struct ledger *ledger, const char *wanted, struct problem *problem);
/* Opens its roster, or says that it does not swap. */
int tenants_open_roster(struct roster *roster, const struct ledger *ledger,
                        struct problem *problem);

#endif
