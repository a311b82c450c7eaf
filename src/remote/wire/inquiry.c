#include "remote/wire/inquiry.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "remote/wire/message.h"

#define CONNECT_NS (10 * NS_PER_S)
#define ANSWER_NS (20 * NS_PER_S)
#define REDIALS 3

/* Gives the whole frame in `*bytes`, which the caller frees, also after a failure. */
static int receive_frame(struct transport *transport, uint8_t **bytes, struct frame *frame)
{
    struct patience patience = {clock_now_ns() + ANSWER_NS, .cancel_fd = -1};
    uint8_t header[FRAME_HEADER_SIZE];
    int status = transport_receive_all(transport, header, sizeof header, &patience);
    if (status)
        return status;
    if (frame_read_header(header, sizeof header, frame))
        return -EBADMSG;
    size_t size = sizeof header + frame->size;
    if (!(*bytes = malloc(size)))
        return -ENOMEM;
    uint8_t *payload = mempcpy(*bytes, header, sizeof header);
    status = transport_receive_all(transport, payload, frame->size, &patience);
    return status ? status : frame_validate(*bytes, size, frame) ? -EBADMSG : 0;
}

static int receive_answer(struct transport *transport, struct inquiry_answer *answer,
                          struct wire_error *error)
{
    uint8_t *bytes = NULL;
    struct frame frame = {0};
    struct response response = {0};
    int status = receive_frame(transport, &bytes, &frame);
    if (!status && (frame.type != WIRE_RESPONSE || response_decode(&frame, &response)))
        status = -EBADMSG;
    if (status)
        wire_fail(error, 0, "no answer: %s", strerror(-status));
    else if (response.fault)
        status = handshake_refusal(&response, error);
    if (status || !response.size)
        free(bytes);
    else
        *answer =
            (struct inquiry_answer){memmove(bytes, response.data, response.size), response.size};
    return status;
}

/* A kick is not repeated, since the first may have had its effect. */
static int dial(struct dialer *dialer, struct transport **transport, struct wire_error *error)
{
    struct patience patience = {clock_now_ns() + CONNECT_NS, .cancel_fd = -1};
    for (int redials = 0;; redials++) {
        int status = dialer_connect(dialer, transport, &patience, error);
        if (status != -ECONNRESET || redials == REDIALS || dialer->question.kind == WIRE_ASK_KICK)
            return status;
    }
}

int inquiry_ask(const struct session_options *options, struct question question,
                struct inquiry_answer *answer, struct wire_error *error)
{
    struct dialer dialer = {.features = WIRE_FEATURE_INQUIRY, .question = question};
    struct transport *transport = NULL;
    *answer = (struct inquiry_answer){0};
    int status = dialer_prepare(&dialer, options, error);
    if (!status)
        status = dial(&dialer, &transport, error);
    explicit_bzero(&dialer.key, sizeof dialer.key);
    if (status)
        return wire_fail(error, status, "cannot connect to %s: %s", options->address, error->text);

    /* A server without inquiries has admitted us to a session, which ends with the connection. */
    if (question.kind != WIRE_ASK_ADMISSION)
        status = dialer.features & WIRE_FEATURE_INQUIRY
                     ? receive_answer(transport, answer, error)
                     : wire_fail(error, -ENOTSUP, "the server is too old for this; upgrade it");
    transport_close(transport);
    return status ? wire_fail(error, status, "%s: %s", options->address, error->text) : 0;
}
