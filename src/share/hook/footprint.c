/*
 * The driver has no call that lists a module's variables, so they are read from the image: from a
 * cubin's section table, or from the declarations in PTX.
 */
#include "share/hook/footprint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "cuda/image/elf.h"
#include "cuda/image/fatbin.h"
#include "cuda/ptx/survey.h"

static uint64_t cubin_variables(struct image image)
{
    /* Of the constant banks, the third is the program's; the others are the compiler's. */
    static const char *const names[] = {".nv.global", ".nv.global.init", ".nv.constant3"};
    struct elf_file file;
    struct elf_section section;
    struct image_error error;
    uint64_t bytes = 0;
    if (elf_open(image, &file, &error))
        return 0;
    for (size_t index = 0; index < ARRAY_SIZE(names); index++)
        if (elf_find_section(&file, names[index], &section))
            bytes = size_add(bytes, section.header.sh_size);
    return bytes;
}

static struct footprint plain_footprint(struct image image, bool is_cubin)
{
    uint64_t variables = is_cubin ? cubin_variables(image)
                                  : ptx_variable_bytes((const char *)image.bytes, image.size);
    return (struct footprint){variables, image.size};
}

/* Each entry holds the same variables, so the one that is quickest to unpack is read. */
static struct footprint fatbin_footprint(struct image image)
{
    struct image entries;
    struct image_error error;
    struct fatbin_entry entry, smallest = {.unpacked_size = UINT64_MAX};
    if (fatbin_entries(image, &entries, &error))
        return (struct footprint){0};
    while (fatbin_next_entry(&entries, &entry, &error) > 0)
        if ((entry.kind == FATBIN_PTX || entry.kind == FATBIN_ELF) &&
            entry.unpacked_size < smallest.unpacked_size)
            smallest = entry;

    char *bytes;
    int status = smallest.kind ? fatbin_unpack(&smallest, &bytes, &error) : -EINVAL;
    if (status == -ELIBACC)
        DIAG_ONCE("the variables of modules are not counted: %s", error.text);
    if (status)
        return (struct footprint){0};
    struct image unpacked = {(const uint8_t *)bytes, smallest.unpacked_size};
    struct footprint footprint = plain_footprint(unpacked, smallest.kind == FATBIN_ELF);
    free(bytes);
    return footprint;
}

struct footprint footprint_of(struct image image)
{
    enum image_kind kind = image_kind(image);
    if (kind == IMAGE_UNKNOWN)
        return (struct footprint){0};
    return kind == IMAGE_FATBIN ? fatbin_footprint(image)
                                : plain_footprint(image, kind == IMAGE_ELF);
}
