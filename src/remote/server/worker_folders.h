/*
 * The folders in which a worker writes, other than its ledgers'. They belong to the workers' user,
 * and nobody else can write them.
 */
#ifndef KERF_REMOTE_SERVER_WORKER_FOLDERS_H
#define KERF_REMOTE_SERVER_WORKER_FOLDERS_H

#include "remote/server/worker_user.h"

/* In the server: makes the user's top folders, which that user may not be allowed to do. */
void worker_folders_provide(struct worker_user user);
/* Removes those that are empty again. */
void worker_folders_withdraw(struct worker_user user);

/*
 * In a worker's process, as its user: makes the folders, names them in the environment and grants
 * them. `tenant` is empty on a Unix socket. 0 or a negative errno.
 */
int worker_folders_enter(const char *tenant, bool swaps, struct grants *grants,
                         struct problem *problem);

#endif
