/* Frames: the header, its checksum, and validation. No state; any thread. */
#ifndef KERF_REMOTE_WIRE_FRAME_H
#define KERF_REMOTE_WIRE_FRAME_H

#include "remote/wire/protocol.h"

#define FRAME_HEADER_SIZE 32

struct frame {
    uint32_t type;
    uint32_t id;
    /* Of the payload. */
    uint32_t size;
    uint32_t checksum;
    const uint8_t *payload;
};

/* Continues a CRC-32, which starts from 0. */
uint32_t frame_crc(uint32_t crc, const void *data, size_t size);

/*
 * Writes the header in front of a payload whose first `inline_size` bytes follow it, and whose rest
 * is at `tail`.
 */
void frame_seal(uint8_t *frame, uint32_t type, uint32_t id, size_t inline_size, const void *tail,
                size_t tail_size);

/* Returns 0, -EMSGSIZE, or -ENOSPC if `capacity` is less than the `*needed` that it sets. */
int frame_encode(void *buffer, size_t capacity, uint32_t type, uint32_t id, const void *payload,
                 size_t size, size_t *needed);

/* Judges a frame by its header alone. */
enum wire_fault frame_read_header(const void *bytes, size_t size, struct frame *frame);

/* The CRC of a frame's header and the first `payload_size` bytes after it. */
uint32_t frame_checksum(const void *bytes, size_t payload_size);

/* Judges the frame at the start of `bytes`, which it never writes to. */
enum wire_fault frame_validate(const void *bytes, size_t size, struct frame *frame);

#endif
