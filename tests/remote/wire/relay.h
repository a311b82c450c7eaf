/* A faulty network on loopback: a thread that passes one connection at a time to a TCP server. */
#ifndef KERF_TESTS_REMOTE_WIRE_RELAY_H
#define KERF_TESTS_REMOTE_WIRE_RELAY_H

#include <pthread.h>
#include <stdatomic.h>

#include "remote/wire/address.h"

enum relay_fault {
    RELAY_NONE,
    RELAY_CUT,
    RELAY_DAMAGE,
    RELAY_SILENT,
    /* These end with the connection that is up. */
    RELAY_SILENT_ONCE,
    RELAY_CUT_ONCE,
};

struct relay {
    char address[64];
    _Atomic enum relay_fault fault;
    /* Cuts and damage come at a random byte of each connection, below this. */
    _Atomic uint64_t span;
    atomic_uint faults;

    struct address server;
    int listener, stop;
    uint64_t seed;
    pthread_t thread;
};

void relay_start(struct relay *relay, const char *server);
void relay_stop(struct relay *relay);

#endif
