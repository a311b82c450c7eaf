/*
 * The files that a worker may open. Everything else is closed to it. Gathered anew for each worker,
 * in its process, since device files and libraries come and go.
 */
#ifndef KERF_REMOTE_SERVER_GRANTS_H
#define KERF_REMOTE_SERVER_GRANTS_H

#include "remote/server/server.h"

/* Each applies to a file, or to a folder and all beneath it. */
enum grant_kind {
    GRANT_READ,
    GRANT_DEVICE,
    /* Read and write, but neither shorten, make nor remove. */
    GRANT_CHANGE,
    /* Anything that can be done to plain files and folders. */
    GRANT_OWN,
    /* Cut out of each GRANT_READ that would cover it. */
    GRANT_HIDDEN,
};

struct grant {
    enum grant_kind kind;
    char *path;
};

/* All zero is an empty list. It is never freed, since the process goes on to exec. */
struct grants {
    struct grant *items;
    size_t count, room;
    bool is_out_of_memory;
};

/* Passes over a path that does not exist. */
void grants_add(struct grants *grants, enum grant_kind kind, const char *path);

/* Adds what every worker needs of the machine, and hides the keys. */
void grants_gather(struct grants *grants, const struct server_options *options);

/* The first path that this process's user is not allowed to use, or NULL. */
const char *grants_out_of_reach(const struct grants *grants);

#endif
