/* The numbers of the remote protocol, which docs/protocol.md specifies, and its byte order. */
#ifndef KERF_REMOTE_WIRE_PROTOCOL_H
#define KERF_REMOTE_WIRE_PROTOCOL_H

#include <stdint.h>
#include <string.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire is in host byte order");

#define WIRE_MAGIC UINT32_C(0x47505552)
#define WIRE_VERSION 1
#define WIRE_PAYLOAD_MAX (16 * MIB)
/* The most parameter bytes in a request, or data bytes in an answer. */
#define WIRE_DATA_MAX (WIRE_PAYLOAD_MAX - 16)
/* The best size for a piece of bulk data: it stays in the cache between checksum and copy. */
#define WIRE_PIECE (256 * KIB)
/* The most bytes that one end may have sent and the other not yet used. */
#define WIRE_WINDOW (24 * MIB)

enum wire_type {
    /* The basic requests. Their function id is their type. */
    WIRE_MALLOC = 1,
    WIRE_FREE = 2,
    WIRE_MEMCPY = 3,
    WIRE_LAUNCH = 4,
    WIRE_SYNC = 5,
    /* A request with any other function id. */
    WIRE_CALL = 6,
    WIRE_BATCH = 7,
    WIRE_NOTICE = 8,
    WIRE_ACK = 9,
    WIRE_BYE = 10,
    WIRE_HELLO = 16,
    WIRE_CHALLENGE = 17,
    WIRE_PROOF = 18,
    WIRE_ACCEPT = 19,
    WIRE_ATTACH = 20,
    WIRE_FAREWELL = 90,
    WIRE_RESPONSE = 100,
    WIRE_DATA = 101,
};

enum wire_feature {
    /* Receipts, the window and heartbeats. */
    WIRE_FEATURE_ACKS = 1,
    WIRE_FEATURE_RESUME = 2,
    WIRE_FEATURE_TLS = 4,
    WIRE_FEATURE_SHARED_MEMORY = 8,
    WIRE_FEATURE_RDMA = 16,
    /* The connection carries one question to the server itself, and starts no session. */
    WIRE_FEATURE_INQUIRY = 536870912,
    /* The notices below, and FAREWELL. */
    WIRE_FEATURE_LIFECYCLE = 1073741824,
};

/* The notices that concern the session itself. Neither end's handlers see them. */
enum wire_notice {
    /* To the worker: a struct introduction. */
    WIRE_NOTICE_INTRODUCTION = 65533,
    /* To the client: the milliseconds that it has left, as u32. */
    WIRE_NOTICE_DRAINING = 65534,
    /* To the client: why the session is over, as text. */
    WIRE_NOTICE_ENDED = 65535,
};

enum wire_question {
    WIRE_ASK_ADMISSION = 1,
    WIRE_ASK_CLIENTS = 2,
    WIRE_ASK_KICK = 3,
    WIRE_ASK_TOP = 4,
};

enum wire_copy_kind {
    WIRE_TO_DEVICE = 1,
    WIRE_TO_HOST = 2,
    WIRE_ON_DEVICE = 3,
};

/* A response's status. The first four are also what validating a frame returns. */
enum wire_fault {
    WIRE_OK = 0,
    WIRE_TOO_SHORT = -1,
    WIRE_BAD_MAGIC = -2,
    WIRE_BAD_VERSION = -3,
    WIRE_BAD_CHECKSUM = -4,
    WIRE_TOO_LARGE = -5,
    /* No such type or function, or not at this point. */
    WIRE_UNKNOWN = -6,
    /* The parameters do not decode. */
    WIRE_MALFORMED = -7,
    WIRE_DENIED = -8,
    WIRE_TLS_MISMATCH = -9,
    WIRE_NO_SESSION = -10,
    WIRE_UNAVAILABLE = -11,
};

/* A few words for a message, for any value. */
const char *wire_fault_text(int fault);

/* Why something failed, as a sentence for a person. */
struct wire_error {
    char text[400];
};

/* Fills `error` and returns `code`. */
int wire_fail(struct wire_error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* Makes a peer's words safe to print as they are: all but printable ASCII becomes '?'. */
void wire_make_plain(char *text);

/* Nothing on the wire is aligned. */
static inline uint32_t wire_get32(const void *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t wire_get64(const void *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline void wire_put32(void *at, uint32_t value)
{
    memcpy(at, &value, sizeof value);
}

static inline void wire_put64(void *at, uint64_t value)
{
    memcpy(at, &value, sizeof value);
}

#endif
