/*
 * Long blocking copies of pageable memory to and from a server on the same host. The bytes pass
 * through a few shared slots, so that each end moves them once, and both work at the same time.
 */
#ifndef KERF_REMOTE_CLIENT_PASSING_H
#define KERF_REMOTE_CLIENT_PASSING_H

#include "remote/client/client.h"

struct passage {
    int server;
    CUstream stream;
    bool to_device;
    CUdeviceptr device;
    struct region host;
};

/* False where the copy must go another way. Otherwise it is complete, or failed. Call unlocked. */
bool passing_try(const struct passage *passage, CUresult *result);

#endif
