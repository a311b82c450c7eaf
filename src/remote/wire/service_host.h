/* How a worker's main runs a service. Handlers need only service.h. */
#ifndef KERF_REMOTE_WIRE_SERVICE_HOST_H
#define KERF_REMOTE_WIRE_SERVICE_HOST_H

#include "remote/wire/frame.h"
#include "remote/wire/presence.h"
#include "remote/wire/service.h"
#include "remote/wire/traffic.h"
#include "remote/wire/transport/transport.h"

#define SERVICE_CAUSE_SIZE 128
/* The cause for a client that stayed away, with the seconds. */
#define SERVICE_EXPIRY_FORMAT "the client was silent for %g s"

/* What the listener has learnt about a connection that it hands over. */
struct service_connection {
    /* In the plain dialect there was no handshake, and the first header is still to be read. */
    bool plain;
    uint32_t features;
    uint8_t tls_secret[TLS_SECRET_SIZE];
};

/* A message from the server to a worker. */
struct service_order {
    enum {
        /* With the connection's descriptor. */
        ORDER_ATTACH,
        ORDER_DRAIN,
        ORDER_END,
        /* With the socket that another worker has given to service_visit. */
        ORDER_VISIT,
    } kind;
    struct service_connection connection;
    uint32_t drain_ms;
    char cause[SERVICE_CAUSE_SIZE];
};

/* All of it must outlive the service. */
struct service_host {
    /* Starts each line of the log. */
    const char *name;
    /* May be NULL. */
    struct traffic *traffic;
    struct presence *presence;
    /* The socket to the server. */
    int control;
};

/* NULL if resources are short. */
struct service *service_create(const struct service_handlers *handlers,
                               const struct service_host *host);

/*
 * Finishes the handshake on `fd`, which it takes, and goes on over it in place of any connection
 * before. It blocks for a few seconds at most, and logs a failure. One thread at a time.
 */
int service_attach(struct service *service, int fd, const struct service_connection *connection);

/* A line in the server's log, which stays where stderr was at first, wherever handlers move that.
 */
void service_log(const struct service *service, const char *event, const char *cause);

/* Waits until the session is over, and tells why. Handlers may still be running. */
const char *service_wait(struct service *service);
void service_stop(struct service *service, const char *cause);

/* These two tell a client that understands it. The second then ends the session. */
void service_announce_drain(struct service *service, uint32_t milliseconds);
void service_announce_end(struct service *service, const char *cause);

/* Stops the session, waits for the handlers to return, and frees everything. */
void service_free(struct service *service);

/* Where a worker may keep its tenant's images. Only a server sets it. */
#define IMAGES_VARIABLE "KERF_IMAGE_DIR"

#endif
