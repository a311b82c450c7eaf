/*
 * What ranks send each other, laid out as on the wire, in little-endian order. The checks take any
 * bytes. No state; any thread.
 */
#ifndef KERF_LIBS_NCCL_NET_RECORDS_H
#define KERF_LIBS_NCCL_NET_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

/* "kerfccl" and the format's version, 1. */
#define RECORDS_MAGIC UINT64_C(0x016c63636672656b)

enum {
    RANKS_MAX = 4096,
    SECRET_SIZE = 16,
};

struct endpoint {
    uint16_t version; /* of IP: 4 or 6 */
    uint16_t port;
    uint8_t host[16];
};

/* Each end shows its own, so a stranger who has taken over a port cannot pose as its owner. */
struct secrets {
    uint8_t caller[SECRET_SIZE], listener[SECRET_SIZE];
};

/* Where somebody listens, and how to be let in. An ncclUniqueId starts with the host's. */
struct invitation {
    uint64_t magic;
    struct secrets secrets;
    struct endpoint endpoint;
    uint32_t unused;
};

/*
 * Two ranks have a connection for each lane. A small send may be received after a later collective,
 * and a communicator that has failed can still be shrunk, so these cannot share one.
 */
enum lane {
    LANE_COLLECTIVES,
    LANE_MESSAGES,
    LANE_CONTROL,
    LANE_COUNT,
};

/* Why somebody calls, if not for a lane. */
enum {
    PURPOSE_JOIN = LANE_COUNT,
    PURPOSE_DISMISS,
};

/* A connection's first bytes. The listener answers with its secret. */
struct greeting {
    uint64_t magic;
    uint8_t secret[SECRET_SIZE];
    uint32_t purpose, rank, size;
    struct endpoint endpoint; /* where the caller listens */
};

/* What stands before each payload. A receiver takes only the very label that it expects. */
struct label {
    uint8_t kind, type, reduction, step;
    int32_t root;
    uint64_t count;
    uint64_t size; /* of the payload */
};

bool records_endpoint_is_valid(const struct endpoint *endpoint);
bool records_invitation_is_valid(const struct invitation *invitation);
bool records_greeting_is_valid(const struct greeting *greeting, const struct secrets *secrets);
/* Takes as long wherever they differ. */
bool records_secrets_match(const uint8_t *one, const uint8_t *other);

#endif
