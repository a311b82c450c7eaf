/*
 * CUDA's IPC handles do not work on virtual memory, so the layer has its own. A handle names a
 * socket of the exporting process, which gives a descriptor for each piece of the chunk to whoever
 * is the same user and knows the chunk's secret.
 *
 * A server's worker has a mailbox instead. Another worker is given a descriptor of that, and posts
 * one end of a connection there.
 */
#ifndef KERF_SHARE_SWAP_IPC_H
#define KERF_SHARE_SWAP_IPC_H

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "share/swap/state.h"
#include "share/tenant/tenant_state.h"

/* The digit is the version. */
#define IPC_MAGIC "kerfswp1"
/* How long either end waits for the other, which may have been stopped. */
#define IPC_PATIENCE_MS 10000

struct ipc_request {
    uint64_t secret[2];
    uint64_t id; /* of the allocation, which is known by its offset in the chunk */
    uint64_t offset;
};

struct ipc_handle {
    char magic[8];
    uint64_t office; /* odd; or twice the number of a descriptor of the mailbox */
    struct ipc_request request;
    uint64_t size, chunk_size;
};

_Static_assert(sizeof(struct ipc_handle) == sizeof(CUipcMemHandle), "it fills CUDA's handle");

static inline bool ipc_is_ours(const void *handle)
{
    return memcmp(handle, IPC_MAGIC, sizeof IPC_MAGIC - 1) == 0;
}

static inline bool ipc_uses_mailbox(void)
{
    return swap.host.tenant && swap.host.tenant->activity.is_given;
}

/* An abstract address, which leaves no file behind. Returns its length. */
static inline socklen_t ipc_address(uint64_t office, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = sprintf(address->sun_path + 1, "kerf-swap-%016" PRIx64, office);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static inline bool ipc_wait(int socket, short events, int most_ms)
{
    int count;
    while ((count = poll(&(struct pollfd){socket, events, 0}, 1, most_ms)) < 0 && errno == EINTR) {
    }
    return count > 0;
}

#endif
