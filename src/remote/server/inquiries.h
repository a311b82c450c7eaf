/*
 * Questions to the server itself: kerf clients, kerf kick and kerf top. A process of its own
 * answers each, so the server neither waits for the asker nor opens a ledger, which workers can
 * write.
 */
#ifndef KERF_REMOTE_SERVER_INQUIRIES_H
#define KERF_REMOTE_SERVER_INQUIRIES_H

#include "remote/server/workers.h"

struct inquiry {
    struct question question;
    /* Whose key was shown. Empty on a Unix socket, where all clients may be seen and ended. */
    const char *tenant;
    const char *peer;
    int fd;
    struct service_connection connection;
};

/* Before ACCEPT: WIRE_OK, or a fault that `error` explains. It changes nothing. */
enum wire_fault inquiry_check(struct workers *workers, const struct inquiry *inquiry,
                              struct wire_error *error);
/* After ACCEPT. The caller keeps its descriptor. */
void inquiry_answer(struct workers *workers, const struct inquiry *inquiry);

/* Forgets the processes that have answered. */
void inquiries_reap(struct workers *workers);
/* Forgets all. Those that are still at it end by themselves, within seconds. */
void inquiries_close(struct workers *workers);

#endif
