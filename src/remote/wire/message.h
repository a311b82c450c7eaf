/*
 * The payloads of requests, batches and responses. Decoders copy nothing, and return 0, or -EINVAL
 * for too few bytes or sizes that disagree. No state; any thread.
 */
#ifndef KERF_REMOTE_WIRE_MESSAGE_H
#define KERF_REMOTE_WIRE_MESSAGE_H

#include "remote/wire/frame.h"
#include "remote/wire/service.h"

/* What comes before the parameters or the data. */
#define REQUEST_PREFIX 8
#define BATCH_PREFIX 4
#define ENTRY_PREFIX 12
#define RESPONSE_PREFIX 12
#define NOTICE_PREFIX 4

/* The most data in a notice from the client, which the window does not hold back. */
#define CLIENT_NOTICE_MAX (4 * MIB)

static inline uint32_t request_type(uint32_t function)
{
    return function >= WIRE_MALLOC && function <= WIRE_SYNC ? function : WIRE_CALL;
}

static inline void request_put_prefix(uint8_t *at, uint32_t function)
{
    wire_put32(at, function);
    wire_put32(at + 4, 0);
}

/* For a frame of type 1 to 6. */
int request_decode(const struct frame *frame, struct service_request *request);

/* `id` is 0 where no answer is wanted. */
static inline void entry_put_prefix(uint8_t *at, uint32_t function, uint32_t id, size_t size)
{
    wire_put32(at, function);
    wire_put32(at + 4, id);
    wire_put32(at + 8, size);
}

struct batch_cursor {
    const uint8_t *next;
    uint32_t left;
};

/* Checks the whole batch, so that a bad one runs none of its requests. */
int batch_decode(const struct frame *frame, struct batch_cursor *cursor);
/* While cursor->left is not 0. */
void batch_next(struct batch_cursor *cursor, struct service_request *request);

struct response {
    enum wire_fault fault;
    uint32_t result;
    const uint8_t *data;
    size_t size;
};

void response_put_prefix(uint8_t *at, enum wire_fault fault, uint32_t result, size_t size);
/* Reads only the prefix. */
int response_decode(const struct frame *frame, struct response *response);

#endif
