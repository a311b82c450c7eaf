#include "remote/wire/frame.h"

#include <errno.h>
#include <isa-l/crc.h>

#include "base/clock.h"

enum header_offset {
    AT_MAGIC = 0,
    AT_VERSION = 4,
    AT_TYPE = 8,
    AT_ID = 12,
    AT_TIMESTAMP = 16,
    AT_SIZE = 24,
    AT_CHECKSUM = 28,
};

uint32_t frame_crc(uint32_t crc, const void *data, size_t size)
{
    return size ? crc32_gzip_refl(crc, data, size) : crc;
}

/* The coarse clock is a few milliseconds behind, and several times cheaper to read. */
static uint64_t timestamp_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NS_PER_MS;
}

void frame_seal(uint8_t *frame, uint32_t type, uint32_t id, size_t inline_size, const void *tail,
                size_t tail_size)
{
    wire_put32(frame + AT_MAGIC, WIRE_MAGIC);
    wire_put32(frame + AT_VERSION, WIRE_VERSION);
    wire_put32(frame + AT_TYPE, type);
    wire_put32(frame + AT_ID, id);
    wire_put64(frame + AT_TIMESTAMP, timestamp_ms());
    wire_put32(frame + AT_SIZE, inline_size + tail_size);
    wire_put32(frame + AT_CHECKSUM, 0);
    uint32_t crc = frame_crc(0, frame, FRAME_HEADER_SIZE + inline_size);
    wire_put32(frame + AT_CHECKSUM, frame_crc(crc, tail, tail_size));
}

int frame_encode(void *buffer, size_t capacity, uint32_t type, uint32_t id, const void *payload,
                 size_t size, size_t *needed)
{
    if (size > WIRE_PAYLOAD_MAX)
        return -EMSGSIZE;
    *needed = FRAME_HEADER_SIZE + size;
    if (capacity < *needed)
        return -ENOSPC;
    if (size)
        memmove((uint8_t *)buffer + FRAME_HEADER_SIZE, payload, size);
    frame_seal(buffer, type, id, size, NULL, 0);
    return 0;
}

enum wire_fault frame_read_header(const void *bytes, size_t size, struct frame *frame)
{
    const uint8_t *header = bytes;
    if (size < FRAME_HEADER_SIZE)
        return WIRE_TOO_SHORT;
    *frame = (struct frame){
        .type = wire_get32(header + AT_TYPE),
        .id = wire_get32(header + AT_ID),
        .size = wire_get32(header + AT_SIZE),
        .checksum = wire_get32(header + AT_CHECKSUM),
        .payload = header + FRAME_HEADER_SIZE,
    };
    if (wire_get32(header + AT_MAGIC) != WIRE_MAGIC)
        return WIRE_BAD_MAGIC;
    if (wire_get32(header + AT_VERSION) != WIRE_VERSION)
        return WIRE_BAD_VERSION;
    return frame->size > WIRE_PAYLOAD_MAX ? WIRE_TOO_LARGE : WIRE_OK;
}

uint32_t frame_checksum(const void *bytes, size_t payload_size)
{
    uint8_t header[FRAME_HEADER_SIZE];
    memcpy(header, bytes, sizeof header);
    wire_put32(header + AT_CHECKSUM, 0);
    uint32_t crc = frame_crc(0, header, sizeof header);
    return frame_crc(crc, (const uint8_t *)bytes + sizeof header, payload_size);
}

enum wire_fault frame_validate(const void *bytes, size_t size, struct frame *frame)
{
    enum wire_fault fault = frame_read_header(bytes, size, frame);
    if (fault)
        return fault;
    if (size - FRAME_HEADER_SIZE < frame->size)
        return WIRE_TOO_SHORT;
    return frame_checksum(bytes, frame->size) == frame->checksum ? WIRE_OK : WIRE_BAD_CHECKSUM;
}
