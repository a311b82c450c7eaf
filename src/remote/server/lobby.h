/* The connections that have not finished their handshake. Their number and their time are limited.
 */
#ifndef KERF_REMOTE_SERVER_LOBBY_H
#define KERF_REMOTE_SERVER_LOBBY_H

#include "remote/server/admission.h"

struct lobby {
    struct workers *workers;
    /* Readable when a stranger has news. */
    int epoll;
    /* The oldest first. */
    struct list guests;
    size_t count;
};

int lobby_open(struct lobby *lobby, struct workers *workers);
void lobby_close(struct lobby *lobby);

/* Takes in connections that wait at the listener. */
void lobby_accept(struct lobby *lobby, const struct listener *listener);
/* Advances the strangers that have news. */
void lobby_serve(struct lobby *lobby);
/* Refuses those whose time is up. Returns when the next one's will be, or FUTEX_FOREVER. */
uint64_t lobby_expire(struct lobby *lobby);

#endif
