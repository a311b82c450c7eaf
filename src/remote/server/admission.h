/*
 * The server's part of the handshake. It never blocks, and until a stranger has proved a key, all
 * that it costs is one structure and one descriptor.
 */
#ifndef KERF_REMOTE_SERVER_ADMISSION_H
#define KERF_REMOTE_SERVER_ADMISSION_H

#include "remote/server/listener.h"
#include "remote/server/workers.h"

struct stranger {
    int fd;
    bool is_tcp, is_rdma;
    struct traffic *traffic;
    char peer[PEER_NAME_SIZE];
    /* Whether any byte has come. */
    bool has_spoken;
    bool challenged;
    struct hello hello;
    struct question question;
    struct transcript transcript;
};

/*
 * Acts on what has arrived. `closed` says that no more will. Returns true when the stranger has
 * been refused or handed to a worker, and its descriptor should be closed.
 */
bool admission_advance(struct stranger *stranger, bool closed, struct workers *workers);

/* Tells the stranger and the log. */
void admission_refuse(const struct stranger *stranger, enum wire_fault fault, const char *cause);

#endif
