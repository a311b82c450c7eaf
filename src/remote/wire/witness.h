/*
 * A process that tells the server of a client's death. To the server, the socket of a killed client
 * looks just like one that a tunnel or a firewall has closed, and that client will come back. So a
 * session that can resume leaves a FAREWELL with kerf-witness, which sends it when the client's end
 * of a socket between them closes. The witness holds no key, and is no child of the program.
 */
#ifndef KERF_REMOTE_WIRE_WITNESS_H
#define KERF_REMOTE_WIRE_WITNESS_H

#include "remote/wire/handshake.h"

/* The witness reads this much from its stdin. One more byte dismisses it. */
#define WITNESS_FRAME_SIZE (FRAME_HEADER_SIZE + sizeof(struct farewell))

/* The client's end of the socket, or -1 where there can be no witness. */
int witness_start(const struct dialer *dialer);
/* Lets the witness go. With `speaks`, it sends the FAREWELL first. Takes -1 too. */
void witness_release(int witness, bool speaks);

#endif
