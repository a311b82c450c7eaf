/* The public face of wire/frame.h. */
#include <errno.h>
#include <kerf/client.h>

#include "remote/wire/frame.h"

int kerf_frame_encode(const struct kerf_frame *frame, void *buffer, size_t capacity, size_t *size)
{
    return frame_encode(buffer, capacity, frame->type, frame->id, frame->payload,
                        frame->payload_size, size);
}

int kerf_frame_validate(const void *bytes, size_t size)
{
    struct frame frame;
    return frame_validate(bytes, size, &frame);
}

int kerf_frame_decode(const void *bytes, size_t size, struct kerf_frame *result)
{
    struct frame frame;
    enum wire_fault fault = frame_validate(bytes, size, &frame);
    if (fault)
        return fault == WIRE_TOO_SHORT ? -EINVAL : -EBADMSG;
    *result = (struct kerf_frame){frame.type, frame.id, frame.payload, frame.size};
    return 0;
}
