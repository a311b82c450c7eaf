/*
 * Turns values into bytes and back. One function serves both ways for each type, so that the two
 * ends cannot disagree: it reads the value when the codec writes, and fills it in when it reads.
 *
 * The first failure sticks and makes the rest do nothing, so callers check once, at the end. A
 * codec belongs to one thread.
 */
#ifndef KERF_REMOTE_CALLS_CODEC_H
#define KERF_REMOTE_CALLS_CODEC_H

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "remote/calls/objects.h"
#include "remote/calls/requests.h"

/* The most bytes in a list, and in a string. */
#define CODEC_LIST_MAX (8 * MIB)
#define CODEC_STRING_MAX (256 * KIB)

/* How a call treats its request: see api/driver.txt. */
enum call_flag {
    CALL_CACHED = 1 << 0,
    CALL_WAITS = 1 << 1,
    CALL_SYNCS = 1 << 2,
    CALL_PUBLISHES = 1 << 3,
    CALL_STARTS = 1 << 4,
    CALL_FORGETS = 1 << 5,
    CALL_ALWAYS = 1 << 6,
    /* It makes or ends an object. */
    CALL_EFFECTS = 1 << 7,
    CALL_CAPTURABLE = 1 << 8,
    CALL_HOLDS = 1 << 9,
    CALL_REPLAYS = 1 << 10,
    CALL_RELIMITS = 1 << 11,
    CALL_DRAINS = 1 << 12,
    CALL_OPENS = 1 << 13,
    CALL_RECLAIMS = 1 << 14,
    /* Something may have been printed, which the client gets before the answer. */
    CALL_SPEAKS = 1 << 15,
};

enum handle_role {
    HANDLE_OPT = 1 << 0,
    HANDLE_END = 1 << 1,
    HANDLE_RETAIN = 1 << 2,
};

struct codec;

/* Each end defines these, since a handle, a device and an address mean other things to each. */

/* `handle` points to 8 bytes. Returns the handle as it is on the wire. */
uint64_t end_handle(struct codec *codec, enum object_kind kind, void *handle, unsigned roles);
void end_device(struct codec *codec, CUdevice *device);
/* An address, of which `size` bytes from `offset` on are used. */
void end_span(struct codec *codec, CUdeviceptr *address, uint64_t offset, uint64_t size);

struct codec {
    bool writing;
    /* Whether the bytes of a blob that is read must outlive the message. */
    bool copies_blobs;
    /* The bytes did not fit the layout. `result` is set too. */
    bool malformed;
    CUresult result;
    uint8_t *start, *at, *end;
    /* The handle that those in the results end with, or 0. */
    uint64_t parent;
    struct codec_block *blocks;
    size_t allocated;
    /* Most messages, and most of what they allocate, fit here. */
    size_t scratch_used;
    _Alignas(16) uint8_t scratch[512];
    uint8_t room[4 * KIB + 256];
};

static ALWAYS_INLINE void codec_init(struct codec *codec)
{
    memset(codec, 0, offsetof(struct codec, scratch));
}

/* This and the next turn the codec to a new message, and keep its failure and its memory. */
static ALWAYS_INLINE void codec_start_writing(struct codec *codec)
{
    codec->writing = true;
    codec->start = codec->at = codec->room;
    codec->end = codec->room + sizeof codec->room;
}

static ALWAYS_INLINE void codec_start_reading(struct codec *codec, const void *bytes, size_t size)
{
    codec->writing = false;
    codec->start = codec->at = size ? (uint8_t *)bytes : codec->room;
    codec->end = codec->start + size;
}

/* Frees the message and all from codec_alloc. */
void codec_release(struct codec *codec);

static inline size_t codec_size(const struct codec *codec)
{
    return (size_t)(codec->at - codec->start);
}

static inline void codec_fail(struct codec *codec, CUresult result)
{
    if (!codec->result)
        codec->result = result;
}

/* Zeroed room for `count` items, with some to spare. NULL, and a failure, past the limits. */
void *codec_alloc(struct codec *codec, uint64_t count, size_t item_size);

/* Steps over the next `size` bytes of the message and returns them, or NULL after a failure. */
void *codec_advance_slowly(struct codec *codec, size_t size);

static ALWAYS_INLINE void *codec_advance(struct codec *codec, size_t size)
{
    if (UNLIKELY(codec->result || size > (size_t)(codec->end - codec->at)))
        return codec_advance_slowly(codec, size);
    codec->at += size;
    return codec->at - size;
}

static ALWAYS_INLINE void codec_bytes(struct codec *codec, void *value, size_t size)
{
    void *bytes = codec_advance(codec, size);
    if (bytes && codec->writing)
        memcpy(bytes, value, size);
    else if (bytes)
        memcpy(value, bytes, size);
}

#define CODEC_VALUE(codec, value) codec_bytes(codec, &(value), sizeof(value))

static ALWAYS_INLINE uint64_t codec_handle(struct codec *codec, enum object_kind kind, void *handle,
                                           unsigned roles)
{
    return codec->result ? 0 : end_handle(codec, kind, handle, roles);
}

/* With `optional`, the negative numbers that stand for the host or for no device pass as they are.
 */
void codec_device(struct codec *codec, CUdevice *device, bool optional);

static inline void codec_span(struct codec *codec, CUdeviceptr *address, uint64_t offset,
                              uint64_t size)
{
    if (!codec->result)
        end_span(codec, address, offset, size);
}

/* A byte that says whether an optional pointer is given. Pass what is known when writing. */
bool codec_present(struct codec *codec, bool present);
/* Checks a list that the caller gave, and returns `count`, or 0 after a failure. */
size_t codec_list(struct codec *codec, const void *items, uint64_t count, size_t item_size);
void codec_string(struct codec *codec, const char **string);
void codec_blob(struct codec *codec, struct blob *blob);

#endif
