#include "remote/calls/codec.h"

#include <stdlib.h>

#include "cuda/box.h"
#include "remote/wire/protocol.h"

/* What one message may make its reader allocate. */
#define ALLOCATED_MAX (64 * MIB)
/* A driver may write a whole value where the client offered less. */
#define SPARE_BYTES 64

struct codec_block {
    struct codec_block *next;
    _Alignas(16) uint8_t bytes[];
};

void codec_release(struct codec *codec)
{
    while (codec->blocks) {
        struct codec_block *block = codec->blocks;
        codec->blocks = block->next;
        free(block);
    }
}

static void *allocate(struct codec *codec, size_t size)
{
    size_t whole = align_up(size + SPARE_BYTES, 16);
    if (whole <= sizeof codec->scratch - codec->scratch_used) {
        codec->scratch_used += whole;
        return memset(codec->scratch + codec->scratch_used - whole, 0, whole);
    }
    codec->allocated += whole;
    struct codec_block *block = NULL;
    if (codec->allocated <= ALLOCATED_MAX)
        block = calloc(1, sizeof *block + whole);
    if (!block) {
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
        return NULL;
    }
    block->next = codec->blocks;
    codec->blocks = block;
    return block->bytes;
}

void *codec_alloc(struct codec *codec, uint64_t count, size_t item_size)
{
    if (size_multiply(count, item_size) > CODEC_LIST_MAX)
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    return codec->result ? NULL : allocate(codec, count * item_size);
}

void *codec_advance_slowly(struct codec *codec, size_t size)
{
    if (codec->result)
        return NULL;
    size_t used = codec_size(codec);
    if (!codec->writing || size > WIRE_DATA_MAX - used) {
        codec->malformed = !codec->writing;
        codec->result = CUDA_ERROR_INVALID_VALUE;
        return NULL;
    }
    size_t capacity = min_u64(2 * used + size + KIB, WIRE_DATA_MAX);
    uint8_t *larger = allocate(codec, capacity);
    if (!larger)
        return NULL;
    codec->start = memcpy(larger, codec->start, used);
    codec->at = larger + used + size;
    codec->end = larger + capacity;
    return larger + used;
}

void codec_device(struct codec *codec, CUdevice *device, bool optional)
{
    if (codec->result)
        return;
    bool readable = codec->end - codec->at >= (ptrdiff_t)sizeof *device;
    bool negative = codec->writing ? *device < 0 : readable && (int32_t)wire_get32(codec->at) < 0;
    if (optional && negative)
        CODEC_VALUE(codec, *device);
    else
        end_device(codec, device);
}

bool codec_present(struct codec *codec, bool present)
{
    uint8_t byte = present;
    CODEC_VALUE(codec, byte);
    return byte && !codec->result;
}

size_t codec_list(struct codec *codec, const void *items, uint64_t count, size_t item_size)
{
    if (count && (!items || size_multiply(count, item_size) > CODEC_LIST_MAX))
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    return codec->result ? 0 : count;
}

void codec_string(struct codec *codec, const char **string)
{
    uint32_t length = 0;
    if (codec->writing)
        length = *string ? strnlen(*string, CODEC_STRING_MAX + 1) : UINT32_MAX;
    CODEC_VALUE(codec, length);
    if (length > CODEC_STRING_MAX)
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    if (!codec->writing)
        *string = codec_alloc(codec, length, 1);
    if (*string)
        codec_bytes(codec, (char *)*string, length);
}

void codec_blob(struct codec *codec, struct blob *blob)
{
    uint32_t size = codec->writing ? min_u64(blob->size, UINT32_MAX) : 0;
    CODEC_VALUE(codec, size);
    void *bytes = codec_advance(codec, size);
    if (!bytes || !size)
        return;
    if (codec->writing) {
        memcpy(bytes, blob->bytes, size);
    } else if (!codec->copies_blobs) {
        *blob = (struct blob){bytes, size};
    } else {
        void *copy = malloc(size);
        if (copy)
            *blob = (struct blob){memcpy(copy, bytes, size), size};
        else
            codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    }
}
