/*
 * A confined worker can reach no other process. To take what another has offered, it sends the
 * server one end of a socket, and the server passes that on if both serve one tenant. The server
 * keeps nothing, and never reads from such a socket.
 */
#ifndef KERF_REMOTE_SERVER_VISITS_H
#define KERF_REMOTE_SERVER_VISITS_H

#include "remote/server/workers.h"

/* Takes one message from a worker, and passes it on if it is a visit. False if there was none. */
bool visits_take_message(const struct workers *workers, const struct worker *sender);

#endif
