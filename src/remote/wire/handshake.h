/*
 * What is said before a connection carries requests. The listener's part ends with ACCEPT, and the
 * worker's starts with the upgrade. No state; any thread.
 *
 *     HELLO ->   <- CHALLENGE   PROOF ->   <- ACCEPT   (the upgrade)   <- ATTACH ->
 */
#ifndef KERF_REMOTE_WIRE_HANDSHAKE_H
#define KERF_REMOTE_WIRE_HANDSHAKE_H

#include "remote/wire/address.h"
#include "remote/wire/frame.h"
#include "remote/wire/key.h"

#define HANDSHAKE_PAYLOAD_MAX 480
#define HANDSHAKE_FRAME_MAX (FRAME_HEADER_SIZE + HANDSHAKE_PAYLOAD_MAX)
#define SESSION_ID_SIZE 16
#define NONCE_SIZE 32

/* These three are laid out as on the wire. A longer payload has members of a later version. */
struct hello {
    uint32_t oldest_version, newest_version;
    uint32_t features;
    /* All zero for a new session. */
    uint8_t session[SESSION_ID_SIZE];
    uint8_t nonce[NONCE_SIZE];
    char tenant[TENANT_NAME_SIZE];
};

struct acceptance {
    uint32_t version;
    uint32_t features;
    uint8_t session[SESSION_ID_SIZE];
    uint8_t proof[KEY_SIZE];
};

struct attachment {
    /* The position up to which this end has the other's stream. */
    uint64_t received;
    /* How often it wants to hear from the other. */
    uint32_t heartbeat_ms;
    uint32_t reserved;
};

/* Follows HELLO's other fields where WIRE_FEATURE_INQUIRY is set, so the proof covers it. */
struct question {
    /* An enum wire_question. */
    uint32_t kind;
    uint32_t reserved;
    /* The number of the client to end. */
    uint64_t subject;
};

/* Says that a session's client is gone. Replaying it is harmless, since that session has ended. */
struct farewell {
    uint8_t session[SESSION_ID_SIZE];
    uint8_t proof[KEY_SIZE];
};

_Static_assert(sizeof(struct hello) == 124 && sizeof(struct acceptance) == 56 &&
                   sizeof(struct attachment) == 16,
               "the structures have no padding");

/* All that both proofs and the TLS secret depend on. */
struct transcript {
    uint8_t hello[HANDSHAKE_PAYLOAD_MAX];
    size_t hello_size;
    uint8_t challenge[NONCE_SIZE];
};

enum proof_purpose {
    PROOF_OF_CLIENT = 'C',
    PROOF_OF_SERVER = 'S',
    PROOF_TLS_SECRET = 'T',
};

/* `acceptance` is NULL for the client's proof. False where OpenSSL fails. */
bool handshake_derive(const struct key *key, enum proof_purpose purpose,
                      const struct transcript *transcript, const struct acceptance *acceptance,
                      uint8_t result[KEY_SIZE]);

/* Without a key, the proof is zero. False where OpenSSL fails. */
bool handshake_farewell(const struct key *key, const uint8_t session[SESSION_ID_SIZE],
                        struct farewell *farewell);

/*
 * These block. A refusal by the peer is -EACCES for a key or the TLS setting, -ESRCH for a session
 * that has ended, -EBUSY, or -EPROTO.
 */
int handshake_send(struct transport *transport, uint32_t type, const void *payload, size_t size,
                   const struct patience *patience, struct wire_error *error);
int handshake_receive(struct transport *transport, uint8_t buffer[HANDSHAKE_FRAME_MAX],
                      struct frame *frame, const struct patience *patience,
                      struct wire_error *error);
/* The errno and the words for a response with a fault. */
struct response;
int handshake_refusal(const struct response *response, struct wire_error *error);
/* Copies the start of the payload, if the frame has this type and enough of it. */
int handshake_expect(const struct frame *frame, uint32_t type, void *payload, size_t size,
                     struct wire_error *error);

/* Replaces the socket by TLS, RDMA or rings, if `features` has one of them. */
int handshake_upgrade(struct transport **transport, bool is_server, uint32_t features,
                      const uint8_t *secret, const struct patience *patience,
                      struct wire_error *error);
int handshake_attach(struct transport *transport, const struct attachment *ours,
                     struct attachment *theirs, const struct patience *patience,
                     struct wire_error *error);

/* What a client needs to connect, and to come back. */
struct dialer {
    struct address address;
    /* Without a key, the tenant is empty. */
    struct key key;
    /* Those asked for, and after the first connection those agreed on. */
    uint32_t features;
    uint8_t session[SESSION_ID_SIZE];
    struct question question;
};

/* Fills in the address, the key, and the features that a network address needs. */
struct session_options;
int dialer_prepare(struct dialer *dialer, const struct session_options *options,
                   struct wire_error *error);

/* The client's part up to and with the upgrade. */
int dialer_connect(struct dialer *dialer, struct transport **transport,
                   const struct patience *patience, struct wire_error *error);

#endif
