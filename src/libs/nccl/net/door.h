/*
 * A listening port that lets in only those who know a secret. A stranger gets no byte from it, and
 * holds nobody up. Failures are negative errnos. One thread at a time.
 */
#ifndef KERF_LIBS_NCCL_NET_DOOR_H
#define KERF_LIBS_NCCL_NET_DOOR_H

#include "libs/nccl/net/sockets.h"

enum {
    DOOR_SEATS = 64
};

struct door {
    /* With fresh secrets, which the owner may replace with those of its group. */
    struct invitation invitation;
    int listener;
    /* Callers whose greeting is not complete. The one that has sat longest makes room. */
    struct seat {
        int socket;
        size_t received;
        struct greeting greeting;
    } seats[DOOR_SEATS];
    unsigned seated;
};

/* It may be closed after a failure too. */
int door_open(struct door *door);
void door_close(struct door *door);

/* Waits for a caller with a valid greeting, and returns its socket. */
int door_admit(struct door *door, struct greeting *greeting, const struct watch *watch);
/* The other side of that. It fills in the greeting's magic and secret. */
int door_call(const struct invitation *invitation, struct greeting greeting,
              const struct watch *watch);

#endif
