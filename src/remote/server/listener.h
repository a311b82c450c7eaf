/* A listening socket. */
#ifndef KERF_REMOTE_SERVER_LISTENER_H
#define KERF_REMOTE_SERVER_LISTENER_H

#include "remote/wire/address.h"

struct listener {
    /* With the port that the kernel chose, where 0 was asked for. */
    struct address address;
    int fd;
    /* Of a Unix socket's file, so that we remove only our own. */
    ino_t inode;
};

/* The address must be filled in. A Unix socket gets mode 0600, and replaces a dead one. */
int listener_open(struct listener *listener, struct wire_error *error);
/* Takes a socket that is already listening, and fills in the address. Its file is left alone. */
int listener_adopt(struct listener *listener, int fd, struct wire_error *error);
void listener_close(struct listener *listener);

#define PEER_NAME_SIZE 64

/* A non-blocking socket and a name for the log, or a negative errno. */
int listener_accept(const struct listener *listener, char peer[PEER_NAME_SIZE]);

#endif
