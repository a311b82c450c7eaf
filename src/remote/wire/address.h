/* A server's address as users write it, and connecting to it. Any thread. */
#ifndef KERF_REMOTE_WIRE_ADDRESS_H
#define KERF_REMOTE_WIRE_ADDRESS_H

#include <netdb.h>
#include <sys/un.h>

#include "remote/wire/transport/transport.h"

#define ADDRESS_TEXT_SIZE 280

struct address {
    char text[ADDRESS_TEXT_SIZE];
    /* An rdma:// address is a TCP one too, for the handshake. */
    bool is_tcp, is_rdma;
    /* unix:PATH */
    struct sockaddr_un local;
    /* tcp://HOST:PORT, where an IPv6 host stands in brackets. */
    char host[256];
    char port[6];
};

/* 0 or -EINVAL. */
int address_parse(const char *text, struct address *address, struct wire_error *error);

/* For a TCP address. Free the list with freeaddrinfo. */
int address_resolve(const struct address *address, struct addrinfo **list,
                    struct wire_error *error);

/* A connected, non-blocking socket, or a negative errno. */
int address_connect(const struct address *address, const struct patience *patience,
                    struct wire_error *error);

#endif
