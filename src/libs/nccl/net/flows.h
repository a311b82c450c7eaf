/*
 * Moving labelled payloads to and from peers, all at once, on the calling thread. A peer cannot
 * choose where its bytes go or how many they are: both are the receiver's to say.
 */
#ifndef KERF_LIBS_NCCL_NET_FLOWS_H
#define KERF_LIBS_NCCL_NET_FLOWS_H

#include "libs/nccl/net/mesh.h"

struct flow {
    int peer;
    bool is_outgoing;
    struct label label;
    char *payload;

    /* For flows_run, and zero before. */
    struct label received;
    uint64_t done; /* bytes of the label and the payload */
    struct flow *next;
};

/* The flow that failed, as far as one is to blame; else `peer` is -1. */
struct culprit {
    int peer;
    struct label expected, received;
};

/*
 * Flows with one peer and direction go in their order, and those of the rank with itself pair up.
 * Returns 0, -EPROTO for a label that was not expected, -ENOMSG for a flow of the rank with itself
 * that has no partner, -ECANCELED once `cancel` is readable, or a socket's error.
 */
int flows_run(const struct mesh *mesh, enum lane lane, struct flow *flows, size_t count, int cancel,
              struct culprit *culprit);

#endif
