#include "cuda/image/fatbin.h"

#include <errno.h>
#include <string.h>

#define FLAG_LZ4 0x2000
#define FLAG_ZSTD 0x8000
#define FLAGS_SPECIFIC 0x300000
/* The best that either format can do: zstd repeats a byte 128 Ki times in a block of four. */
#define RATIO_MAX UINT64_C(32768)

struct entry_header {
    uint16_t kind;
    uint16_t version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t packed_size;
    uint32_t unread[2];
    uint32_t architecture;
    uint64_t name;
    uint64_t flags;
    uint64_t reserved;
    uint64_t unpacked_size;
};

static int damaged(struct image_error *error, const char *why)
{
    return image_fail(error, -EINVAL, "the fatbin is damaged: %s; build or copy it again", why);
}

static void skip_to(struct image *rest, const uint8_t *position)
{
    rest->size -= (size_t)(position - rest->bytes);
    rest->bytes = position;
}

int fatbin_entries(struct image container, struct image *entries, struct image_error *error)
{
    struct fatbin_header header;
    if (container.size < sizeof header)
        return damaged(error, "its header is cut short");
    memcpy(&header, container.bytes, sizeof header);
    if (header.magic != FATBIN_MAGIC || header.version != 1 || header.header_size < sizeof header)
        return damaged(error, "its header is not that of version 1");
    if (!image_slice(container, header.header_size, header.entries_size, entries))
        return damaged(error, "it is shorter than its header says");
    return 0;
}

int fatbin_next_container(struct image *rest, struct image *container, struct image_error *error)
{
    while (rest->size && !rest->bytes[0])
        skip_to(rest, rest->bytes + 1);
    if (!rest->size)
        return 0;
    struct image entries = {0};
    int status = fatbin_entries(*rest, &entries, error);
    if (status)
        return status;
    *container = (struct image){rest->bytes, (size_t)(entries.bytes - rest->bytes) + entries.size};
    skip_to(rest, container->bytes + container->size);
    return 1;
}

int fatbin_next_entry(struct image *entries, struct fatbin_entry *entry, struct image_error *error)
{
    struct entry_header header;
    if (!entries->size)
        return 0;
    if (entries->size < sizeof header)
        return damaged(error, "an entry's header is cut short");
    memcpy(&header, entries->bytes, sizeof header);
    *entry = (struct fatbin_entry){.kind = header.kind,
                                   .architecture = header.architecture,
                                   .is_specific = header.flags & FLAGS_SPECIFIC,
                                   .unpacked_size = header.payload_size};
    if (header.header_size < sizeof header ||
        !image_slice(*entries, header.header_size, header.payload_size, &entry->payload))
        return damaged(error, "an entry lies past its end");
    skip_to(entries, entry->payload.bytes + entry->payload.size);

    if (header.flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        if (header.packed_size > header.payload_size ||
            header.unpacked_size > min_u64(IMAGE_SIZE_MAX, header.packed_size * RATIO_MAX))
            return damaged(error, "a compressed entry has impossible sizes");
        entry->packing = header.flags & FLAG_ZSTD ? FATBIN_ZSTD : FATBIN_LZ4;
        entry->payload.size = header.packed_size;
        entry->unpacked_size = header.unpacked_size;
    }
    return 1;
}
