/* Walks nvcc's fatbin containers. The rules of image.h hold. */
#ifndef KERF_CUDA_IMAGE_FATBIN_H
#define KERF_CUDA_IMAGE_FATBIN_H

#include "cuda/image/image.h"

#define FATBIN_MAGIC UINT32_C(0xBA55ED50)
#define FATBIN_WRAPPER_MAGIC UINT32_C(0x466243B1)

/* Where a host file keeps its modules, and the parts of those that were compiled separately. */
#define FATBIN_SECTION ".nv_fatbin"
#define FATBIN_PARTS_SECTION "__nv_relfatbin"

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t entries_size;
};

enum fatbin_kind {
    FATBIN_PTX = 1,
    FATBIN_ELF = 2,
};

enum fatbin_packing {
    FATBIN_PLAIN,
    FATBIN_LZ4,
    FATBIN_ZSTD,
};

struct fatbin_entry {
    unsigned kind; /* an enum fatbin_kind, or one that we do not read */
    unsigned architecture;
    bool is_specific; /* for that chip or its family alone, as sm_90a and sm_100f are */
    enum fatbin_packing packing;
    struct image payload;
    uint64_t unpacked_size;
};

/*
 * Takes the next container off the front of `rest`, which may hold many with padding between them,
 * as a program's .nv_fatbin section does. 1, 0 at the end, or -EINVAL.
 */
int fatbin_next_container(struct image *rest, struct image *container, struct image_error *error);

/* The entries of a container, for fatbin_next_entry. 0 or -EINVAL. */
int fatbin_entries(struct image container, struct image *entries, struct image_error *error);

/* Takes the next entry off the front of `entries`. 1, 0 at the end, or -EINVAL. */
int fatbin_next_entry(struct image *entries, struct fatbin_entry *entry, struct image_error *error);

/* An entry's `unpacked_size` bytes and a NUL, for the caller to free. Errors as image_best_ptx. */
int fatbin_unpack(const struct fatbin_entry *entry, char **bytes, struct image_error *error);

#endif
