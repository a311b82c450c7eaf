/*
 * Images, the things that cuModuleLoadData takes: PTX text, a fatbin, or a cubin (an ELF file).
 *
 * Whatever takes a `struct image` treats its bytes as untrusted and reads none outside it. Nothing
 * here owns the bytes or keeps state, so any thread may call. A failure is a negative errno, and
 * fills an image_error with the cause and the remedy.
 */
#ifndef KERF_CUDA_IMAGE_IMAGE_H
#define KERF_CUDA_IMAGE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* The most that an image, or anything unpacked from one, may take. */
#define IMAGE_SIZE_MAX (2 * GIB)

struct image {
    const uint8_t *bytes;
    size_t size;
};

enum image_kind {
    IMAGE_UNKNOWN,
    IMAGE_PTX,
    IMAGE_FATBIN,
    IMAGE_ELF,
};

struct image_error {
    char text[256];
};

enum image_kind image_kind(struct image image);

/* A file's bytes, until they are unmapped. An empty file has none. 0 or a negative errno. */
int image_map_file(const char *path, struct image *image);
void image_unmap_file(struct image image);

/*
 * Finds the extent of the image that a program passed as a bare pointer, looking through the
 * wrapper that nvcc puts around a fatbin. The size of PTX includes its NUL. -EINVAL where it is no
 * image, or claims bytes that are not mapped.
 */
int image_measure(const void *pointer, struct image *image, struct image_error *error);

/*
 * Where `pointer` is the wrapper of a separately compiled program (-rdc): the fatbins that it was
 * linked from, which hold its PTX, ending in NULL. Otherwise NULL.
 */
const void *const *image_linked_parts(const void *pointer);

/*
 * CUDA makes a library of LTO-IR or of an empty text, and finds no kernel in it. Where `*pointer`
 * leads to either, this says so on stderr, points it at PTX that defines nothing, and returns true.
 */
bool image_replace_unlinked(const void **pointer);

struct image_ptx {
    char *text;            /* ends in a NUL; the caller frees it */
    size_t length;         /* without the NUL */
    unsigned architecture; /* 80 for sm_80; 0 where only the text says it */
};

/*
 * The best PTX in an image of any kind for a device of `architecture` (80 for 8.0): the newest that
 * is not newer than the device, or else the oldest. A cubin counts where it kept its PTX; that
 * of a linked one is several units, each starting at a .version line.
 * -ENOEXEC: it holds no PTX. -EINVAL: it is damaged. -ELIBACC: the decompressor is not installed.
 */
int image_best_ptx(struct image image, unsigned architecture, struct image_ptx *ptx,
                   struct image_error *error);

/* Checks the structure of an image without unpacking anything. 0 or -EINVAL. */
int image_validate(struct image image, struct image_error *error);

/* For the readers of this folder: fills `error` and returns `code`. */
int image_fail(struct image_error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* The `size` bytes at `offset`, where they all lie inside `image`. */
static inline bool image_slice(struct image image, uint64_t offset, uint64_t size,
                               struct image *slice)
{
    if (offset > image.size || size > image.size - offset)
        return false;
    *slice = (struct image){image.bytes + offset, size};
    return true;
}

#endif
