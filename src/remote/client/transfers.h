/*
 * Copies with client memory that happen when their stream gets there: the worker pushes each piece,
 * or asks for it. It names a transfer by its number, and never an address. Any thread.
 */
#ifndef KERF_REMOTE_CLIENT_TRANSFERS_H
#define KERF_REMOTE_CLIENT_TRANSFERS_H

#include "remote/client/client.h"

struct transfer_plan {
    int server;
    uint64_t context;
    CUstream stream;
    bool to_host;
    struct place host;
    struct extent extent;
};

/* The number of a new transfer, or 0 where memory is short. It ends with its last piece. */
uint64_t transfers_add(const struct transfer_plan *plan);
/* Ends one early, if it has not ended. */
void transfers_remove(uint64_t id);
bool transfers_pending(void);

/* Whether a transfer has yet to write to any of a range. */
bool transfers_will_write(struct region range);
/* The servers that have one that uses a range, as a bit for each. */
unsigned transfers_servers(struct region range);
/* Waits for all that use a range. Call unlocked. */
CUresult transfers_wait(struct region range);
/* Ends all that use a range. */
void transfers_cancel(struct region range);

/* Takes a NOTICE_PUSH. */
void transfers_receive(const struct server *server, const uint8_t *notice, size_t size);
/* Packs the next piece that a NOTICE_PULL asks for, and returns its size. */
size_t transfers_supply(const struct server *server, uint64_t id, void *piece);

#endif
