/*
 * The server: it listens, checks keys, and gives each client to a worker process of its own. It
 * never loads a driver and never sees a request. Single-threaded.
 */
#ifndef KERF_REMOTE_SERVER_SERVER_H
#define KERF_REMOTE_SERVER_SERVER_H

#include <stdio.h>
#include <sys/types.h>

#include "remote/wire/client_list.h"
#include "remote/wire/traffic.h"
#include "share/settings/settings.h"

#define SERVER_LISTENERS_MAX 8
/* A tenant's files in the keys folder are its name with these endings. */
#define KEY_FILE_ENDING ".key"
#define LIMITS_FILE_ENDING ".limits"

/* The clients that somebody may see. */
struct survey {
    /* Whose key was shown. Empty on a Unix socket, where all may be seen. */
    const char *tenant;
    size_t count;
    struct survey_client {
        pid_t worker;
        struct client_entry entry;
    } * clients;
};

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
    /*
     * How long a client keeps its worker when it is silent, and when its connection has closed
     * while it was running. The second is at most the first.
     */
    uint32_t grace_ms, reconnect_ms;
    /* How long a signal lets clients finish. */
    uint32_t drain_ms;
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
    /* These two read ledgers, in a process of their own. The first fills in the holdings. */
    void (*survey_memory)(struct survey *survey);
    bool (*survey_top)(const struct survey *survey, FILE *json);
};

/* Serves until SIGTERM or SIGINT. Returns 0, or after a message a negative errno. */
EXPORT int server_run(const struct server_options *options);

#endif
