/* Runs bytes through the decoders as if they came from a peer. For tests and for fuzzing. */
#ifndef KERF_TESTS_REMOTE_WIRE_STREAM_H
#define KERF_TESTS_REMOTE_WIRE_STREAM_H

#include <stdlib.h>

#include "remote/wire/inbox.h"

struct stream {
    struct transport transport;
    const uint8_t *bytes;
    size_t size;
    /* The most that one read gives. */
    size_t step;
};

static inline ssize_t stream_receive(struct transport *transport, void *buffer, size_t size)
{
    struct stream *stream = CONTAINER_OF(transport, struct stream, transport);
    size = min_u64(size, min_u64(stream->size, stream->step));
    memcpy(buffer, stream->bytes, size);
    stream->bytes += size;
    stream->size -= size;
    return size;
}

/* Reads every byte that a decoder points at, so that a sanitizer sees one that is out of bounds. */
static inline uint32_t stream_decode_payload(const struct frame *original)
{
    struct frame frame = *original;
    uint8_t *copy = malloc(frame.size + !frame.size);
    if (!copy)
        abort();
    frame.payload = memcpy(copy, original->payload, frame.size);
    uint32_t sum = 0;
    struct service_request request = {0};
    struct batch_cursor cursor = {0};
    struct response response;
    if (request_decode(&frame, &request) == 0 && request.size)
        sum += request.params[0] + request.params[request.size - 1];
    if (response_decode(&frame, &response) == 0 && response.size)
        sum += response.data[0] + response.data[response.size - 1];
    for (batch_decode(&frame, &cursor); cursor.left;) {
        batch_next(&cursor, &request);
        sum += request.size ? request.params[0] + request.params[request.size - 1] : 0;
    }
    free(copy);
    return sum;
}

/*
 * Returns the number of good frames at the start. Aborts where reading `step` bytes at a time gives
 * other frames, or another fault, than validating the bytes as a whole.
 */
static inline size_t stream_decode(const uint8_t *bytes, size_t size, size_t step)
{
    static const struct transport_ops ops = {.receive = stream_receive};
    struct stream stream = {{.ops = &ops}, bytes, size, step};
    struct inbox inbox = {0};
    static uint8_t target[WIRE_PAYLOAD_MAX];
    for (size_t count = 0;; count++) {
        struct frame whole, pieced;
        bool diverted = false;
        enum wire_fault fault;
        while ((fault = inbox_next(&inbox, &pieced, &diverted)) == WIRE_TOO_SHORT) {
            if (step % 2 && inbox_divertible(&inbox))
                inbox_divert(&inbox, 0, target);
            if (inbox_fill(&inbox, &stream.transport) <= 0)
                break;
        }
        if (fault != frame_validate(bytes, size, &whole))
            abort();
        if (fault) {
            inbox_clear(&inbox);
            return count;
        }
        if (pieced.size != whole.size || pieced.id != whole.id ||
            memcmp(diverted ? target : pieced.payload, whole.payload, whole.size) != 0)
            abort();
        volatile uint32_t used = stream_decode_payload(&whole);
        (void)used;
        bytes += FRAME_HEADER_SIZE + whole.size;
        size -= FRAME_HEADER_SIZE + whole.size;
    }
}

#endif
