/*
 * The server: it listens, checks keys, and gives each client to a worker process of its own. It
 * never loads a driver and never sees a request. Single-threaded.
 */
#ifndef KERF_REMOTE_SERVER_SERVER_H
#define KERF_REMOTE_SERVER_SERVER_H

#include "remote/wire/traffic.h"
#include "share/settings/settings.h"

#define SERVER_LISTENERS_MAX 8
/* A tenant's files in the keys folder are its name with these endings. */
#define KEY_FILE_ENDING ".key"
#define LIMITS_FILE_ENDING ".limits"

struct server_options {
    const char *addresses[SERVER_LISTENERS_MAX];
    size_t address_count;
    /* For when there are none, and no sockets from a service manager either. */
    const char *default_address;
    /* The keys folder, which TCP needs. */
    const char *keys;
    bool no_tls;
    /* Serve keys even where the kernel cannot confine workers. */
    bool allows_unconfined;
    /* An account or a number; NULL for the default. */
    const char *worker_user;
    /* How long a silent client keeps its worker, and how long a signal lets clients finish. */
    uint32_t grace_ms, drain_ms;
    unsigned most_clients, most_per_tenant;
    /* For every client. They are ceilings on those in a tenant's limits file. */
    struct settings settings;
    /* From traffic_create. */
    struct traffic *traffic;
    int traffic_fd;

    const char *worker_path;
    /* Runs in the worker's process before exec, to set its environment. Returns 0 to go on. */
    int (*prepare_worker)(const struct settings *settings);
    /* Runs in a process of its own, to give a running tenant new limits. Returns its exit status.
     */
    int (*impose_limits)(const struct settings *settings);
};

/* Serves until SIGTERM or SIGINT. Returns 0, or after a message a negative errno. */
EXPORT int server_run(const struct server_options *options);

#endif
