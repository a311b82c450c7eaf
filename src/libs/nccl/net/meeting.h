/*
 * How ranks that have only an id find each other. A thread of the process that made the id is their
 * host: it collects where each listens, and tells them all. Failures are negative errnos.
 */
#ifndef KERF_LIBS_NCCL_NET_MEETING_H
#define KERF_LIBS_NCCL_NET_MEETING_H

#include "libs/nccl/net/sockets.h"

/* Starts a host, which ends after one meeting. */
int meeting_host(struct invitation *invitation);

/*
 * Waits for all ranks, and fills in one endpoint for each. -EPROTO where they disagree on their
 * number, or two have one rank. It returns a socket that ends as soon as any rank closes its own,
 * so nobody waits for a rank that has died since.
 */
int meeting_attend(const struct invitation *invitation, struct greeting greeting,
                   struct endpoint *endpoints, const struct watch *watch);

/* Ends a host that is not needed. */
void meeting_dismiss(const struct invitation *invitation, const struct watch *watch);

#endif
