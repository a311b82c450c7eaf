/* Whom workers run as, and giving up the server's privileges. */
#ifndef KERF_REMOTE_SERVER_WORKER_USER_H
#define KERF_REMOTE_SERVER_WORKER_USER_H

#include <sys/types.h>

#include "remote/server/grants.h"

struct worker_user {
    uid_t uid;
    gid_t gid;
};

/* `name` is an account or a number, or NULL for the default. False where there is no such one. */
bool worker_user_find(const char *name, struct worker_user *user);

/*
 * Makes this process `user`, in the groups that own the devices among `grants`; or with the
 * server's own ids, leaves those. Either way it drops capabilities. 0 or a negative errno.
 */
int worker_user_become(struct worker_user user, const struct grants *grants);

#endif
