/* Picks the PTX to run out of an image. */
#include "cuda/image/image.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"

/* Each one tried may have to be decompressed, so an image of very many must not try them all. */
#define CUBINS_TRIED_MAX 16

static int no_ptx(struct image_error *error)
{
    return image_fail(error, -ENOEXEC,
                      "the binary holds no PTX, only machine code for NVIDIA's chips; build it "
                      "with nvcc -gencode arch=compute_80,code=compute_80 (or a cubin with "
                      "-lineinfo)");
}

static int no_memory(struct image_error *error)
{
    return image_fail(error, -ENOMEM, "there is no memory for the PTX");
}

static int copy_text(struct image text, struct image_ptx *ptx, struct image_error *error)
{
    ptx->text = malloc(text.size + 1);
    if (!ptx->text)
        return no_memory(error);
    memcpy(ptx->text, text.bytes, text.size);
    ptx->text[text.size] = 0;
    ptx->length = text.size;
    return 0;
}

static bool holds_ptx(const struct elf_section *section)
{
    static const char prefix[] = ".nv_debug_ptx_txt";
    return strncmp(section->name, prefix, strlen(prefix)) == 0;
}

/*
 * A cubin built with line information keeps its PTX, with a NUL for each line's end. One that was
 * linked keeps that of each unit, and they come out one after another.
 */
static int ptx_of_cubin(struct image cubin, struct image_ptx *ptx, struct image_error *error)
{
    struct elf_file file;
    struct elf_section section;
    int status = elf_open(cubin, &file, error);
    if (status)
        return status;
    size_t length = 0;
    for (size_t index = 0; length <= cubin.size && elf_section(&file, index, &section); index++)
        length += holds_ptx(&section) ? section.data.size : 0;
    if (!length)
        return no_ptx(error);
    if (length > cubin.size)
        return image_fail(error, -EINVAL,
                          "the cubin is damaged: its sections overlap; build or copy it again");

    ptx->text = malloc(length + 1);
    if (!ptx->text)
        return no_memory(error);
    for (size_t index = 0; elf_section(&file, index, &section); index++)
        for (size_t at = 0, size = holds_ptx(&section) ? section.data.size : 0; at < size; at++)
            ptx->text[ptx->length++] =
                (char)(section.data.bytes[at] ? section.data.bytes[at] : '\n');
    ptx->text[ptx->length] = 0;
    return 0;
}

static int ptx_of_entry(const struct fatbin_entry *entry, struct image_ptx *ptx,
                        struct image_error *error)
{
    char *bytes;
    int status = fatbin_unpack(entry, &bytes, error);
    if (status)
        return status;
    ptx->architecture = entry->architecture;
    if (entry->kind == FATBIN_PTX) {
        ptx->text = bytes;
        ptx->length = strlen(bytes);
        return 0;
    }
    status = ptx_of_cubin((struct image){(uint8_t *)bytes, entry->unpacked_size}, ptx, error);
    free(bytes);
    return status;
}

/* Lower is better: the newest that the device can run, and after those the oldest. */
static uint64_t rank(const struct fatbin_entry *entry, unsigned device)
{
    return entry->architecture <= device ? device - entry->architecture : entry->architecture;
}

/* The best entry of a kind whose rank is at least `least`. The container has been validated. */
static bool pick(struct image entries, enum fatbin_kind kind, unsigned device, uint64_t least,
                 struct fatbin_entry *best)
{
    struct image_error unused;
    struct fatbin_entry entry;
    bool found = false;
    while (fatbin_next_entry(&entries, &entry, &unused) > 0) {
        if (entry.kind != kind || rank(&entry, device) < least)
            continue;
        if (!found || rank(&entry, device) < rank(best, device))
            *best = entry;
        found = true;
    }
    return found;
}

static int ptx_of_fatbin(struct image fatbin, unsigned device, struct image_ptx *ptx,
                         struct image_error *error)
{
    struct image entries;
    struct fatbin_entry entry;
    int status = fatbin_entries(fatbin, &entries, error);
    if (status)
        return status;
    if (pick(entries, FATBIN_PTX, device, 0, &entry))
        return ptx_of_entry(&entry, ptx, error);

    uint64_t least = 0;
    for (int tried = 0; tried < CUBINS_TRIED_MAX; tried++) {
        if (!pick(entries, FATBIN_ELF, device, least, &entry))
            break;
        status = ptx_of_entry(&entry, ptx, error);
        if (status != -ENOEXEC)
            return status;
        least = rank(&entry, device) + 1;
    }
    return no_ptx(error);
}

int image_best_ptx(struct image image, unsigned architecture, struct image_ptx *ptx,
                   struct image_error *error)
{
    *ptx = (struct image_ptx){0};
    int status = image_validate(image, error);
    if (status)
        return status;
    switch (image_kind(image)) {
    case IMAGE_FATBIN:
        return ptx_of_fatbin(image, architecture, ptx, error);
    case IMAGE_ELF:
        return ptx_of_cubin(image, ptx, error);
    default:
        image.size = strnlen((const char *)image.bytes, image.size);
        return copy_text(image, ptx, error);
    }
}
