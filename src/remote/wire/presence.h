/*
 * How one client stands, in memory that its worker shares with the server alone. The server only
 * shows what the worker writes here, and takes no size or decision from it. Any thread.
 */
#ifndef KERF_REMOTE_WIRE_PRESENCE_H
#define KERF_REMOTE_WIRE_PRESENCE_H

#include <stdatomic.h>

#include "remote/wire/introduction.h"

#define PRESENCE_TEXT_SIZE 320

enum presence_state {
    PRESENCE_CONNECTED,
    /* Its connection stands, but its heartbeats have stopped. */
    PRESENCE_SILENT,
    PRESENCE_DISCONNECTED,
};

struct presence {
    /* The server's, set before the worker starts: see struct server_options. */
    uint32_t grace_ms, reconnect_ms;
    /* The server's: which absent clients keep memory that this one might want, or "". */
    _Atomic char absentees[PRESENCE_TEXT_SIZE];

    /* The worker's. After a change of `state`, it sends the server a byte. */
    _Atomic uint32_t state;
    /* The session ended because the client stayed away for this many milliseconds. */
    _Atomic uint32_t expired_ms;
    /* The session has ended, and the worker logs why. */
    _Atomic uint32_t is_over;
    /* When the last request came or was answered. */
    _Atomic uint64_t used_ns;
    _Atomic char introduction[sizeof(struct introduction)];
};

/* A zeroed page, and a descriptor that a worker can map. NULL with errno set. */
struct presence *presence_create(int *fd);
/* NULL on failure. */
struct presence *presence_map(int fd);
void presence_unmap(struct presence *presence);

/* A reader may see a mixture of the old bytes and the new. */
void presence_store(_Atomic char *shared, const void *bytes, size_t size);
void presence_load(void *bytes, const _Atomic char *shared, size_t size);
void presence_read_introduction(const struct presence *presence, struct introduction *introduction);

/* One word, for any value. */
const char *presence_state_text(uint32_t state);

#endif
