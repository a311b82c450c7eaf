/*
 * The worker processes, one for each session. A worker is a fresh program, so nothing of the
 * server's memory reaches it. It gets its connections through a socket of its own, each with a
 * secret that is good for that connection alone, and never a tenant's key.
 */
#ifndef KERF_REMOTE_SERVER_WORKERS_H
#define KERF_REMOTE_SERVER_WORKERS_H

#include "base/list.h"
#include "remote/server/budgets.h"
#include "remote/server/confinement.h"
#include "remote/server/endings.h"
#include "remote/server/listener.h"
#include "remote/server/review.h"
#include "remote/wire/handshake.h"
#include "remote/wire/service_host.h"

struct worker {
    struct list link;
    pid_t pid;
    int control;
    /* As kerf clients shows them. The peer is that of the latest connection. */
    uint64_t number, started_ns;
    char peer[PEER_NAME_SIZE];
    struct presence *presence;
    /* For the log. */
    char name[TENANT_NAME_SIZE + 32];
    uint8_t session[SESSION_ID_SIZE];
    uint32_t features;
    /* The one that started the session. All zero on a Unix socket. */
    struct key key;
    struct budget_seat seat;
    /* Ended by us. Unless `kill_ns` is 0, it has until then to tell its client why. */
    bool stopped;
    uint64_t kill_ns;
    struct review review;
};

struct workers {
    const struct server_options *options;
    struct confinement confinement;
    struct list list, budgets, answerers;
    struct endings *endings;
    /* An epoll descriptor, which is readable when a worker's presence has changed. */
    int news;
    uint64_t started;
    /* No new sessions. */
    bool draining;
};

/* Whether a new client of `tenant` would be let in, and under which settings. 0 or -EBUSY. */
int workers_admit(const struct workers *workers, const char *tenant, struct settings *settings,
                  struct wire_error *error);

/* NULL on failure, which `error` explains in words that the client may see. */
struct worker *workers_start(struct workers *workers, const struct key *key, uint32_t features,
                             const char *peer, struct wire_error *error);

/* The live worker of this tenant's session, or NULL. */
struct worker *workers_find(struct workers *workers, const char *tenant, const uint8_t *session);

/* Passes a copy of `fd`. 0 or a negative errno. */
int worker_hand_over(struct worker *worker, int fd, const struct service_connection *connection);

/* Refuses new clients from now on, and tells the others. */
void workers_drain(struct workers *workers);

/* The client learns `cause`: now, or when it next tries to resume. */
void workers_stop(struct workers *workers, struct worker *worker, const char *cause);
/* For a client that is known to be gone. */
void worker_bury(struct worker *worker);
void workers_stop_all(struct workers *workers, const char *cause);
/* Kills the stopped ones whose time is up. Gives the next one's time, or FUTEX_FOREVER. */
uint64_t workers_expire(struct workers *workers);
/* Reaps every child of the server that has exited, and forgets those that were workers. */
void workers_reap(struct workers *workers);

#endif
