#include "remote/wire/message.h"

#include <errno.h>

int request_decode(const struct frame *frame, struct service_request *request)
{
    if (frame->size < REQUEST_PREFIX || request_type(wire_get32(frame->payload)) != frame->type)
        return -EINVAL;
    *request = (struct service_request){
        .function = wire_get32(frame->payload),
        .wants_answer = true,
        .id = frame->id,
        .params = frame->payload + REQUEST_PREFIX,
        .size = frame->size - REQUEST_PREFIX,
    };
    return 0;
}

int batch_decode(const struct frame *frame, struct batch_cursor *cursor)
{
    if (frame->size < BATCH_PREFIX)
        return -EINVAL;
    uint32_t count = wire_get32(frame->payload);
    uint64_t offset = BATCH_PREFIX;
    for (uint32_t i = 0; i < count; i++) {
        if (offset + ENTRY_PREFIX > frame->size)
            return -EINVAL;
        offset += ENTRY_PREFIX + (uint64_t)wire_get32(frame->payload + offset + 8);
    }
    if (offset != frame->size)
        return -EINVAL;
    *cursor = (struct batch_cursor){.next = frame->payload + BATCH_PREFIX, .left = count};
    return 0;
}

void batch_next(struct batch_cursor *cursor, struct service_request *request)
{
    request->function = wire_get32(cursor->next);
    request->id = wire_get32(cursor->next + 4);
    request->wants_answer = request->id != 0;
    request->size = wire_get32(cursor->next + 8);
    request->params = cursor->next + ENTRY_PREFIX;
    cursor->next = request->params + request->size;
    cursor->left--;
}

void response_put_prefix(uint8_t *at, enum wire_fault fault, uint32_t result, size_t size)
{
    wire_put32(at, (uint32_t)fault);
    wire_put32(at + 4, result);
    wire_put32(at + 8, size);
}

int response_decode(const struct frame *frame, struct response *response)
{
    if (frame->size < RESPONSE_PREFIX ||
        wire_get32(frame->payload + 8) != frame->size - RESPONSE_PREFIX)
        return -EINVAL;
    *response = (struct response){
        .fault = (int32_t)wire_get32(frame->payload),
        .result = wire_get32(frame->payload + 4),
        .data = frame->payload + RESPONSE_PREFIX,
        .size = frame->size - RESPONSE_PREFIX,
    };
    return 0;
}
