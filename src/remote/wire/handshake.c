/* The steps that both ends take. */
#include "remote/wire/handshake.h"

#include <errno.h>

#include "remote/wire/message.h"

#define LABEL "kerf-1-"

bool handshake_derive(const struct key *key, enum proof_purpose purpose,
                      const struct transcript *transcript, const struct acceptance *acceptance,
                      uint8_t result[KEY_SIZE])
{
    uint8_t message[sizeof LABEL + sizeof *transcript + sizeof *acceptance];
    uint8_t *end = mempcpy(message, LABEL, strlen(LABEL));
    *end++ = purpose;
    end = mempcpy(end, transcript->hello, transcript->hello_size);
    end = mempcpy(end, transcript->challenge, NONCE_SIZE);
    if (acceptance)
        end = mempcpy(end, acceptance, offsetof(struct acceptance, proof));
    return key_sign(key, message, end - message, result);
}

bool handshake_farewell(const struct key *key, const uint8_t session[SESSION_ID_SIZE],
                        struct farewell *farewell)
{
    uint8_t message[sizeof LABEL + SESSION_ID_SIZE];
    memcpy(mempcpy(message, LABEL "F", sizeof LABEL), session, SESSION_ID_SIZE);
    *farewell = (struct farewell){0};
    memcpy(farewell->session, session, SESSION_ID_SIZE);
    return !key->tenant[0] || key_sign(key, message, sizeof message, farewell->proof);
}

static int link_failure(int status, struct wire_error *error)
{
    if (status == -ETIMEDOUT)
        return wire_fail(error, status, "the handshake timed out");
    return status ? wire_fail(error, status, "the handshake broke off: %s", strerror(-status)) : 0;
}

int handshake_send(struct transport *transport, uint32_t type, const void *payload, size_t size,
                   const struct patience *patience, struct wire_error *error)
{
    uint8_t buffer[HANDSHAKE_FRAME_MAX];
    int status = frame_encode(buffer, sizeof buffer, type, 0, payload, size, &size);
    if (!status)
        status = transport_send_all(transport, buffer, size, patience);
    return link_failure(status, error);
}

int handshake_refusal(const struct response *response, struct wire_error *error)
{
    int code = -EPROTO;
    if (response->fault == WIRE_DENIED || response->fault == WIRE_TLS_MISMATCH)
        code = -EACCES;
    else if (response->fault == WIRE_NO_SESSION)
        code = -ESRCH;
    else if (response->fault == WIRE_UNAVAILABLE)
        code = -EBUSY;
    if (!response->size)
        return wire_fail(error, code, "refused: %s", wire_fault_text(response->fault));
    wire_fail(error, code, "refused: %.*s", (int)response->size, response->data);
    /* The text is a stranger's, and callers may print it as it is. */
    wire_make_plain(error->text);
    return code;
}

int handshake_receive(struct transport *transport, uint8_t buffer[HANDSHAKE_FRAME_MAX],
                      struct frame *frame, const struct patience *patience,
                      struct wire_error *error)
{
    int status = transport_receive_all(transport, buffer, FRAME_HEADER_SIZE, patience);
    if (status)
        return link_failure(status, error);
    enum wire_fault fault = frame_read_header(buffer, FRAME_HEADER_SIZE, frame);
    if (!fault && frame->size > HANDSHAKE_PAYLOAD_MAX)
        fault = WIRE_TOO_LARGE;
    if (!fault) {
        status =
            transport_receive_all(transport, buffer + FRAME_HEADER_SIZE, frame->size, patience);
        if (status)
            return link_failure(status, error);
        fault = frame_validate(buffer, HANDSHAKE_FRAME_MAX, frame);
    }
    if (fault)
        return wire_fail(error, -EBADMSG, "the peer does not speak kerf's protocol: %s",
                         wire_fault_text(fault));
    struct response response;
    if (frame->type == WIRE_RESPONSE && !response_decode(frame, &response))
        return handshake_refusal(&response, error);
    return 0;
}

int handshake_expect(const struct frame *frame, uint32_t type, void *payload, size_t size,
                     struct wire_error *error)
{
    if (frame->type != type || frame->size < size)
        return wire_fail(error, -EPROTO, "the handshake needs message %u, not %u of %u bytes", type,
                         frame->type, frame->size);
    memcpy(payload, frame->payload, size);
    return 0;
}

int handshake_upgrade(struct transport **transport, bool is_server, uint32_t features,
                      const uint8_t *secret, const struct patience *patience,
                      struct wire_error *error)
{
    if (features & WIRE_FEATURE_TLS)
        return tls_upgrade(transport, is_server, secret, patience, error);
    if (features & WIRE_FEATURE_RDMA)
        return rdma_upgrade(transport, is_server, patience, error);
    if (features & WIRE_FEATURE_SHARED_MEMORY)
        return link_failure(shared_memory_upgrade(transport, is_server, patience), error);
    return 0;
}

int handshake_attach(struct transport *transport, const struct attachment *ours,
                     struct attachment *theirs, const struct patience *patience,
                     struct wire_error *error)
{
    uint8_t buffer[HANDSHAKE_FRAME_MAX];
    struct frame frame = {0};
    int status = handshake_send(transport, WIRE_ATTACH, ours, sizeof *ours, patience, error);
    if (!status)
        status = handshake_receive(transport, buffer, &frame, patience, error);
    return status ? status : handshake_expect(&frame, WIRE_ATTACH, theirs, sizeof *theirs, error);
}
