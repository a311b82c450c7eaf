/*
 * Forming a communicator: finding the other ranks, by an id or through a parent, and connecting to
 * them. It takes a thread, since one caller may be several ranks, or may not want to wait.
 */
#ifndef KERF_LIBS_NCCL_FORMING_H
#define KERF_LIBS_NCCL_FORMING_H

#include "libs/nccl/comm.h"

/* It is allocated, and owns its arrays and a reference to each communicator. */
struct forming {
    /* A rank that is left out of a split has one too, which the program never sees. */
    struct comm *comm;
    /* The program's variable, which a failure clears while the call still runs. */
    ncclComm_t *variable;

    /* By an id. Of several, the first serves, and one rank dismisses the host of each other. */
    struct invitation *ids;
    int id_count, rank, size;
    bool is_primary; /* the context is a primary one that only the call holds */

    /* Through a parent. `is_absent` has a flag for each of its ranks. */
    struct comm *parent;
    bool *is_absent;
    int colour, key;
    unsigned turn;

    pthread_t thread;
    ncclResult_t result;
};

/* Waits for those that block, and frees each when it has ended. */
ncclResult_t formings_run(struct forming **formings, size_t count);
/* For one that will not run. Its communicator ends. */
void forming_abandon(struct forming *forming);

#endif
