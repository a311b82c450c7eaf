/*
 * Shuts a worker in between fork and exec, while its process has one thread and no client. What it
 * may then open is in grants.h, and what it may call in system_calls.h.
 */
#ifndef KERF_REMOTE_SERVER_CONFINEMENT_H
#define KERF_REMOTE_SERVER_CONFINEMENT_H

#include "remote/server/worker_user.h"
#include "remote/wire/address.h"

/* What this machine allows, which the server finds out once. */
struct confinement {
    bool has_landlock, has_seccomp;
    /* The server's own ids, where workers have no user of their own. */
    struct worker_user user;
};

/* Tries each means in a child, and logs the outcome. Fails where the options ask for more. */
int confinement_plan(struct confinement *confinement, const struct server_options *options,
                     struct wire_error *error);

/*
 * In a worker's process: changes its user, runs options->prepare_worker, and confines it. `tenant`
 * is empty on a Unix socket. Returns 0, or after a message something else.
 */
int confinement_enter(const struct confinement *confinement, const struct server_options *options,
                      const struct settings *settings, const char *tenant);

#endif
