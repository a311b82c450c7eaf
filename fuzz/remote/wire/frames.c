/* The frame and payload decoders. The first byte sets how many bytes arrive at a time. */
#include "remote/wire/stream.h"

/* No fuzzer guesses a checksum, so each frame gets its header mended. */
static void mend(uint8_t *bytes, size_t size)
{
    while (size >= FRAME_HEADER_SIZE) {
        size_t length = wire_get32(bytes + 24) % (size - FRAME_HEADER_SIZE + 1);
        frame_seal(bytes, wire_get32(bytes + 8), wire_get32(bytes + 12), length, NULL, 0);
        bytes += FRAME_HEADER_SIZE + length;
        size -= FRAME_HEADER_SIZE + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = size > 1 ? malloc(size - 1) : NULL;
    if (!copy)
        return 0;
    size_t step = data[0] * data[0] + 1;
    stream_decode(memcpy(copy, data + 1, size - 1), size - 1, step);
    mend(copy, size - 1);
    stream_decode(copy, size - 1, step);
    free(copy);
    return 0;
}
